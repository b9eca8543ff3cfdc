// Where the labelling page and the review page get their samples.
import { api } from "./api.js";
import { outbox } from "./outbox.js";

// Enough to stay ahead of a fast typist, and few enough that a new ranking is felt soon.
const AHEAD = 6;
const TIMEOUT_MS = 15000;

/** Keeps a few samples at hand, and fires "change" when it has heard from the server. */
class Queue extends EventTarget {
  samples = [];
  emptyBecause = "";
  error = null;
  // The server may still offer these, as it hasn't had or committed their answers.
  #answered = new Set(outbox.entries.map((entry) => entry.row.sample));
  #filling = false;
  #again = false;

  remove(sample) {
    this.#answered.add(sample.id);
    this.samples = this.samples.filter((other) => other.id !== sample.id);
  }

  putFirst(sample) {
    this.#answered.delete(sample.id);
    this.samples = [sample, ...this.samples.filter((other) => other.id !== sample.id)];
  }

  /** Forgets answers from before a reload that turned out to end in an undo. */
  forgetAnswers() {
    this.#answered = new Set(outbox.entries.map((entry) => entry.row.sample));
  }

  async fill() {
    this.#again = this.#filling;
    if (this.#filling) return;
    this.#filling = true;
    try {
      const { samples, emptyBecause } = await this.fetch(AHEAD + outbox.entries.length);
      // The one on the screen stays as it is, suggestion and all.
      const shown = this.samples.slice(0, 1);
      const fresh = samples.filter(({ id }) => !this.#answered.has(id) && id !== shown[0]?.id);
      Object.assign(this, { samples: [...shown, ...fresh], emptyBecause, error: null });
    } catch (error) {
      this.error = error;
    }
    this.#filling = false;
    this.dispatchEvent(new Event("change"));
    if (this.#again) this.fill();
  }
}

export class LabelQueue extends Queue {
  channel = "page";
  auditOnly = new URLSearchParams(location.search).has("audit");
  validationOnly = new URLSearchParams(location.search).has("validation");

  async fetch(count) {
    const body = { count: Math.min(count, 100), audit_only: this.auditOnly, validation_only: this.validationOnly };
    const reply = await api("POST", "next/", body, { timeout: TIMEOUT_MS });
    return { samples: reply.samples, emptyBecause: reply.empty_because };
  }

  recent() {
    return api("GET", "recent/");
  }
}

const choices = (ids) => [...new Set(ids)].filter(Boolean).map((id) => ({ class_id: id }));

const asDispute = (sample) => ({
  ...sample,
  disputed: true,
  reason: sample.opinions.some(({ action }) => action === "unsure") ? "Someone was unsure of this." : "The answers have no majority.",
  suggestion: choices(sample.opinions.map((opinion) => opinion.class_id)),
});

// Its own label is first, so that Enter changes nothing.
const asSuspect = (sample) => ({
  ...sample,
  reason: `Labelled “${sample.label}”, but a model that never saw that label says “${sample.instead}”.`,
  suggestion: choices([sample.class_id, sample.instead_id]),
});

export class ReviewQueue extends Queue {
  channel = "review";
  // A reviewer's skip isn't recorded: the sample is there again on their next visit.
  skipped = new Set();

  async fetch(count) {
    const list = (path) => api("GET", `${path}/?limit=${count + this.skipped.size}`, null, { timeout: TIMEOUT_MS });
    const [disputed, doubted] = await Promise.all([list("review"), list("suspects")]);
    const lists = [disputed.results.map(asDispute), doubted.results.map(asSuspect)];
    const results = (new URLSearchParams(location.search).has("doubtful") ? lists.reverse() : lists).flat();
    const samples = results.filter(({ id }) => !this.skipped.has(id)).slice(0, count);
    const skipped = "You skipped the rest. Reload the page to see them again.";
    const none = "Samples come here when someone is unsure, when their answers have no majority, or when a search for mistakes doubts a label.";
    return { samples, emptyBecause: samples.length ? "" : results.length ? skipped : none };
  }

  async recent() {
    return [];
  }
}
