// A form with data-call="METHOD" sends its fields to the API as JSON. Its other attributes:
//   data-body      JSON to send as well          data-confirm   a question to ask first
//   data-then      a URL to go to, or "reload"   data-done      a message to show
//   data-reveal    a secret of the reply to show data-reset     clear the form afterwards
//   data-on-change send when a field changes
// {name} in its action stands for a field, which then isn't in the body, and in data-then for a value of the reply.
import { api } from "./api.js";
import { h, notify } from "./dom.js";
import { refresh } from "./refresh.js";

const fill = (url, values) => url.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(values[name]));

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.type === "number") return field.value === "" ? null : field.valueAsNumber;
  if (!("list" in field.dataset)) return field.value;
  const text = field.value.trim();
  return text.split(text.includes("\n") ? "\n" : ",").map((item) => item.trim()).filter(Boolean);
}

function reveal(secret) {
  const field = h("input", { readonly: true, value: secret, "aria-label": "Secret" });
  const local = /^https?:\/\/(127\.0\.0\.1|localhost|\[::1\])[:/]/.test(secret);
  const copy = ({ target }) => navigator.clipboard.writeText(secret).then(() => (target.textContent = "Copied"));
  const dialog = h("dialog", { "aria-label": "Copy this now", close: () => dialog.remove() },
    h("div", { class: "stack" },
      h("h2", {}, "Copy this now"),
      h("p", { class: "hint" }, "It won't be shown again."),
      field,
      local && h("p", { class: "notice" }, "This address works only on this machine. For colleagues, start Pickwise with --host 0.0.0.0, and put this machine's name in the link."),
      h("div", { class: "row" },
        navigator.clipboard && h("button", { type: "button", class: "primary", click: copy }, "Copy"),
        h("button", { type: "button", "data-close": true }, "Done"))));
  document.body.append(dialog);
  dialog.showModal();
  field.select();
}

async function send(form) {
  const options = form.dataset;
  if (options.sending || (options.confirm && !confirm(options.confirm))) return;
  const fields = [...form.elements].filter((field) => field.name && (field.type !== "radio" || field.checked));
  const values = { ...JSON.parse(options.body ?? "{}"), ...Object.fromEntries(fields.map((f) => [f.name, valueOf(f)])) };
  document.querySelectorAll("[data-form-problem]").forEach((problem) => problem.remove());
  options.sending = "yes";
  try {
    const action = form.getAttribute("action");
    const body = Object.fromEntries(Object.entries(values).filter(([name]) => !action.includes(`{${name}}`)));
    const reply = await api(options.call, fill(action, values), body);
    if (options.then) return options.then === "reload" ? location.reload() : location.assign(fill(options.then, reply));
    form.closest("dialog")?.close();
    if ("reset" in options) form.reset();
    if (options.done) notify(options.done);
    if (options.reveal) reveal(options.reveal === "url" ? new URL(reply.url, location).href : reply[options.reveal]);
    await refresh();
  } catch (error) {
    if (form.closest("[data-refresh]")) return notify(error.message, { problem: true });
    const problem = h("p", { class: "problem whole", role: "alert", "data-form-problem": true }, error.message);
    form.append(problem);
    problem.scrollIntoView({ block: "nearest" });
  } finally {
    delete options.sending;
  }
}

export function handleForms() {
  document.addEventListener("submit", (event) => {
    if (!event.target.dataset.call) return;
    event.preventDefault();
    send(event.target);
  });
  document.addEventListener("change", ({ target }) => target.closest("form[data-on-change]")?.requestSubmit());
}
