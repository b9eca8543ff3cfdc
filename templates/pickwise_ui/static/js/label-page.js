// The labelling page, which is the review page too.
import { api } from "./api.js";
import { ClassPanel } from "./class-panel.js";
import { Classes } from "./classes.js";
import { byId, h, isForControl, keepFocusOffButtons, plural, shortcut } from "./dom.js";
import { kind } from "./kinds.js";
import { outbox } from "./outbox.js";
import { LabelQueue, ReviewQueue } from "./queues.js";
import { Recent } from "./recent.js";

const POLL_MS = 3000;
const KEYS = {
  Enter: "accept", Backspace: "undo", " ": "skip", "?": "unsure", "!": "unusable", Delete: "unusable",
  ArrowUp: "markPrevious", ArrowDown: "markNext", ArrowLeft: "older", ArrowRight: "newer",
  "+": "zoomIn", "=": "zoomIn", "-": "zoomOut", "/": "search", Escape: "resume", F1: "help",
  PageUp: "pageUp", PageDown: "pageDown",
};
const KEYS_WHILE_SEARCHING = ["Enter", "ArrowUp", "ArrowDown", "Escape"];

const workbench = byId("workbench");
const reviewing = "reviewing" in workbench.dataset;
const queue = reviewing ? new ReviewQueue() : new LabelQueue();
const classes = new Classes();
const viewer = new kind.Viewer(byId("stage"));
const panel = new ClassPanel(classes, (item) => answer({ action: "label", class_id: item.id }));
const recent = new Recent(classes, correct);
// The recent answer that is on the screen again, if one is.
let correcting = null;
let shown = null;

const current = () => (classes.offered.length ? (correcting?.sample ?? queue.samples[0]) : undefined);
const guesses = () => (correcting ? [] : (current()?.suggestion ?? []));

function answer(row) {
  const sample = current();
  // An image that won't load can still be set aside.
  if (!sample || (row.action === "label" && !viewer.ready)) return;
  if (reviewing && row.action === "skip") {
    queue.skipped.add(sample.id);
    queue.fill();
  } else {
    const suggested = reviewing ? undefined : guesses()[0]?.class_id;
    recent.add(sample, outbox.add(queue.channel, [{ sample: sample.id, shown: suggested, ...row }])[0]);
  }
  queue.remove(sample);
  correct(null);
}

function undo() {
  const last = recent.pop(correcting?.sample.id);
  if (!last) return;
  outbox.undo(queue.channel, [last.row]);
  const earlier = recent.shown.find(({ sample }) => sample.id === last.sample.id);
  if (!earlier) queue.putFirst({ ...last.sample, reason: "You took back your answer." });
  correct(earlier);
}

function correct(earlierAnswer) {
  correcting = earlierAnswer ?? null;
  panel.endSearch();
  recent.highlight(correcting);
  render();
}

function step(by) {
  const answers = recent.shown;
  correct(answers[Math.min(answers.indexOf(correcting) + by, answers.length - 1)]);
}

function askForNote() {
  if (reviewing || !current()) return;
  byId("unsure").querySelector("form").reset();
  byId("unsure").showModal();
}

const actions = {
  accept: () => panel.marked && panel.choose(panel.marked),
  undo,
  skip: () => (correcting ? correct(null) : answer({ action: "skip" })),
  unsure: askForNote,
  unusable: () => answer({ action: "unusable" }),
  markPrevious: () => panel.move(-1),
  markNext: () => panel.move(1),
  newer: () => step(-1),
  older: () => step(1),
  zoomIn: () => viewer.zoom(1.5),
  zoomOut: () => viewer.zoom(1 / 1.5),
  pageUp: () => viewer.scroll?.(-1),
  pageDown: () => viewer.scroll?.(1),
  search: () => panel.search.focus(),
  resume: () => (document.activeElement === panel.search ? panel.endSearch() : correct(null)),
  help: () => byId("help").showModal(),
};

