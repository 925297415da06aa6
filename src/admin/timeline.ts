import { addTokens, NO_TOKENS, type Tokens } from '../api/pricing.ts';
import type { RequestRecord } from '../telemetry/record.ts';
import type { TimelineView } from './views.ts';

const MAX_BUCKETS = 96;
/** Each is a multiple of the one before, so that buckets merge exactly. */
const STEPS_MS = [1, 5, 15, 30, 60, 300, 900].map((seconds) => seconds * 1000);

interface Sums {
  tokens: Tokens;
  breaks: number;
}

/** Tokens over time. Buckets widen as the process ages, until they cover a day, and from then on the oldest go. */
export class Timeline {
  #step = 0;
  #first = Number.POSITIVE_INFINITY;
  #last = Number.NEGATIVE_INFINITY;
  #buckets = new Map<number, Sums>();

  get #stepMs(): number {
    return STEPS_MS[this.#step] as number;
  }

  add({ at, tokens, break: broke }: RequestRecord): void {
    if (!tokens) return;
    this.#first = Math.min(this.#first, at);
    this.#last = Math.max(this.#last, at);
    while (this.#span() > MAX_BUCKETS && this.#step < STEPS_MS.length - 1) this.#widen();
    this.#put(at, tokens, broke ? 1 : 0);
    if (this.#span() > MAX_BUCKETS) this.#dropOldest();
  }

  view(): TimelineView {
    const stepMs = this.#stepMs;
    const first = this.#index(this.#first);
    const buckets = Array.from({ length: this.#buckets.size && this.#span() }, (_, offset) => {
      const { tokens = NO_TOKENS, breaks = 0 } = this.#buckets.get(first + offset) ?? {};
      return { at: (first + offset) * stepMs, ...tokens, breaks };
    });
    return { stepMs, buckets };
  }

  #index(at: number): number {
    return Math.floor(at / this.#stepMs);
  }

  #span(): number {
    return this.#index(this.#last) - this.#index(this.#first) + 1;
  }

  #put(at: number, tokens: Tokens, breaks: number): void {
    const sums = this.#buckets.get(this.#index(at));
    if (sums) {
      sums.tokens = addTokens(sums.tokens, tokens);
      sums.breaks += breaks;
    } else {
      this.#buckets.set(this.#index(at), { tokens, breaks });
    }
  }

  #widen(): void {
    const [narrow, narrowMs] = [this.#buckets, this.#stepMs];
    this.#buckets = new Map();
    this.#step++;
    for (const [index, { tokens, breaks }] of narrow) this.#put(index * narrowMs, tokens, breaks);
  }

  #dropOldest(): void {
    const oldest = this.#index(this.#last) - MAX_BUCKETS + 1;
    this.#first = oldest * this.#stepMs;
    for (const index of this.#buckets.keys()) if (index < oldest) this.#buckets.delete(index);
  }
}
