import { BUCKETS } from './gaps.ts';

/**
 * What one level has learned: sparse integers that merge by addition.
 *
 *     SITUATION:BUCKET   pauses that resumed after a gap in that bucket; past the last bucket, that never did
 *     SITUATION!BUCKET   pauses that an end signal cut short in that bucket
 *     SITUATION@EPOCH    pauses that began in that epoch and are still open
 *     a bare name        a total, see TOTALS and reusedKey
 */
export type Counters = Record<string, number>;

/** Stored counters and rhythms mean something else under another version: put it in the store's keys. */
export const POLICY_VERSION = 1;

export const TOTALS = {
  conversations: 'conversations',
  /** Conversations that got a second request. */
  continued: 'continued',
  /** Conversations whose end was signalled. */
  signalled: 'signalled',
  /** Tokens that even a cache that never expires would have written. */
  written: 'written',
  /** Resumed pauses of over five minutes, and the tokens that were cached when they began. */
  pauses: 'pauses',
  paused: 'paused',
} as const;

const EPOCH_MS = 300_000;
/** An older open pause is filed as ended. Should it resume after all, its negative count is filed the same way. */
const OPEN_FOR_MS = 3_600_000;
/** Conversations and long pauses that a level holds before its evidence fades. */
const MEMORY = 4000;

export const resumedKey = (situation: string, bucket: number): string => `${situation}:${bucket}`;
export const signalledKey = (situation: string, bucket: number): string => `${situation}!${bucket}`;
export const openKey = (situation: string, startedAt: number): string =>
  `${situation}@${Math.floor(startedAt / EPOCH_MS)}`;
/** Tokens that requests could reuse after a gap in that bucket. */
export const reusedKey = (bucket: number): string => `reused${bucket}`;

export interface PauseCount {
  situation: string;
  state: 'resumed' | 'signalled' | 'open';
  /** A bucket or, for open pauses, an epoch. */
  index: number;
}

export function parsePauseKey(key: string): PauseCount | undefined {
  const at = key.search(/[:!@]/);
  if (at < 0) return undefined;
  const state = key[at] === ':' ? 'resumed' : key[at] === '!' ? 'signalled' : 'open';
  return { situation: key.slice(0, at), state, index: Number(key.slice(at + 1)) };
}

/** The mean age of the pauses that began in an epoch. */
export const epochAgeMs = (epoch: number, now: number): number =>
  now - (epoch * EPOCH_MS + Math.min(now, (epoch + 1) * EPOCH_MS)) / 2;

export const total = (counters: Counters, key: string): number => Math.max(0, counters[key] ?? 0);

/** The independent observations behind a level. Quick turns are many and say little, so they do not count. */
export const evidenceIn = (counters: Counters): number =>
  total(counters, TOTALS.conversations) + total(counters, TOTALS.pauses);

/** Adds in place, dropping counters that reach zero, as any store of counters must. */
export function addCounters(counters: Counters, increments: Counters): Counters {
  for (const key in increments) {
    const sum = (counters[key] ?? 0) + (increments[key] ?? 0);
    if (sum === 0) delete counters[key];
    else counters[key] = sum;
  }
  return counters;
}

/**
 * Increments for this one level that keep it small and recent: old open pauses are filed as ended, and a full level
 * loses a quarter of its evidence. If two replicas both apply them, the next upkeep undoes the double filing.
 */
export function upkeep(counters: Counters, now: number): Counters {
  const increments: Counters = {};
  const fades = evidenceIn(counters) > MEMORY;
  for (const [key, count] of Object.entries(counters)) {
    const pause = parsePauseKey(key);
    if (pause?.state !== 'open') {
      if (fades) addCounters(increments, { [key]: -Math.round(count / 4) });
    } else if (epochAgeMs(pause.index, now) > OPEN_FOR_MS) {
      addCounters(increments, { [key]: -count, [resumedKey(pause.situation, BUCKETS)]: count });
    }
  }
  return increments;
}

/**
 * The levels to learn from, widest first. A level includes the ones before it, so one that holds little more than
 * they do is left out: the same evidence would count twice.
 */
export function distinctLevels(levels: readonly Counters[]): Counters[] {
  const distinct: Counters[] = [];
  for (const level of levels) {
    if (evidenceIn(level) > 1.5 * evidenceIn(distinct[0] ?? {})) distinct.unshift(level);
  }
  return distinct;
}
