import type { Ttl } from '../../api/cache.ts';
import type { Rates } from '../../api/pricing.ts';
import { type Counters, distinctLevels, evidenceIn, reusedKey, TOTALS, total } from './counters.ts';
import { BUCKETS, FIRST_LONG_BUCKET, GAP_ENDS_MS, pingsToBridge, writeRate } from './gaps.ts';

export interface TtlQuestion {
  /** Most specific first. */
  levels: readonly Counters[];
  rates: Rates;
  /** Whether this conversation can be pinged: keep-alive is on, and its credential and request allow it. */
  keepAlive: boolean;
  /** What the client asked for, which stands until there is evidence against it. */
  clientTtl: Ttl;
  /** A subagent does not pause like the people in its scope, so only its own workload counts. */
  isSubagent?: boolean;
}

/** How many conversations and pauses weigh as much as the estimate inherited from the wider level. */
const INHERITED_WEIGHT = 4;
/** The advantage, per token written, that the client's own choice is presumed to have. */
const PRESUMED_ADVANTAGE = 0.25;

/** What a level's traffic would have paid beyond its reads, under a TTL and at most `limit` pings a pause. */
function bill(level: Counters, ttl: Ttl, limit: number, rates: Rates): number {
  const write = writeRate(ttl, rates);
  const meanPaused = total(level, TOTALS.paused) / Math.max(1, total(level, TOTALS.pauses));
  const silentEnds = Math.max(0, total(level, TOTALS.conversations) - total(level, TOTALS.signalled));
  let sum = total(level, TOTALS.written) * (write - rates.read) + silentEnds * meanPaused * limit * rates.read;
  for (let bucket = FIRST_LONG_BUCKET; bucket <= BUCKETS; bucket++) {
    const needed = pingsToBridge(GAP_ENDS_MS[bucket] ?? Infinity, ttl);
    const rate = needed <= limit ? needed * rates.read : limit * rates.read + write - rates.read;
    sum += total(level, reusedKey(bucket)) * rate;
  }
  return sum;
}

function lowestBill(level: Counters, ttl: Ttl, { rates, keepAlive }: TtlQuestion): number {
  const limits = keepAlive ? GAP_ENDS_MS.map((end) => pingsToBridge(end, ttl)) : [0];
  return Math.min(...limits.map((limit) => bill(level, ttl, limit, rates)));
}

/** The TTL for a conversation that starts or has gone cold: the one under which traffic like it would have paid less. */
export function chooseTtl(question: TtlQuestion): Ttl {
  const { levels, clientTtl, isSubagent } = question;
  let advantageOf1h = clientTtl === '1h' ? PRESUMED_ADVANTAGE : -PRESUMED_ADVANTAGE;
  for (const level of distinctLevels(isSubagent ? levels.slice(0, 1) : levels)) {
    const saved = lowestBill(level, '5m', question) - lowestBill(level, '1h', question);
    const seen = saved / Math.max(1, total(level, TOTALS.written));
    const evidence = evidenceIn(level);
    advantageOf1h += ((seen - advantageOf1h) * evidence) / (evidence + INHERITED_WEIGHT);
  }
  return advantageOf1h > 0 ? '1h' : '5m';
}
