import { TTL_MS, type Ttl } from '../../api/cache.ts';
import type { Rates } from '../../api/pricing.ts';

/** How long before expiry a ping is sent. */
export const PING_MARGIN_MS = 15_000;

/** Upper ends of the gap buckets, from one request's start to the next one's. Most are where a ping runs out. */
export const GAP_ENDS_MS: readonly number[] = [120, 300, 585, 870, 1155, 1440, 2010, 3600, 7185, 14_355].map(
  (seconds) => seconds * 1000,
);
/** The number of buckets, and the index of a gap that is past them all. */
export const BUCKETS: number = GAP_ENDS_MS.length;
/** The first bucket whose gaps outlast a 5m entry. */
export const FIRST_LONG_BUCKET: number = GAP_ENDS_MS.indexOf(TTL_MS['5m']) + 1;

export function bucketOf(gapMs: number): number {
  const bucket = GAP_ENDS_MS.findIndex((end) => gapMs <= end);
  return bucket < 0 ? BUCKETS : bucket;
}

/** How much of a bucket lies within `ms` of silence, from 0 to 1. */
export function shareElapsed(bucket: number, ms: number): number {
  const start = GAP_ENDS_MS[bucket - 1] ?? 0;
  return Math.min(1, Math.max(0, (ms - start) / ((GAP_ENDS_MS[bucket] ?? Infinity) - start)));
}

/** From the start of a request or ping to the next ping. */
export const pingIntervalMs = (ttl: Ttl): number => TTL_MS[ttl] - PING_MARGIN_MS;

export const writeRate = (ttl: Ttl, rates: Rates): number => (ttl === '1h' ? rates.write1h : rates.write5m);

/** The pings that it takes to keep an entry warm over a gap. */
export const pingsToBridge = (gapMs: number, ttl: Ttl): number =>
  Math.max(0, Math.ceil((gapMs - TTL_MS[ttl]) / pingIntervalMs(ttl)));
