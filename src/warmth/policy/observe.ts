import { type Counters, openKey, resumedKey, reusedKey, signalledKey, TOTALS } from './counters.ts';
import { bucketOf, FIRST_LONG_BUCKET } from './gaps.ts';
import { type Reply, type Situation, situationAfter } from './situation.ts';

/** What a conversation remembers of its own pace. Plain JSON. */
export interface Rhythm {
  turns: number;
  /** When the latest request started, and the tokens that it left cached. */
  startedAt: number;
  cachedTokens: number;
  /** The share of the prefix that each of the last two requests could reuse. */
  reuse: [number, number];
  /** The buckets of its latest gaps that outlasted five minutes. */
  pauses: number[];
  /** Absent until the reply is complete. */
  situation?: Situation;
  ended?: true;
}

export interface Observation {
  rhythm: Rhythm;
  /** To be added to every level. */
  increments: Counters;
}

export interface Arrival {
  startedAt: number;
  /** The prefix that this request leaves cached. */
  cachedTokens: number;
  /** The part of it that a cache which never expires would have read. */
  reusableTokens: number;
}

const OWN_PAUSES = 8;

/** A request was accepted. `previous` is the rhythm of the request that it continues, if any. */
export function observeRequest(previous: Rhythm | undefined, arrival: Arrival): Observation {
  const { startedAt, cachedTokens } = arrival;
  const reusable = Math.round(Math.min(arrival.reusableTokens, cachedTokens));
  const increments: Counters = {};
  increments[TOTALS.written] = Math.round(cachedTokens) - reusable;
  if (!previous) {
    increments[TOTALS.conversations] = 1;
    return { rhythm: { turns: 1, startedAt, cachedTokens, reuse: [1, 1], pauses: [] }, increments };
  }

  const bucket = bucketOf(startedAt - previous.startedAt);
  const isLong = bucket >= FIRST_LONG_BUCKET;
  if (previous.turns === 1) increments[TOTALS.continued] = 1;
  if (previous.ended) increments[TOTALS.signalled] = -1;
  if (isLong) {
    increments[TOTALS.pauses] = 1;
    increments[TOTALS.paused] = Math.round(previous.cachedTokens);
    increments[reusedKey(bucket)] = reusable;
  }
  if (previous.situation) {
    increments[openKey(previous.situation, previous.startedAt)] = -1;
    increments[resumedKey(previous.situation, bucket)] = 1;
  }
  const reuse = Math.min(1, reusable / Math.max(1, previous.cachedTokens));
  const pauses = isLong ? [...previous.pauses, bucket].slice(-OWN_PAUSES) : previous.pauses;
  const rhythm: Rhythm = {
    turns: previous.turns + 1,
    startedAt,
    cachedTokens,
    reuse: [previous.reuse[1], reuse],
    pauses,
  };
  return { rhythm, increments };
}

/** The reply is complete, so a pause begins. */
export function observeReply(rhythm: Rhythm, reply: Reply): Observation {
  if (rhythm.situation || rhythm.ended) return { rhythm, increments: {} };
  const situation = situationAfter(reply, rhythm.turns);
  const { turns, startedAt, cachedTokens, reuse, pauses } = rhythm;
  const increments: Counters = {};
  increments[openKey(situation, startedAt)] = 1;
  return { rhythm: { turns, startedAt, cachedTokens, reuse, pauses, situation }, increments };
}

/** An end signal came. Where ends are signalled, silence without one is the more likely to be a pause. */
export function observeEnd(rhythm: Rhythm, now: number): Observation {
  if (rhythm.ended) return { rhythm, increments: {} };
  const { situation, ...rest } = rhythm;
  const increments: Counters = { [TOTALS.signalled]: 1 };
  if (situation) {
    increments[openKey(situation, rhythm.startedAt)] = -1;
    increments[signalledKey(situation, bucketOf(now - rhythm.startedAt))] = 1;
  }
  return { rhythm: { ...rest, ended: true }, increments };
}
