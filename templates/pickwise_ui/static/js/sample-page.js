import { handleDecisions } from "./deciding.js";
import { byId, pageData } from "./dom.js";
import { Viewer } from "./viewer.js";

const sample = pageData("sample");
new Viewer(byId("stage")).show(sample);
handleDecisions(() => [sample.id]);
