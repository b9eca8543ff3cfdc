// Lays out a page of Grid or List, so that all of each sample on it can be seen without scrolling.
import { fitColumns, namedCells } from "./content.js";
import { byId, h } from "./dom.js";
import { kind } from "./kinds.js";

export const LARGEST_PAGE = 200;
const GAP_PIXELS = 4;
const PADDING_PIXELS = 8;

const tiles = byId("tiles");
const isList = tiles.classList.contains("list");

/** For the chosen size. A list holds fewer if some of its rows have to grow. */
export function measure() {
  const side = Number(byId("size").value);
  const columns = kind.columns(tiles.clientWidth, side);
  const rows = Math.max(Math.min(Math.round(tiles.clientHeight / side), Math.floor(LARGEST_PAGE / columns)), 1);
  return { side, columns, rows, count: columns * rows };
}

/** Shows as many of the samples as fit. One that is too long for any page is disabled. */
export function showTiles(samples, layout) {
  const show = (content) => tiles.replaceChildren(...samples.slice(0, layout.count).map((sample) =>
    h("button", { type: "button", "data-id": sample.id, "aria-pressed": "false", "aria-label": kind.name(sample), title: kind.name(sample) },
      content(sample, layout.side))));
  for (const name of ["columns", "rows"]) tiles.style.setProperty(`--${name}`, layout[name]);
  show(kind.tile);
  if (!isList) return;
  if (fitColumns()) show(namedCells);
  const room = tiles.clientHeight - 2 * PADDING_PIXELS;
  tiles.style.setProperty("--row-height", `${Math.floor((room + GAP_PIXELS) / layout.rows - GAP_PIXELS)}px`);
  for (const tile of [...tiles.children].filter((tile, place) => samples[place].cut || tile.offsetHeight > room)) {
    tile.disabled = true;
    tile.append(h("span", { class: "tag" }, "Too long to show here"));
  }
  const below = [...tiles.children].filter((tile, place) => place && tile.offsetTop + tile.offsetHeight > tiles.clientHeight);
  for (const tile of below) tile.remove();
}
