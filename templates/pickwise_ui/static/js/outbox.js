// Answers wait here, in the browser's storage, until the server has committed them.
import { api } from "./api.js";

const RETRY_MS = 1500;
const TIMEOUT_MS = 15000;
const MOST_AT_ONCE = 500;

/** Fires "change", and "rejected" with the rows that the server refused for one reason, which are not sent again. */
class Outbox extends EventTarget {
  // One storage key for each row, so that two tabs never overwrite each other's.
  #prefix = `pickwise:${document.body.dataset.user}:${document.body.dataset.outbox}:`;
  #sending = null;
  #retry;
  error = null;

  get entries() {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(this.#prefix))
      .map((key) => JSON.parse(localStorage.getItem(key)))
      .filter(Boolean)
      .sort((a, b) => a.order - b.order);
  }

  /** Queues rows for `channel`, which is "page", "grid" or "review", and returns them with their ids. */
  add(channel, rows) {
    let order = this.entries.at(-1)?.order ?? 0;
    const identified = rows.map((row) => ({ ...row, id: newId() }));
    for (const row of identified) {
      localStorage.setItem(this.#prefix + row.id, JSON.stringify({ order: ++order, channel, row }));
    }
    this.dispatchEvent(new Event("change"));
    this.flush();
    return identified;
  }

  undo(channel, rows) {
    return this.add(channel, rows.map((row) => ({ sample: row.sample, action: "undo", undoes: row.id })));
  }

  /** Resolves, once the server has answered for all of these rows, to those that it took. */
  accepted(rows) {
    const [refused, done] = [new Set(), new AbortController()];
    this.addEventListener("rejected", ({ detail }) => detail.rows.forEach(({ id }) => refused.add(id)), { signal: done.signal });
    return new Promise((resolve) => {
      const check = () => {
        if (rows.some(({ id }) => localStorage.getItem(this.#prefix + id))) return;
        done.abort();
        resolve(rows.filter(({ id }) => !refused.has(id)));
      };
      this.addEventListener("change", check, { signal: done.signal });
      check();
    });
  }

  /** Resolves to whether nothing is left to send. If not, it keeps trying. */
  flush() {
    this.#sending ??= this.#send().finally(() => (this.#sending = null));
    return this.#sending;
  }

  async #send() {
    clearTimeout(this.#retry);
    let error = null;
    for (let entries; !error && (entries = this.entries).length; ) {
      this.error = error = await this.#sendFirstRun(entries).catch((failure) => failure);
      this.dispatchEvent(new Event("change"));
    }
    if (error) this.#retry = setTimeout(() => this.flush(), RETRY_MS);
    else if (this.error) {
      // Another tab sent them.
      this.error = null;
      this.dispatchEvent(new Event("change"));
    }
    return !error;
  }

  async #sendFirstRun(entries) {
    const { channel } = entries[0];
    const end = entries.findIndex((entry) => entry.channel !== channel);
    const rows = entries.slice(0, Math.min(end < 0 ? Infinity : end, MOST_AT_ONCE)).map(({ row }) => row);
    const body = { labels: rows, grid: channel === "grid" };
    const { rejected } = await api("POST", channel === "review" ? "review/" : "labels/", body, { timeout: TIMEOUT_MS }).catch((error) => {
      if (!error.refused) throw error;
      // Kept, they would be saved unseen when the pool is restored or the role given back.
      return { rejected: rows.map((_, index) => ({ index, reason: error.message })) };
    });
    for (const row of rows) localStorage.removeItem(this.#prefix + row.id);
    for (const reason of new Set(rejected.map((each) => each.reason))) {
      const refused = rejected.filter((each) => each.reason === reason).map(({ index }) => rows[index]);
      this.dispatchEvent(new CustomEvent("rejected", { detail: { rows: refused, reason } }));
    }
  }
}

// crypto.randomUUID exists only on HTTPS and localhost, and a lab's server may be neither.
const newId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");

export const outbox = new Outbox();
