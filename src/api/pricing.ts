import type { Model, Prices } from './models.ts';

/** Tokens by what the cache did with them. */
export interface Tokens {
  read: number;
  write5m: number;
  write1h: number;
  uncached: number;
  output: number;
}

/** Prices as multiples of plain input. */
export type Rates = Pick<Prices, 'read' | 'write5m' | 'write1h'>;

export interface Surcharges {
  speed?: string | null;
  inferenceGeo?: string | null;
}

export const NO_TOKENS: Readonly<Tokens> = { read: 0, write5m: 0, write1h: 0, uncached: 0, output: 0 };

/** Decisions about an unpriced model assume the dearest reads, under which caching looks least attractive. */
const CAUTIOUS_RATES: Rates = { read: 0.1, write5m: 1.25, write1h: 2 };

export const promptTokens = (tokens: Tokens): number => tokens.read + tokens.write5m + tokens.write1h + tokens.uncached;
export const cachedTokens = (tokens: Tokens): number => tokens.read + tokens.write5m + tokens.write1h;

export function addTokens(a: Tokens, b: Tokens): Tokens {
  return {
    read: a.read + b.read,
    write5m: a.write5m + b.write5m,
    write1h: a.write1h + b.write1h,
    uncached: a.uncached + b.uncached,
    output: a.output + b.output,
  };
}

export function ratesOf({ prices }: Model): Rates {
  if (!prices) return CAUTIOUS_RATES;
  const { input, read, write5m, write1h } = prices;
  return { read: read / input, write5m: write5m / input, write1h: write1h / input };
}

/** The input bill in units of one plain input token. */
export const inputUnits = (tokens: Tokens, rates: Rates): number =>
  tokens.uncached + tokens.read * rates.read + tokens.write5m * rates.write5m + tokens.write1h * rates.write1h;

/** Dollars for one plain input token and one output token of such a request, or undefined for an unpriced model. */
export function tariff(
  model: Model,
  prompt: number,
  { speed, inferenceGeo }: Surcharges = {},
): { input: number; output: number } | undefined {
  const prices = model.longPrompt && prompt > model.longPrompt.over ? model.longPrompt.prices : model.prices;
  const scale = ((speed === 'fast' ? 2 : 1) * (inferenceGeo === 'us' ? 1.1 : 1)) / 1e6;
  return prices && { input: prices.input * scale, output: prices.output * scale };
}
