import { cachedTokens, promptTokens, type Tokens } from '../api/pricing.ts';
import type { Forecast } from './ledger.ts';
import type { Prefixes } from './prefixes.ts';

/** An entry's size may have been an estimate, so a read this close to it is taken for a read of it. */
const TOLERANCE = 1.4;

/** Tokens up to each position: exact where the reply's usage tells, and by bytes in between. */
export class TokenScale {
  /** The request read what was forecast. */
  readonly met: boolean;
  readonly #prefixes: Prefixes;
  readonly #known: [position: number, tokens: number][] = [[-1, 0]];

  constructor(prefixes: Prefixes, { blocks, marks, hit }: Forecast, tokens: Tokens) {
    const { read, write1h } = tokens;
    this.#prefixes = prefixes;
    this.met = hit !== undefined && read * TOLERANCE >= hit.tokens && read <= hit.tokens * TOLERANCE;
    const know = (position: number | undefined, count: number): void => {
      const [lastPosition, lastCount] = this.#known.at(-1)!;
      if (position !== undefined && position > lastPosition && count > lastCount) this.#known.push([position, count]);
    };
    if (this.met) know(hit?.position, read);
    if (write1h > 0) know(marks.findLast(({ ttl }) => ttl === '1h')?.position, read + write1h);
    know(marks.at(-1)?.position, cachedTokens(tokens));
    know(blocks.length - 1, promptTokens(tokens));
  }

  tokensAt(position: number): number {
    const above = this.#known.findIndex(([known]) => known >= position);
    if (above <= 0) return above === 0 ? 0 : this.#known.at(-1)![1];
    const [[from, low], [to, high]] = [this.#known[above - 1]!, this.#known[above]!];
    const weight = (at: number): number => this.#prefixes.weight(at) - this.#prefixes.weight(from);
    return Math.round(low + (high - low) * (weight(to) > 0 ? weight(position) / weight(to) : 1));
  }
}
