import { api } from "./api.js";
import { h, pageData } from "./dom.js";

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const words = (text) => fold(text).split(/[^\p{L}\p{N}]+/u).filter(Boolean);
// With more classes than keys, people find them by typing.
const KEYS = 36;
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

  get many() {
    return this.offered.length > KEYS;
  }

  /** The class that this one counts as after merges, if that is still offered. */
  current(id) {
    const item = this.withId(id);
    if (item?.merged_into) return this.current(item.merged_into);
    return item?.retired ? undefined : item;
  }

  /** Whether a class's key labels at once. Where classes are found by typing, one that could start a search doesn't. */
  actsAtOnce(key) {
    if (!this.many) return true;
    return /\d/.test(key) && !this.offered.some(({ name }) => words(name).some((word) => word.startsWith(key)));
  }

  /** Resolves to whether anything changed. */
  async reload() {
    const fresh = await api("GET", "classes/").catch(() => this.all);
    const changed = JSON.stringify(fresh) !== JSON.stringify(this.all);
    if (changed) this.all = fresh;
    return changed;
  }

  /** Best first: the whole name, its key, its start, the starts of its words, and then anywhere in it. */
  search(text, likely = []) {
    const [typed, query, parts] = [text.trim().normalize(), fold(text.trim()), words(text)];
    const match = (item) => {
      const [name, own] = [fold(item.name), words(item.name)];
      const rank = [
        item.name === typed,
        name === query,
        this.many && item.hotkey === query,
        parts.length && own.join(" ") === parts.join(" "),
        name.startsWith(query) || (parts.length && parts.every((part, place) => own[place]?.startsWith(part))),
        parts.length && parts.every((part) => own.some((word) => word.startsWith(part))),
        name.includes(query) || (parts.length && parts.every((part) => name.includes(part))),
      ].findIndex(Boolean);
      // A word that wasn't typed, such as "non", can turn a name into its opposite.
      return { item, rank, words: own.length, unlikely: !likely.includes(item.id) };
    };
    return this.alphabetical
      .map(match)
      .filter(({ rank }) => rank >= 0)
      .sort((a, b) => a.rank - b.rank || a.words - b.words || a.unlikely - b.unlikely)
      .map(({ item }) => item);
  }
}

const firstWord = (name) => name.match(/^[^ _-]{4,}[ _-]/)?.[0];

/**
 * A name that loses its middle, and not its last words, when there isn't room.
 * Under a name that starts with the same word, it is indented in place of that word.
 */
export function nameElement(name, above = "") {
  const continues = firstWord(name) && firstWord(name) === firstWord(above);
  const text = continues ? name.slice(firstWord(name).length) : name;
  const cut = text.match(/^([ -~]+?[ _-])[ -~]{4,12}$/)?.[1].length ?? text.length;
  return h("span", { class: continues ? "name continues" : "name", dir: "auto", title: name },
    h("span", {}, text.slice(0, cut)), h("span", {}, text.slice(cut)));
}
