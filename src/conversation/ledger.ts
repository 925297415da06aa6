import { LOOKBACK, TTL_MS } from '../api/cache.ts';
import type { Block } from '../prompt/block.ts';
import type { Prefixes } from './prefixes.ts';
import type { Entry } from './records.ts';
import type { Mark } from './request.ts';

/** A request as the cache meets it. */
export interface Offer {
  blocks: readonly Block[];
  marks: readonly Mark[];
  variants: Int32Array;
}

export interface Forecast extends Offer {
  /** The entries that lie on this request, in order. */
  warm: Entry[];
  /** The one that its markers will read. */
  hit: Entry | undefined;
}

const KEPT_ENTRIES = 3;

export const continuesRun = (blocks: readonly Block[], position: number): boolean => {
  const type = blocks[position]?.type;
  return (type === 'tool_use' || type === 'tool_result') && blocks[position - 1]?.type === type;
};

/** Whether a marker's lookback finds a position. The API counts a run of tool calls, or of results, as one. */
export function reaches(blocks: readonly Block[], marker: number, position: number): boolean {
  let distance = 0;
  for (let at = position + 1; at <= marker && distance < LOOKBACK; at++) {
    if (!continuesRun(blocks, at) && blocks[at]?.type !== 'directive') distance++;
  }
  return marker >= position && distance < LOOKBACK;
}

/** The API disregards a 5m entry when a 1h marker follows it. */
export const isUsable = ({ position, ttl }: Pick<Entry, 'position' | 'ttl'>, marks: readonly Mark[]): boolean =>
  ttl === '1h' || !marks.some((mark) => mark.position > position && mark.ttl === '1h');

export const deepestRead = ({ blocks, marks }: Offer, warm: readonly Entry[]): Entry | undefined =>
  warm.findLast(
    (entry) => isUsable(entry, marks) && marks.some((mark) => reaches(blocks, mark.position, entry.position)),
  );

/** The entries that should still be in the cache and whose keys this request has. */
export class Ledger {
  readonly #entries: Entry[] = [];

  constructor(prefixes: Prefixes, known: readonly (Entry | undefined)[], now: number) {
    for (const entry of known) {
      if (!entry || entry.expires <= now || entry.key !== prefixes.key(entry.position)) continue;
      const twin = this.#entries.findIndex(({ key, variant }) => key === entry.key && variant === entry.variant);
      if (twin < 0) this.#entries.push(entry);
      else if (entry.expires > this.#entries[twin]!.expires) this.#entries[twin] = entry;
    }
    this.#entries.sort((a, b) => a.position - b.position);
  }

  warm(variants: Int32Array): Entry[] {
    return this.#entries.filter(({ position, variant }) => variants[position] === variant);
  }

  forecast(offer: Offer): Forecast {
    const warm = this.warm(offer.variants);
    return { ...offer, warm, hit: deepestRead(offer, warm) };
  }
}

export interface Billed {
  startedAt: number;
  read: number;
  /** Read and written together. */
  cached: number;
  /** The forecast hit came true. */
  met: boolean;
  minTokens: number;
  tokensAt: (position: number) => number;
}

/** The entries on a request's prefix once it has been billed, in order. */
export function entriesAfter(prefixes: Prefixes, { marks, variants, warm, hit }: Forecast, billed: Billed): Entry[] {
  const { startedAt, read, cached, met, minTokens } = billed;
  const last = marks.at(-1);
  const entries = new Map<number, Entry>();
  for (const entry of warm) {
    const isGone = !met && hit !== undefined && entry.position <= hit.position && entry.tokens > read;
    if (isGone) continue;
    const reader = entry === hit ? last : marks.find(({ position }) => position === entry.position);
    // Whether a 5m marker renews a 1h entry for an hour is not documented.
    const expires = reader ? startedAt + Math.min(TTL_MS[entry.ttl], TTL_MS[reader.ttl]) : 0;
    const tokens = met && entry === hit ? read : entry.tokens;
    entries.set(entry.position, reader ? { ...entry, tokens, expires: Math.max(expires, entry.expires) } : entry);
  }
  for (const { position, ttl } of cached > 0 ? marks : []) {
    const tokens = position === last?.position ? cached : billed.tokensAt(position);
    if ((tokens < minTokens && tokens < cached) || (tokens <= read && entries.has(position))) continue;
    const key = prefixes.key(position);
    entries.set(position, {
      position,
      key,
      variant: variants[position]!,
      tokens,
      ttl,
      expires: startedAt + TTL_MS[ttl],
    });
  }
  const all = [...entries.values()].sort((a, b) => a.position - b.position);
  const longLived = all.findLast(({ ttl }) => ttl === '1h');
  return all.filter(
    (entry, index) =>
      index >= all.length - KEPT_ENTRIES ||
      entry === longLived ||
      marks.some(({ position }) => position === entry.position),
  );
}
