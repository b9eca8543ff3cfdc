import { api } from "./api.js";
import { h, pageData } from "./dom.js";

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const words = (text) => fold(text).split(/[^\p{L}\p{N}]+/u).filter(Boolean);
const byName = new Intl.Collator(undefined, { numeric: true });

/** The pool's classes, as this page last heard of them. */
export class Classes {
  all = pageData("classes");

  get offered() {
    return this.all.filter((item) => !item.retired && !item.merged_into);
  }

  get alphabetical() {
    return this.offered.sort((a, b) => byName.compare(a.name, b.name));
  }

  withId(id) {
    return this.all.find((item) => item.id === id);
  }

  /** Resolves to whether anything changed. */
  async reload() {
    const fresh = await api("GET", "classes/").catch(() => this.all);
    const changed = JSON.stringify(fresh) !== JSON.stringify(this.all);
    this.all = fresh;
    return changed;
  }

  /** Best first: the whole name, its start, the starts of its words, and then anywhere in it. */
  search(text, likely = []) {
    const [query, parts] = [fold(text.trim()), words(text)];
    const rank = (item) => {
      const [name, own] = [fold(item.name), words(item.name)];
      return [
        name === query,
        name.startsWith(query),
        parts.length && parts.every((part) => own.some((word) => word.startsWith(part))),
        name.includes(query) || (parts.length && parts.every((part) => name.includes(part))),
      ].findIndex(Boolean);
    };
    return this.alphabetical
      .map((item) => ({ item, rank: rank(item), unlikely: !likely.includes(item.id) }))
      .filter(({ rank }) => rank >= 0)
      .sort((a, b) => a.rank - b.rank || a.unlikely - b.unlikely)
      .map(({ item }) => item);
  }
}

const firstWord = (name) => name.match(/^[^ _-]{4,}[ _-]/)?.[0];

/**
 * A name that loses its middle, and not its last word, when there isn't room.
 * Under a name that starts with the same word, it is indented in place of that word.
 */
export function nameElement(name, above = "") {
  const continues = firstWord(name) && firstWord(name) === firstWord(above);
  const text = continues ? name.slice(firstWord(name).length) : name;
  const cut = text.match(/^([ -~]+[ _-])[ -~]{4,12}$/)?.[1].length ?? text.length;
  return h("span", { class: continues ? "name continues" : "name", dir: "auto", title: name },
    h("span", {}, text.slice(0, cut)), h("span", {}, text.slice(cut)));
}
