// Texts and a table's rows as elements. They come with their samples, so there is nothing to wait for.
import { h, pageData } from "./dom.js";

const MOST_COLUMNS = 16;
const EXCERPT = 600;

// An object would put a column called 2020 first.
let columns;
const cellsOf = (sample) => (columns ??= pageData("columns")).map((name) => [name, sample.values[name]]);
const nothing = (text) => h("span", { class: "nothing" }, text);

/** The text, with its highlights marked. The server counts code points, not UTF-16 units. */
export function marked(text, highlights = []) {
  if (!text.trim()) return [nothing("This text is empty.")];
  if (!highlights.length) return [text];
  const end = highlights.at(-1).end;
  const letters = Array.from(text.slice(0, 2 * end)).slice(0, end);
  const piece = (from, to) => letters.slice(from, to).join("");
  const parts = highlights.flatMap((span, place) => [
    piece(highlights[place - 1]?.end ?? 0, span.start),
    h("mark", { class: span.strength >= 0.7 && "strong" }, piece(span.start, span.end)),
  ]);
  return [...parts, text.slice(piece(0, end).length)];
}

/** All of a sample. */
export function whole(sample) {
  if (!sample.values) return h("div", { class: "text", dir: "auto" }, ...marked(sample.text ?? "", sample.highlights));
  return h("dl", { class: "cells" }, ...cellsOf(sample).map(([name, cell]) =>
    h("div", {}, h("dt", { dir: "auto" }, name), h("dd", { dir: "auto" }, cell ?? nothing("Empty")))));
}

/** A line of a list. */
export function line(sample) {
  if (!sample.values) return h("span", { class: "line", dir: "auto" }, ...marked(sample.text ?? "", sample.highlights));
  return h("span", { class: "line-cells" }, ...cellsOf(sample).slice(0, MOST_COLUMNS).map(([, cell]) => h("bdi", {}, cell)));
}

export function inWords(sample) {
  const text = sample.values ? cellsOf(sample).map(([, cell]) => cell ?? "–").join(" · ") : (sample.text ?? "");
  return text.slice(0, EXCERPT);
}

/** Enough to know it again by. */
export const excerpt = (sample) => h("span", { class: "line", dir: "auto" }, ...marked(inWords(sample)));
