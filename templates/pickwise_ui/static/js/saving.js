// Shows what isn't saved yet, on every page of a pool.
import { byId, h, notify, plural } from "./dom.js";
import { outbox } from "./outbox.js";

const warning = h("p", { class: "problem" });

function show() {
  const count = outbox.entries.length;
  const { error } = outbox;
  byId("saving").textContent = count ? `${plural(count, "answer")} not saved yet` : "All saved";
  byId("saving").classList.toggle("stuck", Boolean(error));
  if (!error) return warning.remove();
  const text = `${error.message} Your answers are kept in this browser, and will be sent when they can be.`;
  if (warning.isConnected && warning.firstChild.textContent === text) return;
  const signIn = h("a", { href: `/sign-in/?next=${encodeURIComponent(location.pathname)}` }, "Sign in");
  warning.replaceChildren(h("span", {}, text), ...(error.status === 401 ? [signIn] : []));
  byId("notices").append(warning);
}

export function showSaving() {
  outbox.addEventListener("change", show);
  outbox.addEventListener("rejected", ({ detail }) => notify(`An answer wasn't saved. ${detail.reason}`, { problem: true }));
  if (outbox.entries.length) show();
  outbox.flush();
}
