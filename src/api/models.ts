import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { z } from 'zod';
import { amount, fields, wholeNumber, yesOrNo } from '../config/values.ts';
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

const prices = z.strictObject({
  input: amount.refine((price) => price > 0, 'expected a price over 0'),
  write5m: amount,
  write1h: amount,
  read: amount,
  output: amount,
});

const facts = z.strictObject({
  prices: fields(prices.partial()),
  longPrompt: fields(z.strictObject({ over: wholeNumber(1), prices: fields(prices) })),
  minTokens: wholeNumber(0),
  contextTokens: wholeNumber(1),
  bindsThinking: yesOrNo,
  systemMessages: yesOrNo,
  stripsThinking: yesOrNo,
});

export const modelOverridesSchema: z.ZodType<ModelOverrides> = z.record(z.string(), fields(facts.partial()));

export class ModelCatalog {
  readonly #models = new Map<string, Model>();

  constructor(overrides: ModelOverrides = {}) {
    const shipped = modelOverridesSchema.parse(
      parse(readFileSync(new URL('config/models.yaml', PACKAGE_ROOT), 'utf8')),
    );
    for (const [id, { prices: given, ...stated }] of [...Object.entries(shipped), ...Object.entries(overrides)]) {
      const base = this.get(id);
      const merged = given && prices.safeParse({ ...base.prices, ...given });
      if (merged?.error) throw new Error(`models.${id}.prices.${String(merged.error.issues[0]?.path[0])} is missing`);
      this.#models.set(id, { ...base, ...stated, prices: merged?.data ?? base.prices });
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
