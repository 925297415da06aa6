import { randomInt } from 'node:crypto';
import type { Clock } from '../../clock.ts';
import type { StoredRecord } from '../../conversation/records.ts';
import type { Hash } from '../../prompt/hash.ts';
import { type MemoryStore, NO_SCOPE } from '../memory.ts';
import type { Origin, Slot } from '../shelf.ts';
import { isClaimable, keysOf, type Query, RETENTION_MS, type Recalled } from '../store.ts';
import { type Codec, decodeTally, expiryOf, originOf } from './codec.ts';
import type { Answer } from './script.ts';

const isOlder = (slot: Slot<StoredRecord>, { stamp }: Origin): boolean => (slot.origin?.stamp ?? 0) < stamp;

/** Reads Redis's answers, and keeps local state in step with them so that it can stand in at any moment. */
export class Mirror {
  readonly #local: MemoryStore;
  readonly #codec: Codec;
  readonly #clock: Clock;
  #stamp = 0;
  #nonce = randomInt(2 ** 32);

  constructor(local: MemoryStore, codec: Codec, clock: Clock) {
    this.#local = local;
    this.#codec = codec;
    this.#clock = clock;
  }

  /** For a write made now. It outranks all that this replica has read, even from one whose clock is ahead. */
  newOrigin(): Origin {
    this.#stamp = Math.max(this.#stamp, Date.now());
    this.#nonce = (this.#nonce + 1) >>> 0;
    return { stamp: this.#stamp, nonce: this.#nonce };
  }

  /** `asked` is the query's origin: what has been committed here since then is newer than the answer. */
  absorb(query: Query, asked: Origin, [scopeBytes, found, packedTallies, traceValue]: Answer): Recalled {
    const local = this.#local;
    const scope = scopeBytes.toString();
    if (scope !== query.credential) local.scopes.set(query.credential, scope);

    const records = new Map<Hash, StoredRecord>();
    for (let at = 0; at < found.length; at += 2) {
      const key = Number(found[at]!.toString('latin1'));
      const record = this.#read(scope, key, found[at + 1]!, asked);
      if (record) records.set(key, record);
    }
    for (const key of keysOf(query)) {
      // Another replica has dropped it.
      const slot = records.has(key) ? undefined : local.slotAt(scope, key);
      if (slot && isOlder(slot, asked)) local.drop(scope, key);
    }
    for (const claim of query.claims) if (isClaimable(records.get(claim.key))) local.put(scope, claim, asked);

    const expires = this.#clock.now() + RETENTION_MS;
    const tallies = query.tallies.map((key, at) => {
      const value = decodeTally(packedTallies[at]!);
      local.tallies.set({ scope, key, value, expires });
      return value;
    });
    const trace = traceValue.length > 0 ? this.#read(NO_SCOPE, query.trace!, traceValue, asked) : undefined;
    return { scope, records, tallies, trace: trace?.kind === 'trace' ? trace : undefined };
  }

  #read(scope: string, key: Hash, value: Buffer, asked: Origin): StoredRecord | undefined {
    const origin = originOf(value);
    const slot = this.#local.slotAt(scope, key);
    if (slot?.origin?.nonce === origin.nonce && slot.origin.stamp === origin.stamp) {
      slot.expires = Math.max(slot.expires, expiryOf(value));
      return slot.value;
    }
    const record = this.#codec.decode(scope, key, value);
    if (!record) return undefined;
    if (origin.stamp > this.#stamp) this.#stamp = origin.stamp;
    // Without Redis no signal would come from another replica, so its leases are not worth keeping.
    if (record.kind !== 'lease' && (!slot || isOlder(slot, asked) || isOlder(slot, origin))) {
      this.#local.put(scope, { key, record, ttlMs: expiryOf(value) - this.#clock.now() }, origin);
    }
    return record;
  }
}
