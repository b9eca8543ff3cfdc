// Answers wait here, in the browser's storage, until the server has committed them.
import { api } from "./api.js";

const RETRY_MS = 1500;
const TIMEOUT_MS = 15000;
const MOST_AT_ONCE = 500;

/** Fires "change", and "rejected" with the entry and the server's reason. */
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

  /** Resolves to whether everything is saved. If not, it keeps trying. */
  flush() {
    this.#sending ??= this.#send().finally(() => (this.#sending = null));
    return this.#sending;
  }

  async #send() {
    clearTimeout(this.#retry);
    // A channel that is refused, as review is once that role is lost, doesn't hold back the others.
    const refused = new Map();
    for (let entries; (entries = this.entries.filter(({ channel }) => !refused.has(channel))).length; ) {
      await this.#sendFirstRun(entries).catch((error) => refused.set(entries[0].channel, error));
      this.error = [...refused.values()][0] ?? null;
      this.dispatchEvent(new Event("change"));
    }
    if (refused.size) this.#retry = setTimeout(() => this.flush(), RETRY_MS);
    else if (this.error) {
      // Another tab sent them.
      this.error = null;
      this.dispatchEvent(new Event("change"));
    }
    return !refused.size;
  }

  async #sendFirstRun(entries) {
    const { channel } = entries[0];
    const end = entries.findIndex((entry) => entry.channel !== channel);
    const run = entries.slice(0, Math.min(end < 0 ? Infinity : end, MOST_AT_ONCE));
    const body = { labels: run.map((entry) => entry.row), grid: channel === "grid" };
    const reply = await api("POST", channel === "review" ? "review/" : "labels/", body, { timeout: TIMEOUT_MS });
    for (const { row } of run) localStorage.removeItem(this.#prefix + row.id);
    for (const { index, reason } of reply.rejected) {
      this.dispatchEvent(new CustomEvent("rejected", { detail: { row: run[index].row, reason } }));
    }
  }
}

// crypto.randomUUID exists only on HTTPS and localhost, and a lab's server may be neither.
const newId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");

export const outbox = new Outbox();
