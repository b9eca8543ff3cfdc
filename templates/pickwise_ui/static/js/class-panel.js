import { api } from "./api.js";
import { nameElement } from "./classes.js";
import { byId, h } from "./dom.js";
import { kind } from "./kinds.js";

const HOVER_MS = 450;
const MANY = 40;
const MOST_FOUND = 15;

/** The suggestions, the search box and the list of classes. One entry is marked, and Enter takes it. */
export class ClassPanel {
  #suggestions = [];
  #listed = [];
  #markFirst = true;
  #markable = [];
  #marked = 0;
  #describing;
  #hover;

  constructor(classes, choose) {
    Object.assign(this, { classes, choose, search: byId("search") });
    this.search.addEventListener("input", () => this.showClasses());
    addEventListener("resize", () => this.showClasses());
    this.showClasses();
  }

  get marked() {
    return this.#markable[this.#marked]?.item;
  }

  get searching() {
    return Boolean(this.search.value.trim());
  }

  showClasses() {
    const count = this.classes.offered.length;
    const [workbench, choices] = [byId("workbench"), byId("choices")];
    workbench.dataset.size = count > MANY ? "many" : count > 14 ? "some" : "few";
    const columns = Number(getComputedStyle(workbench).getPropertyValue("--class-columns"));
    const rows = Math.ceil(count / columns) || 1;
    choices.style.setProperty("--rows", rows);
    choices.style.setProperty("--columns", Math.ceil(count / rows) || 1);
    choices.classList.toggle("found", this.searching);
    this.search.placeholder = count > MANY ? `Type to find one of ${count} classes` : "Find a class  ( / )";
    const likely = this.#suggestions.map(({ item }) => item.id);
    const all = count > MANY ? this.classes.alphabetical : this.classes.offered;
    const items = this.searching ? this.classes.search(this.search.value, likely).slice(0, MOST_FOUND) : all;
    this.#listed = items.map((item, place) => {
      const above = count > MANY && !this.searching && place % rows ? items[place - 1].name : "";
      return this.#entry(item, item.hotkey && h("kbd", {}, item.hotkey), nameElement(item.name, above));
    });
    choices.replaceChildren(...this.#listed.map(({ button }) => button));
    if (this.searching && !items.length) choices.append(h("p", { class: "hint" }, "No class matches."));
    this.#offer();
  }

  suggest(guesses, otherwise, { markFirst }) {
    this.#markFirst = markFirst;
    this.#suggestions = guesses
      .map((guess) => ({ ...guess, item: this.classes.withId(guess.class_id) }))
      .filter(({ item }) => item)
      .slice(0, 3)
      .map(({ item, probability }) => {
        const share = probability && h("span", { class: "hint" }, `${Math.round(100 * probability)}%`);
        return this.#entry(item, nameElement(item.name), share, h("kbd", {}, "Enter"));
      });
    const buttons = this.#suggestions.map(({ button }) => button);
    byId("suggestions").replaceChildren(...(buttons.length ? buttons : [h("p", { class: "hint" }, otherwise)]));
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
    this.showClasses();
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
    if (this.searching || (this.#suggestions.length && this.#markFirst)) this.#mark(0);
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
