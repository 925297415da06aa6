import { addTokens, NO_TOKENS, promptTokens, type Tokens } from '../api/pricing.ts';
import { BREAK_CAUSES, type BreakCause, MISS_CAUSES, type MissCause } from '../attribution/causes.ts';
import {
  type Break,
  type Bypass,
  FEATURE_FLAGS,
  type Feature,
  type HoldEnding,
  type Miss,
  type Outcome,
  type PingRecord,
  type RequestRecord,
  type Rewrite,
  type TrafficRecord,
} from './record.ts';

/** Model names come from clients, so the list of them is capped. */
const MAX_UNPRICED_MODELS = 20;
const MAX_MODEL_NAME = 100;

export type Counts<Key extends string> = Partial<Record<Key, number>>;

export interface CauseTotal<Cause extends string = BreakCause | MissCause> {
  cause: Cause;
  count: number;
  tokens: number;
  /** Leaves out unpriced models. */
  dollars: number;
  /** A drop that the client asked for. */
  expected: boolean;
  /** Of the latest one. For a miss, the cause's meaning. */
  summary: string;
  fix: string;
}

export interface FeatureTotal {
  feature: Feature;
  flag: string;
  /** False for advice about a feature that is off. */
  enabled: boolean;
  saved: number;
  cost: number;
  net: number;
}

export interface TotalsSnapshot {
  requests: number;
  outcomes: Counts<Outcome>;
  /** Of client requests: pings are left out. */
  tokens: Tokens;
  /** Share of input tokens that were read, from 0 to 1. Absent until there are any. */
  hitRate?: number;
  bill: { input: number; output: number; keepAlive: number; total: number };
  /** Estimated input bill without the proxy. */
  direct: number;
  /** An estimate, net of pings. Can be negative. */
  savings: number;
  /** Left out of every dollar figure. */
  unpriced: { models: string[]; tokens: number };
  /** Costliest first, as are `misses`. */
  breaks: CauseTotal<BreakCause>[];
  misses: CauseTotal<MissCause>[];
  rewrites: Counts<Rewrite>;
  bypasses: Counts<Bypass>;
  holds: Counts<HoldEnding>;
  pings: Counts<PingRecord['result']>;
  wastedPings: { count: number; dollars: number };
  /** Best first. A feature that is on for some clients only appears twice. */
  features: FeatureTotal[];
}

export function hitRate(tokens: Tokens): number | undefined {
  const prompt = promptTokens(tokens);
  return prompt > 0 ? tokens.read / prompt : undefined;
}

export const costliestFirst = (a: { dollars: number; tokens: number }, b: typeof a): number =>
  b.dollars - a.dollars || b.tokens - a.tokens;

function count<Key extends string>(counts: Counts<Key>, key: Key): void {
  counts[key] = (counts[key] ?? 0) + 1;
}

function addLoss<Cause extends string>(
  totals: Map<Cause, CauseTotal<Cause>>,
  { cause, tokens, dollars = 0, fix }: (Break | Miss) & { cause: Cause },
  summary: string,
  expected: boolean,
): void {
  const before = totals.get(cause) ?? { count: 0, tokens: 0, dollars: 0 };
  totals.set(cause, {
    cause,
    count: before.count + 1,
    tokens: before.tokens + tokens,
    dollars: before.dollars + dollars,
    expected,
    summary,
    fix,
  });
}

/** Running sums of the traffic, in constant space. */
export class Totals {
  #requests = 0;
  #tokens: Tokens = NO_TOKENS;
  readonly #dollars = { input: 0, output: 0, keepAlive: 0, direct: 0 };
  #unpricedTokens = 0;
  readonly #unpricedModels = new Set<string>();
  readonly #outcomes: Counts<Outcome> = {};
  readonly #breaks = new Map<BreakCause, CauseTotal<BreakCause>>();
  readonly #misses = new Map<MissCause, CauseTotal<MissCause>>();
  readonly #rewrites: Counts<Rewrite> = {};
  readonly #bypasses: Counts<Bypass> = {};
  readonly #holds: Counts<HoldEnding> = {};
  readonly #pings: Counts<PingRecord['result']> = {};
  readonly #wastedPings = { count: 0, dollars: 0 };
  readonly #features: Omit<FeatureTotal, 'flag' | 'net'>[] = [];

  add(record: TrafficRecord): void {
    if (record.type === 'request') {
      this.#addRequest(record);
      return;
    }
    const dollars = record.dollars ?? 0;
    if (record.type === 'ping') {
      count(this.#pings, record.result);
      this.#dollars.keepAlive += dollars;
      this.#addEffect('keep-alive', true, 0, dollars);
      this.#addUnpriced(record);
    } else if (record.enabled) {
      // Each of these pings was already billed by its own record.
      this.#wastedPings.count += record.pings;
      this.#wastedPings.dollars += dollars;
    } else {
      this.#addEffect('keep-alive', false, 0, dollars);
    }
  }

  snapshot(): TotalsSnapshot {
    const { input, output, keepAlive, direct } = this.#dollars;
    return structuredClone({
      requests: this.#requests,
      outcomes: this.#outcomes,
      tokens: this.#tokens,
      hitRate: hitRate(this.#tokens),
      bill: { input, output, keepAlive, total: input + output + keepAlive },
      direct,
      savings: direct - input - keepAlive,
      unpriced: { models: [...this.#unpricedModels], tokens: this.#unpricedTokens },
      breaks: [...this.#breaks.values()].sort(costliestFirst),
      misses: [...this.#misses.values()].sort(costliestFirst),
      rewrites: this.#rewrites,
      bypasses: this.#bypasses,
      holds: this.#holds,
      pings: this.#pings,
      wastedPings: this.#wastedPings,
      features: this.#features
        .map((total) => ({ ...total, flag: FEATURE_FLAGS[total.feature], net: total.saved - total.cost }))
        .sort((a, b) => b.net - a.net),
    });
  }

  #addRequest(record: RequestRecord): void {
    const { tokens, dollars, break: broke, missed } = record;
    this.#requests++;
    count(this.#outcomes, record.outcome);
    if (tokens) this.#tokens = addTokens(this.#tokens, tokens);
    if (dollars) {
      this.#dollars.input += dollars.input;
      this.#dollars.output += dollars.output;
      this.#dollars.direct += dollars.direct;
    }
    this.#addUnpriced(record);
    if (broke) addLoss(this.#breaks, broke, broke.summary, BREAK_CAUSES[broke.cause].expected ?? false);
    if (missed) addLoss(this.#misses, missed, MISS_CAUSES[missed.cause].meaning, false);
    for (const rewrite of record.rewrites) count(this.#rewrites, rewrite);
    if (record.bypass) count(this.#bypasses, record.bypass);
    if (record.hold) count(this.#holds, record.hold.ending);
    for (const { feature, enabled, saved, cost } of record.effects ?? [])
      this.#addEffect(feature, enabled, saved, cost);
  }

  #addUnpriced({ model, tokens, dollars }: RequestRecord | PingRecord): void {
    if (!tokens || dollars !== undefined) return;
    this.#unpricedTokens += promptTokens(tokens) + tokens.output;
    if (this.#unpricedModels.size < MAX_UNPRICED_MODELS) this.#unpricedModels.add(model.slice(0, MAX_MODEL_NAME));
  }

  #addEffect(feature: Feature, enabled: boolean, saved: number, cost: number): void {
    const total = this.#features.find((each) => each.feature === feature && each.enabled === enabled);
    if (total) {
      total.saved += saved;
      total.cost += cost;
    } else {
      this.#features.push({ feature, enabled, saved, cost });
    }
  }
}
