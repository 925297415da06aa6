import { TTL_MS, type Ttl } from '../../api/cache.ts';
import type { Rates } from '../../api/pricing.ts';
import { type Counters, distinctLevels, reusedKey, TOTALS, total } from './counters.ts';
import { BUCKETS, FIRST_LONG_BUCKET, GAP_ENDS_MS, pingIntervalMs, writeRate } from './gaps.ts';
import type { Rhythm } from './observe.ts';
import { hazardsFor, stillSilent } from './survival.ts';

/** A cached prefix that nothing has used since the conversation's latest request. */
export interface IdlePrefix {
  rhythm: Rhythm;
  /** The TTL of its last marker. */
  ttl: Ttl;
  rates: Rates;
  /** Tokens after the last marker, which each ping pays for in full. */
  uncachedTokens?: number;
  /** Leading tokens that stay warm without pings: under a 1h marker, or in use by other conversations. */
  safeTokens?: number;
}

export interface PingQuestion extends IdlePrefix {
  /** Most specific first. */
  levels: readonly Counters[];
  now: number;
  /** Pings already sent in this pause. */
  pingsSent: number;
  /** A subagent of this conversation is still at work. */
  subagentActive?: boolean;
}

/** In units of one plain input token. */
export interface KeepAliveOutcome {
  pings: number;
  spent: number;
  saved: number;
}

const PRIOR_REUSE = 0.9;
/** How many pauses weigh as much as the share inherited from the wider level. */
const REUSE_WEIGHT = 4;
const HORIZON_MS = Math.max(...GAP_ENDS_MS);

const pingPrice = ({ rhythm, rates, uncachedTokens = 0 }: IdlePrefix): number =>
  rhythm.cachedTokens * rates.read + uncachedTokens;

const rewritePrice = ({ ttl, rates, safeTokens = 0 }: IdlePrefix, reusableTokens: number): number =>
  Math.max(0, reusableTokens - safeTokens) * (writeRate(ttl, rates) - rates.read);

/** A first request is taken for a one-off until its own workload has shown that nearly all of them are continued. */
const mayBeOneOff = (workload: Counters): boolean =>
  total(workload, TOTALS.continued) < 0.8 * (total(workload, TOTALS.conversations) + 1);

/** The share of its prefix that a conversation will reuse after a pause. */
function expectedReuse(levels: readonly Counters[], rhythm: Rhythm): number {
  let share = PRIOR_REUSE;
  for (const level of distinctLevels(levels)) {
    let reused = 0;
    for (let bucket = FIRST_LONG_BUCKET; bucket <= BUCKETS; bucket++) reused += total(level, reusedKey(bucket));
    const pauses = total(level, TOTALS.pauses);
    const seen = Math.min(1, reused / Math.max(1, total(level, TOTALS.paused)));
    share += ((seen - share) * pauses) / (pauses + REUSE_WEIGHT);
  }
  // One break may be a compaction. After two running, the next request will break the prefix too.
  return Math.min(share, Math.max(...rhythm.reuse));
}

/**
 * How many more pings to send if the silence lasts: the number with the highest expected saving, net of their price.
 * Whatever was learned, the pings of one pause cost less than the rewrite that they put off.
 */
export function planPings(question: PingQuestion): number {
  const { levels, rhythm, ttl, now, pingsSent, subagentActive } = question;
  const { situation, pauses } = rhythm;
  const isOpening = rhythm.turns === 1;
  if (rhythm.ended || (isOpening && !subagentActive && mayBeOneOff(levels[0] ?? {}))) return 0;

  const price = pingPrice(question);
  const saving = rewritePrice(question, rhythm.cachedTokens * expectedReuse(levels, rhythm));
  const affordable = saving > 0 ? Math.ceil(saving / price) - 1 - pingsSent : 0;
  if (affordable <= 0) return 0;
  const interval = pingIntervalMs(ttl);
  // While the reply streams or a subagent works, the conversation is busy rather than silent.
  if (!situation || subagentActive) return Math.min(affordable, Math.ceil(HORIZON_MS / interval));

  // The first requests of wider levels include every side request, and say nothing about this workload's.
  const hazards = hazardsFor(isOpening ? levels.slice(0, 1) : levels, situation, pauses, now);
  let best = { pings: 0, gain: 0 };
  let gain = 0;
  for (let pings = 1; pings <= affordable; pings++) {
    const sentAt = (pingsSent + pings) * interval;
    if (sentAt > HORIZON_MS) break;
    const expiry = sentAt - interval + TTL_MS[ttl];
    const rescued = stillSilent(hazards, expiry) - stillSilent(hazards, expiry + interval);
    gain += rescued * saving - stillSilent(hazards, sentAt) * price;
    if (gain > best.gain) best = { pings, gain };
  }
  return best.pings;
}

/** Whether to send the ping that is due now. Ask again before each one: the evidence moves. */
export const shouldPing = (question: PingQuestion): boolean => planPings(question) > 0;

/** What up to `planned` pings spend and save over one pause. Without `resumed`, the conversation never came back. */
export function keepAliveOutcome(
  prefix: IdlePrefix,
  planned: number,
  resumed?: { gapMs: number; reusableTokens: number },
): KeepAliveOutcome {
  const interval = pingIntervalMs(prefix.ttl);
  const gapMs = resumed?.gapMs ?? Infinity;
  const pings = Math.min(planned, Math.max(0, Math.floor(gapMs / interval)));
  const rescued = resumed && gapMs > TTL_MS[prefix.ttl] && gapMs <= TTL_MS[prefix.ttl] + pings * interval;
  return { pings, spent: pings * pingPrice(prefix), saved: rescued ? rewritePrice(prefix, resumed.reusableTokens) : 0 };
}
