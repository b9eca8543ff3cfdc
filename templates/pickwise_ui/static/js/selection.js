const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Selecting tiles by click or keyboard, with Shift for a range. A tile is a button with a data-id. */
export class Selection {
  #anchor = null;

  constructor(container, changed) {
    Object.assign(this, { container, changed });
    container.addEventListener("click", (event) => {
      const tile = event.target.closest("[data-id]");
      if (!tile) return;
      if (event.shiftKey && this.#anchor?.isConnected) this.#extend(tile, isSelected(this.#anchor));
      else this.set([(this.#anchor = tile)], !isSelected(tile));
    });
  }

  get tiles() {
    return [...this.container.querySelectorAll("[data-id]")];
  }

  get ids() {
    return this.tiles.filter(isSelected).map((tile) => Number(tile.dataset.id));
  }

  set(tiles, selected) {
    for (const tile of tiles) tile.setAttribute("aria-pressed", selected);
    this.changed();
  }

  /** Moves the focus if this is an arrow key, and returns whether it was. */
  move(event) {
    const tiles = this.tiles.filter((tile) => !tile.disabled);
    if (!STEPS[event.key] || !tiles.length) return false;
    event.preventDefault();
    const [across, down] = STEPS[event.key];
    const columns = getComputedStyle(this.container).gridTemplateColumns.split(" ").length;
    const place = tiles.indexOf(document.activeElement);
    const target = place < 0 ? tiles[0] : (tiles[place + across + down * columns] ?? tiles[place]);
    target.focus();
    if (event.shiftKey) {
      this.#anchor = tiles[place] ?? target;
      this.#extend(target, true);
    }
    return true;
  }

  #extend(tile, selected) {
    const { tiles } = this;
    const ends = [tiles.indexOf(this.#anchor), tiles.indexOf(tile)];
    this.set(tiles.slice(Math.min(...ends), Math.max(...ends) + 1), selected);
  }
}

const isSelected = (tile) => tile.getAttribute("aria-pressed") === "true";
