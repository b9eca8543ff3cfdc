import { api } from "./api.js";
import { nameElement } from "./classes.js";
import { byId, h } from "./dom.js";
import { kind } from "./kinds.js";

const HOVER_MS = 450;

/** The suggestions, the search box and the list of classes. One entry is marked, and Enter takes it. */
export class ClassPanel {
  #suggestions = [];
  #listed = [];
  #advice = { guesses: [], otherwise: "", markFirst: true };
  #markable = [];
  #marked = 0;
  #describing;
  #hover;

  constructor(classes, choose) {
    Object.assign(this, { classes, choose, search: byId("search") });
    this.search.addEventListener("input", ({ isComposing }) => {
      // An emptied box gives the keys back to the classes.
      if (!this.search.value && !isComposing) this.search.blur();
      this.#list();
      this.#offer();
    });
    addEventListener("resize", () => this.showClasses());
    this.showClasses();
  }

  get marked() {
    return this.#markable[this.#marked]?.item;
  }

  get searching() {
    return Boolean(this.search.value.trim());
  }

  /** After the classes or the window changed. The mark stays on its class, or goes if that has. */
  showClasses() {
    const marked = this.marked && this.classes.current(this.marked.id);
    this.#showSuggestions();
    this.#list();
    this.#offer();
    this.#mark(this.#markable.findIndex(({ item }) => item === marked));
  }

  suggest(guesses, otherwise, { markFirst }) {
    this.#advice = { guesses, otherwise, markFirst };
    this.#showSuggestions();
    if (!this.searching) this.#offer();
  }

  move(step) {
    const count = this.#markable.length;
    if (count) this.#mark((Math.max(this.#marked + step, -1) + count) % count);
    this.#markable[this.#marked]?.button.scrollIntoView({ block: "nearest" });
    this.#describe(this.marked);
  }

  endSearch() {
    this.#describe(null);
    if (document.activeElement === this.search) this.search.blur();
    if (!this.search.value) return;
    this.search.value = "";
    this.#list();
    this.#offer();
  }

  #list() {
    const { many, offered } = this.classes;
    const count = offered.length;
    const [workbench, choices] = [byId("workbench"), byId("choices")];
    workbench.dataset.size = many ? "many" : count > 14 ? "some" : "few";
    const columns = Number(getComputedStyle(workbench).getPropertyValue("--class-columns"));
    const rows = Math.ceil(count / columns) || 1;
    choices.style.setProperty("--rows", rows);
    choices.style.setProperty("--columns", Math.ceil(count / rows) || 1);
    choices.classList.toggle("found", this.searching);
    this.search.placeholder = many ? `Type to find one of ${count} classes` : "Find a class  ( / )";
    const likely = this.#suggestions.map(({ item }) => item.id);
    const items = this.searching ? this.classes.search(this.search.value, likely) : many ? this.classes.alphabetical : offered;
    this.#listed = items.map((item, place) => {
      const above = many && !this.searching && place % rows ? items[place - 1].name : "";
      const key = item.hotkey && h("kbd", {}, item.hotkey, !this.classes.actsAtOnce(item.hotkey) && "↵");
      return this.#entry(item, key, nameElement(item.name, above));
    });
    choices.replaceChildren(...this.#listed.map(({ button }) => button));
    choices.scrollTop = 0;
    const found = items.length > 1 ? `${items.length.toLocaleString("en")} classes match.` : items.length ? "1 class matches." : "No class matches.";
    byId("matches").textContent = this.searching ? found : "";
  }

  /** A class that has been merged since is suggested as the one that it joined, and a retired one not at all. */
  #showSuggestions() {
    const shares = new Map();
    for (const { class_id, probability = 0 } of this.#advice.guesses) {
      const item = this.classes.current(class_id);
      if (item) shares.set(item, (shares.get(item) ?? 0) + probability);
    }
    this.#suggestions = [...shares].slice(0, 3).map(([item, share]) =>
      this.#entry(item, nameElement(item.name), share > 0 && h("span", { class: "hint" }, `${Math.round(100 * share)}%`), h("kbd", {}, "Enter")));
    const buttons = this.#suggestions.map(({ button }) => button);
    byId("suggestions").replaceChildren(...(buttons.length ? buttons : [h("p", { class: "hint" }, this.#advice.otherwise)]));
  }

  /** Enter never falls to the model's second guess because its first was retired. */
  get #firstIsMarked() {
    return this.#advice.markFirst && Boolean(this.classes.current(this.#advice.guesses[0]?.class_id));
  }

  #entry(item, ...children) {
    const button = h("button", {
      type: "button",
      "aria-label": item.name,
      click: () => this.choose(item),
      pointermove: () => item !== this.#describing && this.#describe(item, HOVER_MS),
      pointerleave: () => this.#describe(null),
      contextmenu: (event) => (event.preventDefault(), this.#describe(item)),
      focus: () => this.#describe(item),
      blur: () => this.#describe(null),
    }, ...children);
    return { item, button };
  }

  #offer() {
    this.#mark(-1);
    this.#markable = this.searching ? this.#listed : [...this.#suggestions, ...this.#listed];
    if (this.searching || this.#firstIsMarked) this.#mark(0);
    this.#describe(this.searching && this.marked, HOVER_MS);
  }

  #mark(index) {
    this.#markable[this.#marked]?.button.classList.remove("marked");
    this.#marked = index;
    this.#markable[index]?.button.classList.add("marked");
  }

  #describe(item, delay = 0) {
    clearTimeout(this.#hover);
    this.#describing = item;
    byId("about").hidden = true;
    if (!item) return;
    this.#hover = setTimeout(async () => {
      const examples = await api("GET", `classes/${item.id}/examples/`).catch(() => []);
      if (this.#describing !== item || !(item.description || examples.length)) return;
      byId("about").replaceChildren(
        h("h2", { dir: "auto" }, item.name),
        h("p", { class: "prose", dir: "auto" }, item.description),
        h("div", {}, ...examples.map((sample) => kind.small(sample, 90))),
      );
      byId("about").hidden = false;
    }, delay);
  }
}
