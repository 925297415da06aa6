export type Ttl = '5m' | '1h';

export const TTL_MS: Record<Ttl, number> = { '5m': 300_000, '1h': 3_600_000 };
export const MAX_MARKERS = 4;
/** Positions that a marker searches for an earlier entry, its own included. */
export const LOOKBACK = 20;
