import { TTL_MS } from '../../src/api/cache.ts';
import { pingIntervalMs } from '../../src/warmth/policy/index.ts';
import type { Policy, Schedule } from './simulate.ts';

export const READ_PRICES = [0.1, 0.05, 0.025];

/** The best published policy of another proxy. */
const FIXED_PINGS: Schedule = {
  everyMs: 240_000,
  pings({ input, stop }) {
    if (input < 20_000) return 0;
    return stop === 'tool_use' ? 8 : 3;
  },
};

/** Bridges exactly the gaps that are worth it: what no predictor can beat on a 5m TTL. */
const CLAIRVOYANT_PINGS: Schedule = {
  everyMs: pingIntervalMs('5m'),
  pings(request, next, { read, write5m }) {
    const gapMs = next ? (next.at - request.at) * 1000 : 0;
    if (!next || gapMs <= TTL_MS['5m']) return 0;
    const pings = Math.floor(gapMs / pingIntervalMs('5m'));
    return pings * request.input * read < next.reusable * (write5m - read) ? pings : 0;
  },
};

export const POLICIES = {
  '5m TTL': { ttl: '5m' },
  '1h TTL': { ttl: '1h' },
  'Fixed pings': { ttl: '5m', keepAlive: FIXED_PINGS },
  'Clairvoyant pings': { ttl: '5m', keepAlive: CLAIRVOYANT_PINGS },
  auto: { ttl: 'auto' },
  'Keep-alive': { ttl: '5m', keepAlive: 'learned' },
  'Keep-alive with the end signal': { ttl: '5m', keepAlive: 'learned', endSignal: true },
  'Keep-alive and auto': { ttl: 'auto', keepAlive: 'learned' },
  'Keep-alive on 1h': { ttl: '1h', keepAlive: 'learned' },
  'Keep-alive, 1h head (not shipped)': { ttl: '5m', keepAlive: 'learned', mixed: 'head' },
  'Keep-alive, 1h cold writes (not shipped)': { ttl: '5m', keepAlive: 'learned', mixed: 'cold-writes' },
} satisfies Record<string, Policy>;

export type PolicyName = keyof typeof POLICIES;
/** Bills over the floor, one for each read price. */
export type Scores = Record<PolicyName, number[]>;

export const limitsFor = (scores: Scores): Partial<Scores> => ({
  auto: scores['5m TTL'].map((score, price) => 1.02 * Math.min(score, scores['1h TTL'][price] ?? score)),
  'Keep-alive': [1.25, 1.28, 1.25],
  'Keep-alive with the end signal': [1.19, 1.17, 1.15],
});

export const missesIn = (scores: Scores): string[] =>
  Object.entries(limitsFor(scores)).flatMap(([name, limits]) =>
    limits.flatMap((limit, price) => {
      const score = scores[name as PolicyName][price] ?? Number.NaN;
      return score <= limit
        ? []
        : [`${name} at ${READ_PRICES[price]}x is ${score.toFixed(4)}, over ${limit.toFixed(3)}`];
    }),
  );
