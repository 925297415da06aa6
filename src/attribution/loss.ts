import type { Rates, Tokens } from '../api/pricing.ts';

/** What `lost` tokens cost beyond a read, in plain input tokens. They come first in what this request did not read. */
export function premiumOn(lost: number, { write1h, write5m, uncached }: Tokens, rates: Rates): number {
  let left = lost;
  let premium = 0;
  for (const [tokens, rate] of [
    [write1h, rates.write1h],
    [write5m, rates.write5m],
    [uncached, 1],
  ] as const) {
    const part = Math.min(left, tokens);
    premium += part * (rate - rates.read);
    left -= part;
  }
  return premium;
}
