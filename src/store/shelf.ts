import { LRUCache } from 'lru-cache';
import type { Clock } from '../clock.ts';
import { type Hash, hashText, mix } from '../prompt/hash.ts';

/** Which write a record came from, for a store that has to be reconciled with another. */
export interface Origin {
  /** Wall-clock milliseconds, and never less than any stamp that the writer had seen. */
  stamp: number;
  /** Tells apart writes with one stamp. */
  nonce: number;
}

export interface Slot<Value> {
  /** Checked on every read, so that not even a collision of keys crosses scopes. */
  scope: string;
  key: Hash;
  value: Value;
  expires: number;
  origin?: Origin;
}

const SLOT_BYTES = 210;

/** Values by scope and key, bounded in bytes and in age. */
export class Shelf<Value> {
  readonly #slots: LRUCache<Hash, Slot<Value>>;
  readonly #clock: Clock;
  #scope = '';
  #salt = hashText('');

  constructor(maxBytes: number, clock: Clock, size: (value: Value) => number, onEvict?: (slot: Slot<Value>) => void) {
    this.#slots = new LRUCache({
      maxSize: Math.ceil(maxBytes),
      sizeCalculation: ({ value }) => SLOT_BYTES + size(value),
      dispose: onEvict && ((slot, _place, reason) => reason === 'evict' && onEvict(slot)),
    });
    this.#clock = clock;
  }

  get bytes(): number {
    return this.#slots.calculatedSize;
  }

  get(scope: string, key: Hash, now?: number): Slot<Value> | undefined {
    const slot = this.#slots.get(this.#place(scope, key));
    return slot?.scope === scope && slot.expires > (now ?? this.#clock.now()) ? slot : undefined;
  }

  /** Does not count as a use. */
  peek(scope: string, key: Hash): Value | undefined {
    const slot = this.#slots.peek(this.#place(scope, key));
    return slot?.scope === scope ? slot.value : undefined;
  }

  set(slot: Slot<Value>): void {
    this.#slots.set(this.#place(slot.scope, slot.key), slot);
  }

  delete(scope: string, key: Hash): void {
    this.#slots.delete(this.#place(scope, key));
  }

  /** Least recently used first. */
  list(): Slot<Value>[] {
    return [...this.#slots.values()].reverse();
  }

  /** Frees the least recently used slots that have expired, so that a quiet process shrinks. */
  sweep(): void {
    const now = this.#clock.now();
    while ((this.#slots.rvalues().next().value?.expires ?? Infinity) <= now) this.#slots.pop();
  }

  #place(scope: string, key: Hash): Hash {
    if (scope !== this.#scope) [this.#scope, this.#salt] = [scope, hashText(scope)];
    return mix(this.#salt, key);
  }
}
