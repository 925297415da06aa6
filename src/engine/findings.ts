import type { ModelCatalog } from '../api/models.ts';
import { cachedTokens, inputUnits, promptTokens, type Rates, ratesOf, tariff } from '../api/pricing.ts';
import type { Reply } from '../api/reply.ts';
import { BREAK_CAUSES, MISS_CAUSES } from '../attribution/causes.ts';
import { premiumOn } from '../attribution/loss.ts';
import { segmentsOf } from '../attribution/segments.ts';
import { labelOf, type Turn } from '../conversation/records.ts';
import { adviseRepair } from '../repairs/advice.ts';
import type { Effect, RequestRecord } from '../telemetry/record.ts';
import type { Accounting } from './accounting.ts';
import type { Engine } from './engine.ts';
import { autoTtlEffect, keepAliveEffect } from './pacing.ts';
import { findBreak, findMiss } from './verdict.ts';

/** Dollars for a whole reply, each pass at the prices of the model that made it. Undefined if one is unpriced. */
export function billOf(
  reply: Reply,
  models: ModelCatalog,
  requested: string,
): { input: number; output: number } | undefined {
  const bill = { input: 0, output: 0 };
  for (const { model: id, tokens } of reply.passes) {
    const model = models.get(id ?? reply.model ?? requested);
    const price = tariff(model, promptTokens(tokens), reply.surcharges);
    if (!price) return undefined;
    bill.input += inputUnits(tokens, ratesOf(model)) * price.input;
    bill.output += tokens.output * price.output;
  }
  return bill;
}

/** Adds to the record what an accepted request shows: its place, its break or miss, and what direct would have cost. */
export function addFindings(record: RequestRecord, accounting: Accounting, turn: Turn, engine: Engine): void {
  const { plan, reply, tokens, direct } = accounting;
  const { request, kin, now } = plan.situation;
  const model = engine.models.get(reply.model ?? request.options.model);
  const rates = ratesOf(model);
  const price = tariff(model, promptTokens(tokens), reply.surcharges)?.input;

  const forkOf = kin?.branches ? kin.parent.conversation : kin?.line?.forkOf;
  record.conversation = labelOf(turn.conversation);
  record.forkOf = forkOf === undefined ? undefined : labelOf(forkOf);
  record.turn = turn.number;
  record.relation = kin?.relation ?? 'new';
  record.idleMs = kin && kin.relation !== 'forks' ? now - kin.parent.startedAt : undefined;
  const repairs = plan.repaired?.shown.length ? plan.repaired.shown : undefined;
  if (plan.notes.length > 0 || repairs) record.detail = { changes: plan.notes, repairs };
  const advice = addLoss(record, accounting, turn, engine, rates, price);
  if (price && record.dollars) record.dollars.direct += (inputUnits(direct, rates) - inputUnits(tokens, rates)) * price;

  const pinging = keepAliveEffect(accounting, record, rates, price ?? 1);
  if (kin && pinging?.enabled && pinging.saved === 0) engine.keepAlive.reportLapse(kin.parent, record.client);
  if (!price) return;
  const effects = [
    pinging,
    autoTtlEffect(accounting, turn, rates, price),
    repairEffect(record, accounting),
    advice,
  ].filter((effect) => effect !== undefined);
  if (effects.length > 0) record.effects = effects;
}

/** What a repaired request saved over the client's own goes to the first repair that changed it. */
function repairEffect({ dollars }: RequestRecord, { plan }: Accounting): Effect | undefined {
  const [repair] = plan.repaired?.applied ?? [];
  const gain = dollars ? dollars.direct - dollars.input : 0;
  return repair && { feature: `repair-${repair}`, enabled: true, saved: Math.max(0, gain), cost: Math.max(0, -gain) };
}

/** Adds the break or the miss, and returns what a repair that is off would have done about it. */
function addLoss(
  record: RequestRecord,
  accounting: Accounting,
  turn: Turn,
  { texts, settings }: Engine,
  rates: Rates,
  price: number | undefined,
): Effect | undefined {
  const { plan, tokens, scale } = accounting;
  const premium = (lost: number): number | undefined => price && premiumOn(lost, tokens, rates) * price;
  const verdict = findBreak(accounting, turn, texts);
  if (!verdict) {
    const miss = findMiss(accounting);
    record.missed = miss && { ...miss, dollars: premium(miss.tokens), fix: MISS_CAUSES[miss.cause].fix };
    return undefined;
  }
  const { blamed, also, tokens: lost } = verdict;
  const { difference } = blamed;
  const advice = adviseRepair(plan.situation, blamed, premiumOn(lost, tokens, rates), rates);
  const worth = advice && price ? `about $${((advice.saved - advice.cost) * price).toFixed(4)}` : 'on this';
  const fix =
    BREAK_CAUSES[difference.cause].fix + (advice ? ` --repair ${advice.repair} would have saved ${worth}.` : '');
  record.break = { ...difference, tokens: lost, dollars: premium(lost), fix, also };
  const prefix = segmentsOf({
    request: plan.situation.request,
    draft: plan.draft,
    tokensAt: (position) => scale.tokensAt(position),
    read: tokens.read,
    cached: cachedTokens(tokens),
    divergence: blamed.position,
  });
  record.detail = {
    changes: plan.notes,
    ...record.detail,
    prefix,
    diff: settings.showDiffs ? blamed.excerpt : undefined,
  };
  if (!advice || !price) return undefined;
  return { feature: `repair-${advice.repair}`, enabled: false, saved: advice.saved * price, cost: advice.cost * price };
}
