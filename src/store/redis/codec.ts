import { Packr } from 'msgpackr';
import type { Logger } from 'pino';
import { isRecord } from '../../api/json.ts';
import { linksOf, type StoredRecord } from '../../conversation/records.ts';
import type { Hash } from '../../prompt/hash.ts';
import type { Counters } from '../../warmth/policy/index.ts';
import type { Origin } from '../shelf.ts';
import { isClaimable } from '../store.ts';
import { AT, CLAIMABLE, PREFIX, SEALED, VERSION_BYTES } from './format.ts';
import { Seal } from './seal.ts';

/** A larger record would hold up Redis for every replica. */
export const MAX_RECORD_BYTES: number = 8 * 2 ** 20;

// Buffers are copied, or each would keep a whole read from the socket alive.
const packr = new Packr({
  useRecords: false,
  moreTypes: true,
  variableMapSize: true,
  copyBuffers: true,
  int64AsType: 'number',
});

function unpack(bytes: Buffer): Record<string, unknown> | undefined {
  try {
    const value: unknown = packr.unpack(bytes);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export const expiryOf = (value: Buffer): number => value.readDoubleBE(AT.expires);
export const originOf = (value: Buffer): Origin => ({
  stamp: value.readDoubleBE(AT.stamp),
  nonce: value.readUInt32BE(AT.nonce),
});

export const decodeTally = (packed: Buffer): Counters => (packed.length > 0 && (unpack(packed) as Counters)) || {};

/** Turns any record into the value that Redis keeps, and back. It knows no kind but `text`, which it encrypts. */
export class Codec {
  readonly #seal: Seal | undefined;
  readonly #logger: Logger;
  readonly #warnings = new Set<string>();

  constructor(secret: string | undefined, logger: Logger) {
    this.#seal = secret ? new Seal(secret) : undefined;
    this.#logger = logger;
  }

  /** Undefined for a record that must not go to Redis. */
  encode(scope: string, key: Hash, record: StoredRecord, expires: number, origin: Origin): Buffer | undefined {
    const isText = record.kind === 'text';
    const packed = packr.pack(record);
    if (packed.length > MAX_RECORD_BYTES) return this.#warn(`a ${record.kind} record over 8 MB is not shared`);
    const body = isText ? this.#seal?.close(packed, `${PREFIX}${scope}:${key}`) : packed;
    if (!body) return this.#warn('prompt text is not shared through Redis without --redis-key');

    const links = linksOf(record).join();
    const value = Buffer.allocUnsafe(AT.links + links.length + body.length);
    value.set(VERSION_BYTES);
    value[AT.flags] = isText ? SEALED : isClaimable(record) ? CLAIMABLE : 0;
    value.writeDoubleBE(origin.stamp, AT.stamp);
    value.writeDoubleBE(expires, AT.expires);
    value.writeUInt32BE(links.length, AT.linksLength);
    value.writeUInt32BE(origin.nonce, AT.nonce);
    value.write(links, AT.links, 'latin1');
    value.set(body, AT.links + links.length);
    return value;
  }

  /** The script has checked the header's length and version. */
  decode(scope: string, key: Hash, value: Buffer): StoredRecord | undefined {
    const isSealed = value[AT.flags] === SEALED;
    const body = value.subarray(AT.links + value.readUInt32BE(AT.linksLength));
    const packed = isSealed ? this.#seal?.open(body, `${PREFIX}${scope}:${key}`) : body;
    if (!packed) return this.#warn('prompt text in Redis cannot be decrypted: give every replica the same --redis-key');
    const record = unpack(packed);
    // Text goes into prompts, so only a holder of the key may supply it.
    if (typeof record?.kind === 'string' && (record.kind === 'text') === isSealed)
      return record as unknown as StoredRecord;
    return this.#warn('a record in Redis cannot be decoded and is ignored');
  }

  #warn(message: string): undefined {
    if (!this.#warnings.has(message)) this.#logger.warn(message);
    this.#warnings.add(message);
  }
}
