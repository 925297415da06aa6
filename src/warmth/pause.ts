import { TTL_MS, type Ttl } from '../api/cache.ts';
import type { Model } from '../api/models.ts';
import { type Rates, ratesOf, tariff } from '../api/pricing.ts';
import type { Cancel } from '../clock.ts';
import type { Turn } from '../conversation/records.ts';
import type { Hash } from '../prompt/hash.ts';
import type { Resend } from './ping-request.ts';

/** A conversation between two requests. */
export interface Pause {
  scope: string;
  credential: string;
  client: string;
  /** 0 without a session id. */
  session: Hash;
  tallies: Hash[];
  model: Model;
  /** Replaced as the reply ends and as pings are sent. */
  turn: Turn;
  /** Absent when keep-alive is off, and pings are only reckoned, as advice. */
  resend: Resend | undefined;
  stopTimer?: Cancel;
}

/** The caps must bind an unpriced model too. For them alone, its input counts at the highest listed price. */
const CAP_PRICE_PER_TOKEN = 10 / 1e6;

export const tailTtl = ({ marks }: Turn): Ttl => marks.at(-1)?.ttl ?? '5m';

/** When the cache was last used, or would have been. */
export const lastUse = (turn: Turn): number => turn.pings?.lastAt ?? turn.startedAt;
export const warmUntil = (turn: Turn): number => lastUse(turn) + TTL_MS[tailTtl(turn)];

/** Tokens under a 1h marker, which a pause of minutes does not lose. */
export const safeTokens = (turn: Turn): number =>
  tailTtl(turn) === '5m' ? (turn.entries.findLast(({ ttl }) => ttl === '1h')?.tokens ?? 0) : 0;

export interface PingPrice {
  rates: Rates;
  /** Dollars for one plain input token, if the model is priced, and as the caps count it. */
  perToken: number | undefined;
  cappedPerToken: number;
  /** One ping, in plain input tokens. */
  units: number;
}

export function pingPrice({ model, turn }: Pause): PingPrice {
  const rates = ratesOf(model);
  const perToken = tariff(model, turn.promptTokens, { speed: turn.head.params.speed })?.input;
  const units = turn.cachedTokens * rates.read + turn.promptTokens - turn.cachedTokens;
  return { rates, perToken, cappedPerToken: perToken ?? CAP_PRICE_PER_TOKEN, units };
}

/** The turn after one more ping. Only a real one renews its entries. */
export function pinged(turn: Turn, at: number, dollars: number | undefined, capped: number, renewed: boolean): Turn {
  const { count = 0, dollars: before = 0 } = turn.pings ?? {};
  const entries = turn.entries.map((entry) => {
    const mark = renewed && turn.marks.find(({ position }) => position === entry.position);
    return mark
      ? { ...entry, expires: Math.max(entry.expires, at + Math.min(TTL_MS[mark.ttl], TTL_MS[entry.ttl])) }
      : entry;
  });
  return {
    ...turn,
    entries,
    directEntries: turn.directEntries ?? turn.entries,
    pingSpend: turn.pingSpend + capped,
    pings: { count: count + 1, lastAt: at, dollars: dollars === undefined ? undefined : before + dollars },
  };
}
