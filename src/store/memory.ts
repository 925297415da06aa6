import { LRUCache } from 'lru-cache';
import type { Cancel, Clock } from '../clock.ts';
import { linksOf, type StoredRecord } from '../conversation/records.ts';
import { type Hash, hashText, mix } from '../prompt/hash.ts';
import { addCounters, type Counters } from '../warmth/policy/index.ts';
import { Signals } from './signals.ts';
import {
  type Changes,
  isClaimable,
  type Put,
  type Query,
  RETENTION_MS,
  type Recalled,
  type Signal,
  type Store,
} from './store.ts';

interface Slot<Value> {
  /** Checked on every read, so that not even a collision of keys crosses scopes. */
  scope: string;
  value: Value;
  expires: number;
}

const NO_SCOPE = '';
const SLOT_BYTES = 190;
const MAX_CREDENTIALS = 50_000;

function sizeOf(record: StoredRecord): number {
  switch (record.kind) {
    case 'turn':
      return 900 + 8 * record.head.system.length + 110 * (record.entries.length + (record.directEntries?.length ?? 0));
    case 'line':
      return 300 + record.outline.byteLength;
    case 'tools':
      return record.tools.reduce((sum, { name, spelling }) => sum + 150 + name.length + 8 * spelling.length, 50);
    case 'text':
      return 300 + record.bytes.length;
    case 'order':
      return 100 + 8 * record.tools.length;
    default:
      return 120;
  }
}

class Shelf<Value> {
  readonly #slots: LRUCache<Hash, Slot<Value>>;
  readonly #clock: Clock;
  #scope = NO_SCOPE;
  #salt = hashText(NO_SCOPE);

  constructor(maxBytes: number, clock: Clock, size: (value: Value) => number) {
    this.#slots = new LRUCache({
      maxSize: Math.ceil(maxBytes),
      sizeCalculation: ({ value }) => SLOT_BYTES + size(value),
    });
    this.#clock = clock;
  }

  get bytes(): number {
    return this.#slots.calculatedSize;
  }

  get(scope: string, key: Hash): Slot<Value> | undefined {
    const slot = this.#slots.get(this.#place(scope, key));
    return slot?.scope === scope && slot.expires > this.#clock.now() ? slot : undefined;
  }

  set(scope: string, key: Hash, value: Value, ttlMs: number): void {
    this.#slots.set(this.#place(scope, key), { scope, value, expires: this.#clock.now() + ttlMs });
  }

  delete(scope: string, key: Hash): void {
    this.#slots.delete(this.#place(scope, key));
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

const SWEEP_MS = 60_000;
const isFleeting = ({ kind }: StoredRecord): boolean => kind === 'prefix' || kind === 'lease' || kind === 'order';

/** The default store. Short-lived records have their own share, so that one-off prompts evict no conversation. */
export class MemoryStore implements Store {
  readonly errors = 0;
  readonly degraded = false;
  readonly #clock: Clock;
  readonly #lasting: Shelf<StoredRecord>;
  readonly #fleeting: Shelf<StoredRecord>;
  readonly #tallies: Shelf<Counters>;
  readonly #scopes = new LRUCache<string, string>({ max: MAX_CREDENTIALS });
  readonly #signals = new Signals();
  #sweptAt = 0;

  constructor(maxBytes: number, clock: Clock) {
    this.#clock = clock;
    this.#lasting = new Shelf(0.8 * maxBytes, clock, sizeOf);
    this.#fleeting = new Shelf(0.15 * maxBytes, clock, sizeOf);
    this.#tallies = new Shelf(0.05 * maxBytes, clock, () => 1000);
  }

  get bytes(): number {
    return this.#lasting.bytes + this.#fleeting.bytes + this.#tallies.bytes;
  }

  async recall({ credential, keys, claims, tallies, trace }: Query): Promise<Recalled> {
    const scope = this.#scopes.get(credential) ?? credential;
    const records = new Map<Hash, StoredRecord>();
    const read = (key: Hash): void => {
      const record = (this.#lasting.get(scope, key) ?? this.#fleeting.get(scope, key))?.value;
      if (!record || records.has(key)) return;
      records.set(key, record);
      linksOf(record).forEach(read);
    };
    keys.forEach(read);
    for (const claim of claims) {
      read(claim.key);
      if (isClaimable(records.get(claim.key))) this.#put(scope, claim);
    }
    const traced = trace === undefined ? undefined : this.#lasting.get(NO_SCOPE, trace)?.value;
    return {
      scope,
      records,
      tallies: tallies.map((key) => this.#tallies.get(scope, key)?.value ?? {}),
      trace: traced?.kind === 'trace' ? traced : undefined,
    };
  }

  commit(
    scope: string,
    { credential, drops = [], puts = [], touches = [], tallies = [], trace, signal }: Changes,
  ): void {
    const now = this.#clock.now();
    if (credential) this.#scopes.set(credential, scope);
    for (const key of drops) {
      this.#lasting.delete(scope, key);
      this.#fleeting.delete(scope, key);
    }
    for (const put of puts) this.#put(scope, put);
    for (const key of touches) {
      const slot = this.#lasting.get(scope, key);
      if (slot) slot.expires = now + RETENTION_MS;
    }
    for (const { key, increments } of tallies) {
      const slot = this.#tallies.get(scope, key);
      const counters = addCounters(slot?.value ?? {}, increments);
      if (slot) slot.expires = now + RETENTION_MS;
      else this.#tallies.set(scope, key, counters, RETENTION_MS);
    }
    if (trace) this.#put(NO_SCOPE, trace);
    if (signal) this.#signals.send(signal.owner, signal.signal);
    if (now - this.#sweptAt < SWEEP_MS) return;
    this.#sweptAt = now;
    for (const shelf of [this.#lasting, this.#fleeting, this.#tallies]) shelf.sweep();
  }

  onSignal(owner: Hash, listener: (signal: Signal) => void): Cancel {
    return this.#signals.listen(owner, listener);
  }

  async close(): Promise<void> {}

  #put(scope: string, { key, record, ttlMs }: Put): void {
    (isFleeting(record) ? this.#fleeting : this.#lasting).set(scope, key, record, ttlMs);
  }
}
