import { LRUCache } from 'lru-cache';
import type { Cancel } from '../clock.ts';
import type { Hash } from '../prompt/hash.ts';
import type { Signal } from './store.ts';

/** Passes a lease owner's signal to those who wait for it, or who are just about to. */
export class Signals {
  readonly #waiting = new Map<Hash, Set<(signal: Signal) => void>>();
  readonly #recent = new LRUCache<Hash, Signal>({ max: 2048 });

  listen(owner: Hash, listener: (signal: Signal) => void): Cancel {
    const early = this.#recent.get(owner);
    if (early && early !== 'declined') {
      queueMicrotask(() => listener(early));
      return () => {};
    }
    const listeners = this.#waiting.get(owner) ?? new Set();
    this.#waiting.set(owner, listeners.add(listener));
    return () => {
      listeners.delete(listener);
      if (listeners.size === 0 && this.#waiting.get(owner) === listeners) this.#waiting.delete(owner);
    };
  }

  send(owner: Hash, signal: Signal): void {
    this.#recent.set(owner, signal);
    const listeners = this.#waiting.get(owner);
    this.#waiting.delete(owner);
    for (const listener of listeners ?? []) listener(signal);
  }
}
