// Shows what isn't saved yet, on every page of a pool.
import { byId, h, notify, plural } from "./dom.js";
import { outbox } from "./outbox.js";

const warning = h("p", { class: "problem" });
// Whether any of the answers that were last sent was refused.
let refused = false;

function show() {
  const count = outbox.entries.length;
  const { error } = outbox;
  byId("saving").textContent = count ? `${plural(count, "answer")} not saved yet` : refused ? "Not all saved" : "All saved";
  byId("saving").classList.toggle("stuck", Boolean(error) || refused);
  refused &&= count > 0;
  if (!error) return warning.remove();
  const text = `${error.message} Your answers are kept in this browser, and will be sent when they can be.`;
  if (warning.isConnected && warning.firstChild.textContent === text) return;
  const signIn = h("a", { href: `/sign-in/?next=${encodeURIComponent(location.pathname)}` }, "Sign in");
  warning.replaceChildren(h("span", {}, text), ...(error.status === 401 ? [signIn] : []));
  byId("notices").append(warning);
}

function showRejected({ detail: { rows, reason } }) {
  const noun = rows.every(({ action }) => action === "undo") ? "undo" : "answer";
  notify(`${rows.length === 1 ? `An ${noun} wasn't` : `${plural(rows.length, noun)} weren't`} saved. ${reason}`, { problem: true });
  refused = true;
}

export function showSaving() {
  outbox.addEventListener("change", show);
  outbox.addEventListener("rejected", showRejected);
  if (outbox.entries.length) show();
  outbox.flush();
}
