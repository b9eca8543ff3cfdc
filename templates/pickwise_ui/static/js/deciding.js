import { byId, h, notify, plural } from "./dom.js";
import { outbox } from "./outbox.js";
import { refresh } from "./refresh.js";

const UNDO_MS = 10000;

/** Has the page's form decide the samples that `chosen` returns the ids of, as a reviewer does. */
export function handleDecisions(chosen) {
  let sending = null;
  byId("decide").addEventListener("submit", async (event) => {
    event.preventDefault();
    const ids = chosen();
    if (!ids.length) return notify("Select some samples first.");
    const decision = event.submitter?.name === "unusable" ? { action: "unusable" } : { label: event.target.elements.label.value };
    const request = JSON.stringify([ids, decision]);
    // Sent twice, it would need two undos.
    if (request === sending) return;
    sending = request;
    const seen = Number(byId("seen").value);
    const rows = await outbox.accepted(outbox.add("review", ids.map((sample) => ({ sample, seen, ...decision }))));
    await refresh();
    if (request === sending) sending = null;
    if (rows.length) offerUndo(rows);
  });
}

function offerUndo(rows) {
  const undo = () => {
    notice.remove();
    outbox.accepted(outbox.undo("review", rows)).then(refresh);
  };
  const notice = h("p", { class: "notice" }, `Decided ${plural(rows.length, "sample")}.`, h("button", { type: "button", click: undo }, "Undo"));
  byId("notices").append(notice);
  setTimeout(() => notice.remove(), UNDO_MS);
}