function render() {
  const sample = current();
  // Highlights go with the suggestion, which a correction doesn't show.
  viewer.show(correcting && sample ? { ...sample, highlights: [] } : sample);
  queue.samples.forEach((upcoming) => viewer.preload(upcoming));
  workbench.toggleAttribute("data-correcting", Boolean(correcting));
  renderEmpty(sample);
  byId("label-copies")?.toggleAttribute("hidden", !/exact cop/i.test(sample ? sample.reason : queue.emptyBecause));
  if (shown === (correcting ?? sample)) return;
  shown = correcting ?? sample;
  const again = correcting && `You answered “${recent.wording(correcting.row)}”. Choose again, or press Esc to carry on.`;
  byId("reason").textContent = byId("reason").title = again ?? sample?.reason ?? "";
  byId("key").textContent = byId("key").title = sample?.key ?? "";
  panel.suggest(guesses(), sample && !correcting ? "No suggestion for this sample" : "", { markFirst: !sample?.disputed });
  byId("opinions").hidden = !sample?.opinions?.length;
  byId("opinions").replaceChildren(...(sample?.opinions ?? []).map(({ user, label, action, note }) =>
    h("li", {}, `${user}: `, h("b", { dir: "auto" }, label ?? action), note && " ", note && h("q", { dir: "auto" }, note))));
}

function renderEmpty(sample) {
  let [title, text] = [reviewing ? "Nothing to review" : "Nothing to label", queue.emptyBecause];
  if (!classes.offered.length) [title, text] = ["No classes yet", "A manager must add some before labelling can start."];
  else if (queue.error) [title, text] = ["No more samples for now", queue.error.message];
  byId("empty").hidden = Boolean(sample || !text);
  if (byId("empty").hidden) return;
  byId("empty").querySelector("h2").textContent = title;
  byId("empty").querySelector("p").textContent = text;
}

function onKey(event) {
  const key = shortcut(event);
  const searching = event.target === panel.search;
  if (!key || event.isComposing || (searching ? !KEYS_WHILE_SEARCHING.includes(key) : isForControl(event))) return;
  const item = classes.offered.find(({ hotkey }) => hotkey === key.toLowerCase());
  if (!item && !KEYS[key]) return /^[\p{L}\p{N}]$/u.test(key) && panel.search.focus();
  event.preventDefault();
  if (event.repeat && !/^(Arrow|Page|[-+=])/.test(key)) return;
  if (item) panel.choose(item);
  else actions[KEYS[key]]();
}

function renderProgress(pool) {
  const format = (count) => count.toLocaleString("en");
  const labelling = pool.checks_left ? `${plural(pool.checks_left, "check")} left` : `${format(pool.labeled)} of ${format(pool.samples)} labelled`;
  byId("progress").textContent = reviewing ? `${format(pool.by_status.review)} disputed, ${format(pool.doubtful)} doubtful` : labelling;
}

async function poll() {
  if (!document.hidden) {
    if (queue.samples.length < 2 || queue.error) queue.fill();
    await api("GET", "").then(renderProgress, () => {});
    if (await classes.reload()) {
      panel.showClasses();
      render();
    }
  }
  setTimeout(poll, POLL_MS);
}

addEventListener("keydown", onKey);
// A held key would otherwise press a focused button again and again.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
keepFocusOffButtons(workbench);
workbench.addEventListener("click", ({ target }) => actions[target.closest("[data-do]")?.dataset.do]?.());
byId("unsure").addEventListener("submit", ({ target }) => answer({ action: "unsure", note: target.elements.note.value }));
queue.addEventListener("change", render);
outbox.addEventListener("change", () => !outbox.entries.some(({ channel }) => channel === queue.channel) && queue.fill());
outbox.addEventListener("rejected", ({ detail }) => detail.row.action !== "undo" && recent.pop(detail.row.sample));

await outbox.flush();
queue.forgetAnswers();
queue.recent().then((answers) => recent.addEarlier(answers), () => {});
queue.fill();
poll();
