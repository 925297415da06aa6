import { LRUCache } from 'lru-cache';
import type { Cancel, Clock } from '../clock.ts';
import { linksOf, type StoredRecord } from '../conversation/records.ts';
import type { Hash } from '../prompt/hash.ts';
import { addCounters, type Counters } from '../warmth/policy/index.ts';
import { type Origin, Shelf, type Slot } from './shelf.ts';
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

/** Where traces are kept. */
export const NO_SCOPE = '';
const MAX_CREDENTIALS = 50_000;

function sizeOf(record: StoredRecord): number {
  switch (record.kind) {
    case 'turn':
      return 900 + 8 * record.head.system.length + 110 * (record.entries.length + (record.directEntries?.length ?? 0));
    case 'line':
      return 300 + record.outline.byteLength + (record.repaired?.byteLength ?? 0);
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

const SWEEP_MS = 60_000;
const isFleeting = ({ kind }: StoredRecord): boolean => kind === 'prefix' || kind === 'lease' || kind === 'order';

/** The default store. Short-lived records have their own share, so that one-off prompts evict no conversation. */
export class MemoryStore implements Store {
  readonly errors = 0;
  readonly degraded = false;
  forgotten = 0;
  readonly tallies: Shelf<Counters>;
  /** By credential. */
  readonly scopes: LRUCache<string, string> = new LRUCache({ max: MAX_CREDENTIALS });
  readonly signals: Signals = new Signals();
  readonly #clock: Clock;
  readonly #lasting: Shelf<StoredRecord>;
  readonly #fleeting: Shelf<StoredRecord>;
  #sweptAt = 0;

  constructor(maxBytes: number, clock: Clock) {
    this.#clock = clock;
    this.#lasting = new Shelf(0.8 * maxBytes, clock, sizeOf, (slot) => this.#noteEviction(slot));
    this.#fleeting = new Shelf(0.15 * maxBytes, clock, sizeOf);
    this.tallies = new Shelf(0.05 * maxBytes, clock, () => 1000);
  }

  get bytes(): number {
    return this.#lasting.bytes + this.#fleeting.bytes + this.tallies.bytes;
  }

  async recall(query: Query, origin?: Origin): Promise<Recalled> {
    const { credential, keys, fleetingKeys = [], claims, tallies, trace } = query;
    const scope = this.scopeOf(credential);
    const now = this.#clock.now();
    const records = new Map<Hash, StoredRecord>();
    const read = (shelf: Shelf<StoredRecord>, key: Hash): void => {
      const record = shelf.get(scope, key, now)?.value;
      if (!record || records.has(key)) return;
      records.set(key, record);
      for (const link of linksOf(record)) if (!records.has(link)) read(this.#lasting, link);
    };
    for (const key of keys) read(this.#lasting, key);
    for (const key of fleetingKeys) read(this.#fleeting, key);
    for (const { key } of claims) {
      read(this.#lasting, key);
      read(this.#fleeting, key);
    }
    for (const claim of claims) if (isClaimable(records.get(claim.key))) this.put(scope, claim, origin);
    const traced = trace === undefined ? undefined : this.#lasting.get(NO_SCOPE, trace)?.value;
    return {
      scope,
      records,
      tallies: tallies.map((key) => this.tallies.get(scope, key, now)?.value ?? {}),
      trace: traced?.kind === 'trace' ? traced : undefined,
    };
  }

  commit(scope: string, changes: Changes, origin?: Origin): void {
    const { credential, drops = [], puts = [], touches = [], tallies = [], trace, signal } = changes;
    const now = this.#clock.now();
    const expires = now + RETENTION_MS;
    if (credential) this.scopes.set(credential, scope);
    for (const key of drops) this.drop(scope, key);
    for (const put of puts) this.put(scope, put, origin);
    for (const key of touches) {
      const slot = this.slotAt(scope, key);
      if (slot) slot.expires = expires;
    }
    for (const { key, increments } of tallies) {
      const slot = this.tallies.get(scope, key, now);
      const value = addCounters(slot?.value ?? {}, increments);
      if (slot) slot.expires = expires;
      else this.tallies.set({ scope, key, value, expires });
    }
    if (trace) this.put(NO_SCOPE, trace, origin);
    if (signal) this.signals.send(signal.owner, signal.signal);
    if (now - this.#sweptAt < SWEEP_MS) return;
    this.#sweptAt = now;
    for (const shelf of [this.#lasting, this.#fleeting, this.tallies]) shelf.sweep();
  }

  async flush(): Promise<void> {}

  onSignal(owner: Hash, listener: (signal: Signal) => void): Cancel {
    return this.signals.listen(owner, listener);
  }

  async close(): Promise<void> {}

  scopeOf(credential: string): string {
    return this.scopes.get(credential) ?? credential;
  }

  slotAt(scope: string, key: Hash): Slot<StoredRecord> | undefined {
    return this.#lasting.get(scope, key) ?? this.#fleeting.get(scope, key);
  }

  slots(): Slot<StoredRecord>[] {
    return this.#lasting.list().concat(this.#fleeting.list());
  }

  put(scope: string, { key, record, ttlMs }: Put, origin?: Origin): void {
    const shelf = isFleeting(record) ? this.#fleeting : this.#lasting;
    shelf.set({ scope, key, value: record, expires: this.#clock.now() + ttlMs, origin });
  }

  drop(scope: string, key: Hash): void {
    this.#lasting.delete(scope, key);
    this.#fleeting.delete(scope, key);
  }

  /** A conversation goes with its line or its latest turn, whichever is first. One of a single turn may be a one-off. */
  #noteEviction({ scope, value }: Slot<StoredRecord>): void {
    const turn = value.kind === 'line' ? this.#lasting.peek(scope, value.latest) : value;
    if (turn?.kind !== 'turn' || turn.number === 1) return;
    const line = value.kind === 'line' ? value : this.#lasting.peek(scope, turn.conversation);
    const isWarm = turn.entries.some(({ expires }) => expires > this.#clock.now());
    if (isWarm && line?.kind === 'line' && line.latest === turn.key) this.forgotten++;
  }
}
