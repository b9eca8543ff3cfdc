import { api } from "./api.js";
import { nameElement } from "./classes.js";
import { byId, h } from "./dom.js";
import { thumbnail } from "./pictures.js";

const HOVER_MS = 450;
const MOST_FOUND = 15;

/** The suggestions, the search box and the list of classes. One entry is marked, and Enter takes it. */
export class ClassPanel {
  #suggestions = [];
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
    workbench.dataset.size = count > 40 ? "many" : count > 14 ? "some" : "few";
    const columns = Number(getComputedStyle(workbench).getPropertyValue("--class-columns"));
    choices.style.setProperty("--rows", Math.ceil(count / columns) || 1);
    choices.classList.toggle("found", this.searching);
    const likely = this.#suggestions.map(({ item }) => item.id);
    const all = count > 40 ? this.classes.alphabetical : this.classes.offered;
    const items = this.searching ? this.classes.search(this.search.value, likely).slice(0, MOST_FOUND) : all;
    const entries = items.map((item) => this.#entry(item, item.hotkey && h("kbd", {}, item.hotkey), nameElement(item.name)));
    choices.replaceChildren(...entries.map(({ button }) => button));
    if (this.searching && !items.length) choices.append(h("p", { class: "hint" }, "No class matches."));
    this.#offer(this.searching ? entries : this.#suggestions);
  }

  suggest(guesses, otherwise) {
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
    if (!this.searching) this.#offer(this.#suggestions);
  }

  move(step) {
    const count = this.#markable.length;
    if (count) this.#mark((this.#marked + step + count) % count);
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

  #offer(entries) {
    this.#markable[this.#marked]?.button.classList.remove("marked");
    this.#markable = entries;
    this.#mark(0);
    this.#describe(this.searching && this.marked, HOVER_MS);
  }

  #mark(index) {
    this.#marked = index;
    this.#markable.forEach(({ button }, place) => button.classList.toggle("marked", place === index));
  }

  #describe(item, delay = 0) {
    clearTimeout(this.#hover);
    this.#describing = item;
    byId("about").hidden = true;
    if (!item) return;
    this.#hover = setTimeout(async () => {
      const examples = await api("GET", `classes/${item.id}/examples/`).catch(() => []);
      if (this.#describing !== item) return;
      byId("about").replaceChildren(
        h("h2", { dir: "auto" }, item.name),
        h("p", { class: item.description ? "prose" : "hint", dir: "auto" }, item.description || (examples.length ? "" : "No description or examples yet.")),
        h("div", {}, ...examples.map((sample) => thumbnail(sample, 70))),
      );
      byId("about").hidden = false;
    }, delay);
  }
}
