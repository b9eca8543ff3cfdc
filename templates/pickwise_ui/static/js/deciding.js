import { byId, h, notify, plural } from "./dom.js";
import { outbox } from "./outbox.js";
import { refresh } from "./refresh.js";

const UNDO_MS = 10000;

/** Has the page's form decide the samples that `chosen` returns the ids of, as a reviewer does. */
export function handleDecisions(chosen) {
  byId("decide").addEventListener("submit", async (event) => {
    event.preventDefault();
    const ids = chosen();
    if (!ids.length) return notify("Select some samples first.");
    const decision = event.submitter?.name === "unusable" ? { action: "unusable" } : { label: event.target.elements.label.value };
    const rows = outbox.add("review", ids.map((sample) => ({ sample, ...decision })));
    if (!(await outbox.flush())) return;
    await refresh();
    const undo = async () => {
      notice.remove();
      outbox.undo("review", rows);
      if (await outbox.flush()) refresh();
    };
    const notice = h("p", { class: "notice" }, `Decided ${plural(ids.length, "sample")}.`, h("button", { type: "button", click: undo }, "Undo"));
    byId("notices").append(notice);
    setTimeout(() => notice.remove(), UNDO_MS);
  });
}
