import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { z } from 'zod';
import { PACKAGE_ROOT } from '../package-root.ts';

/** US dollars per million tokens. */
export interface Prices {
  input: number;
  write5m: number;
  write1h: number;
  read: number;
  output: number;
}

export interface Model {
  prices?: Prices;
  longPrompt?: { over: number; prices: Prices };
  minTokens: number;
  contextTokens: number;
  bindsThinking: boolean;
  /** Absent where that is not known. */
  systemMessages?: boolean;
  stripsThinking?: boolean;
}

export type ModelOverrides = Record<string, Omit<Partial<Model>, 'prices'> & { prices?: Partial<Prices> }>;

/** A marker below a model's real minimum is ignored at no cost, so the lowest minimum is the safe guess. */
const UNKNOWN_MODEL: Model = { minTokens: 512, contextTokens: 200_000, bindsThinking: true };

const price = z.number().nonnegative();
const prices = z.strictObject({ input: price.positive(), write5m: price, write1h: price, read: price, output: price });

export const modelOverridesSchema: z.ZodType<ModelOverrides> = z.record(
  z.string(),
  z
    .strictObject({
      prices: prices.partial(),
      longPrompt: z.strictObject({ over: z.int().positive(), prices }),
      minTokens: z.int().nonnegative(),
      contextTokens: z.int().positive(),
      bindsThinking: z.boolean(),
      systemMessages: z.boolean(),
      stripsThinking: z.boolean(),
    })
    .partial(),
);

export class ModelCatalog {
  readonly #models = new Map<string, Model>();

  constructor(overrides: ModelOverrides = {}) {
    const shipped = modelOverridesSchema.parse(
      parse(readFileSync(new URL('config/models.yaml', PACKAGE_ROOT), 'utf8')),
    );
    for (const [id, { prices: given, ...facts }] of [...Object.entries(shipped), ...Object.entries(overrides)]) {
      const base = this.get(id);
      const merged = given && prices.safeParse({ ...base.prices, ...given });
      if (merged?.error) throw new Error(`models.${id}.prices.${String(merged.error.issues[0]?.path[0])} is missing`);
      this.#models.set(id, { ...base, ...facts, prices: merged?.data ?? base.prices });
    }
  }

  get(id: string): Model {
    return this.#models.get(id) ?? this.#models.get(id.replace(/-\d{8}$/, '')) ?? UNKNOWN_MODEL;
  }

  /** Whether it has an entry under exactly this id. */
  lists(id: string): boolean {
    return this.#models.has(id);
  }
}
