import { LOOKBACK, TTL_MS } from '../api/cache.ts';
import type { Block } from '../prompt/block.ts';
import type { Prefixes } from './prefixes.ts';
import type { Entry } from './records.ts';
import type { Mark } from './request.ts';

/** A request as the cache meets it. */
export interface Offer {
  blocks: readonly Block[];
  marks: readonly Mark[];
  variants: readonly number[];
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

const deepestRead = ({ blocks, marks }: Offer, warm: readonly Entry[]): Entry | undefined =>
  warm.findLast(
    (entry) => isUsable(entry, marks) && marks.some((mark) => reaches(blocks, mark.position, entry.position)),
  );

/** Entries mostly come in order, and sorting so few would cost more than all else that is done with them. */
function insertInOrder(entries: Entry[], entry: Entry): void {
  let at = entries.length;
  for (; at > 0 && entries[at - 1]!.position > entry.position; at--) entries[at] = entries[at - 1]!;
  entries[at] = entry;
}

/** The entries that should still be in the cache and whose keys this request has. */
export class Ledger {
  readonly #entries: Entry[] = [];
  readonly #prefixes: Prefixes;
  readonly #now: number;

  constructor(prefixes: Prefixes, known: readonly (Entry | undefined)[], now: number) {
    this.#prefixes = prefixes;
    this.#now = now;
    for (const entry of known) this.add(entry);
  }

  add(entry: Entry | undefined): void {
    if (!entry || entry.expires <= this.#now || entry.key !== this.#prefixes.key(entry.position)) return;
    const twin = this.#entries.findIndex(({ key, variant }) => key === entry.key && variant === entry.variant);
    if (twin < 0) insertInOrder(this.#entries, entry);
    else if (entry.expires > this.#entries[twin]!.expires) this.#entries[twin] = entry;
  }

  warm(variants: readonly number[]): Entry[] {
    return this.#entries.filter(({ position, variant }) => variants[position] === variant);
  }

  forecast(offer: Offer): Forecast {
    const { blocks, marks, variants } = offer;
    const warm = this.warm(variants);
    return { blocks, marks, variants, warm, hit: deepestRead(offer, warm) };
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
  const all: Entry[] = [];
  for (const entry of warm) {
    const { position, key, variant, ttl } = entry;
    const isGone = !met && hit !== undefined && position <= hit.position && entry.tokens > read;
    if (isGone) continue;
    const reader = entry === hit ? last : marks.find((mark) => mark.position === position);
    // Whether a 5m marker renews a 1h entry for an hour is not documented.
    const expires = reader ? Math.max(entry.expires, startedAt + Math.min(TTL_MS[ttl], TTL_MS[reader.ttl])) : 0;
    const tokens = met && entry === hit ? read : entry.tokens;
    all.push(reader ? { position, key, variant, tokens, ttl, expires } : entry);
  }
  for (const { position, ttl } of cached > 0 ? marks : []) {
    const tokens = position === last?.position ? cached : billed.tokensAt(position);
    const earlier = all.findIndex((entry) => entry.position === position);
    if ((tokens < minTokens && tokens < cached) || (tokens <= read && earlier >= 0)) continue;
    const key = prefixes.key(position);
    const entry = { position, key, variant: variants[position]!, tokens, ttl, expires: startedAt + TTL_MS[ttl] };
    if (earlier < 0) insertInOrder(all, entry);
    else all[earlier] = entry;
  }
  const longLived = all.findLast(({ ttl }) => ttl === '1h');
  return all.filter(
    (entry, index) =>
      index >= all.length - KEPT_ENTRIES ||
      entry === longLived ||
      marks.some(({ position }) => position === entry.position),
  );
}
