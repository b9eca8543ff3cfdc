import { marked, whole } from "./content.js";
import { h } from "./dom.js";

const RETRY_MS = 2000;
const SCALES = [0.7, 2.5];

/** Shows one text or row, as `Viewer` does an image. Zooming changes the size of the type. */
export class Reader {
  #sample;
  #scale = 1;

  constructor(stage) {
    this.stage = stage;
  }

  get ready() {
    return Boolean(this.#sample);
  }

  preload() {}

  show(sample) {
    if (sample?.id === this.#sample?.id) return;
    this.#sample = sample;
    // A new scroller starts at the top, which costs no layout.
    this.stage.replaceChildren(...(sample ? [h("div", { class: "reader", tabindex: 0, role: "group", "aria-label": "The sample" }, whole(sample))] : []));
    this.stage.dataset.key = sample?.key ?? "";
    if (sample?.cut) this.#showTheRest(sample, this.stage.querySelector(".text"));
  }

  zoom(factor) {
    this.#scale = Math.min(Math.max(this.#scale * factor ** 0.3, SCALES[0]), SCALES[1]);
    this.stage.style.setProperty("--scale", this.#scale);
  }

  scroll(pages) {
    this.stage.firstElementChild?.scrollBy(0, 0.9 * pages * this.stage.clientHeight);
  }

  async #showTheRest(sample, element) {
    const more = h("p", { class: "hint" }, "The rest is on its way…");
    element.after(more);
    const text = await fetch(sample.url).then((response) => (response.ok ? response.text() : null)).catch(() => null);
    if (!element.isConnected) return;
    if (text === null) return setTimeout(() => (more.remove(), element.isConnected && this.#showTheRest(sample, element)), RETRY_MS);
    more.remove();
    // In blocks that are laid out only when they come into view, so that a book holds up no key.
    const [first, ...rest] = text.match(/[^]{4000,6000}?\n|[^]{6000,7000}?\s|[^]{1,7000}/gu);
    element.replaceChildren(...marked(first, sample.highlights), ...rest.map((block) => h("div", {}, block)));
  }
}
