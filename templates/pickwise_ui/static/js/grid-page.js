// A page of samples that the model puts in one class: pick out the wrong ones, and confirm the rest.
import { api } from "./api.js";
import { Classes, nameElement } from "./classes.js";
import { fitColumns } from "./content.js";
import { byId, h, isForControl, keepFocusOffButtons, notify, plural, shortcut } from "./dom.js";
import { kind } from "./kinds.js";
import { outbox } from "./outbox.js";
import { Selection } from "./selection.js";

const RETRY_MS = 3000;
const LARGEST_PAGE = 200;
const LINE_PIXELS = 20.3;

const classes = new Classes();
const title = byId("question").textContent;
const tiles = byId("tiles");
const selection = new Selection(tiles, renderControls);
const confirmedPages = [];
let counts = new Map();
let item = null;
let samples = [];
let pickedOut = [];
let turn = 0;

/** As many as fit without scrolling, so that nothing is confirmed unseen. */
function fit() {
  const side = Number(byId("size").value);
  const columns = kind.columns(tiles.clientWidth, side);
  const rows = Math.max(Math.min(Math.round(tiles.clientHeight / side), Math.floor(LARGEST_PAGE / columns)), 1);
  return { side, columns, rows, lines: Math.max(Math.floor((tiles.clientHeight / rows - 10) / LINE_PIXELS), 1) };
}

async function load(wanted = item) {
  const mine = ++turn;
  const layout = fit();
  show(wanted, []);
  try {
    // The server would offer the last page again if it hadn't had its labels.
    if (!(await outbox.flush())) throw outbox.error;
    const [listed] = await Promise.all([api("GET", "grid/"), classes.reload()]);
    counts = new Map(listed.map((entry) => [entry.class_id, entry.samples]));
    const target = wanted ?? withSamples()[0];
    const body = target && { class_id: target.id, count: layout.columns * layout.rows, picked_out: pickedOut };
    const reply = body && mine === turn && (await api("POST", "grid/", body));
    if (mine !== turn) return;
    if (reply) {
      pickedOut = [];
      return show(target, reply.samples, layout, reply.empty_because && ["No more here for now", reply.empty_because]);
    }
    show(null, [], layout, ["Nothing to confirm yet", `The ${title.toLowerCase()} fills with unlabelled samples once two classes have labels.`]);
  } catch (error) {
    if (mine === turn) show(wanted, [], layout, ["No more samples for now", error.message]);
  }
  setTimeout(() => mine === turn && load(), RETRY_MS);
}

const withSamples = () => classes.alphabetical.filter(({ id }) => counts.get(id) || id === item?.id);

function show(shownItem, shownSamples, layout, empty) {
  [item, samples] = [shownItem, shownSamples];
  if (layout) for (const name of ["columns", "rows", "lines"]) tiles.style.setProperty(`--${name}`, layout[name]);
  tiles.layout = layout;
  tiles.replaceChildren(...samples.map((sample) =>
    h("button", { type: "button", "data-id": sample.id, "aria-pressed": "false", "aria-label": kind.name(sample), title: kind.name(sample) },
      kind.tile(sample, layout.side))));
  fitColumns();
  byId("question").replaceChildren(...(item ? ["Pick out any that aren't ", h("bdi", { class: "tag accent" }, item.name)] : [title]));
  if (layout) {
    byId("empty").hidden = !empty;
    [byId("empty").querySelector("h2").textContent, byId("empty").querySelector("p").textContent] = empty || ["", ""];
  }
  byId("grid-classes").replaceChildren(...withSamples().map((other) =>
    h("button", { type: "button", "aria-label": other.name, "aria-current": other.id === item?.id && "true", click: () => load(other) },
      nameElement(other.name), h("span", { class: "hint" }, (counts.get(other.id) ?? 0).toLocaleString("en")))));
  byId("grid-classes").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  renderControls();
}

function renderControls() {
  const picked = selection.ids.length;
  const text = picked && picked === samples.length ? "Next page" : `Confirm ${samples.length - picked} as ${item?.name}`;
  byId("picked").textContent = picked ? `${picked} picked out, for your labelling queue` : "";
  byId("confirm").firstElementChild.textContent = samples.length ? text : "Confirm";
  byId("confirm").disabled = !samples.length;
  byId("undo").disabled = !confirmedPages.length;
}

function confirmPage() {
  if (!samples.length) return;
  const picked = selection.ids;
  const kept = selection.tiles.filter((tile) => !picked.includes(Number(tile.dataset.id)));
  if (!kept.every((tile) => kind.isShown(tile.firstElementChild))) return notify("Some images are still loading.");
  const rows = outbox.add("grid", kept.map((tile) => ({ sample: Number(tile.dataset.id), class_id: item.id, shown: item.id })));
  confirmedPages.push({ item, samples, picked, rows, counts, layout: tiles.layout });
  pickedOut = [...new Set([...pickedOut, ...picked])].slice(-LARGEST_PAGE);
  load();
}

function undoPage() {
  const page = confirmedPages.pop();
  if (!page) return;
  turn++;
  outbox.undo("grid", page.rows);
  counts = page.counts;
  show(page.item, page.samples, page.layout);
  selection.set(selection.tiles.filter((tile) => page.picked.includes(Number(tile.dataset.id))), true);
  notify(`Took back ${plural(page.rows.length, "label")}.`);
}

function changeClass(by) {
  const list = withSamples();
  if (list.length) load(list.at((list.findIndex(({ id }) => id === item?.id) + by) % list.length));
}

const KEYS = { Enter: confirmPage, Backspace: undoPage, "[": () => changeClass(-1), "]": () => changeClass(1) };

addEventListener("keydown", (event) => {
  const action = KEYS[shortcut(event)];
  if ((isForControl(event) && !tiles.contains(event.target)) || selection.move(event) || !action) return;
  event.preventDefault();
  if (!event.repeat) action();
});
keepFocusOffButtons(document.querySelector("main"));
byId("confirm").addEventListener("click", confirmPage);
byId("undo").addEventListener("click", undoPage);
byId("size").addEventListener("change", ({ target }) => (target.blur(), load()));
addEventListener("pagehide", () => api("POST", "grid/leave/", { picked_out: pickedOut }, { keepalive: true }).catch(() => {}));
load();
