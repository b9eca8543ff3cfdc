import { handleDecisions } from "./deciding.js";
import { byId, pageData } from "./dom.js";
import { kind } from "./kinds.js";

const sample = pageData("sample");
new kind.Viewer(byId("stage")).show(sample);
handleDecisions(() => [sample.id]);
