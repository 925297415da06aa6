import type { ModelCatalog } from '../api/models.ts';
import { cachedTokens, inputUnits, promptTokens, ratesOf, tariff } from '../api/pricing.ts';
import type { Reply } from '../api/reply.ts';
import { BREAK_CAUSES, MISS_CAUSES } from '../attribution/causes.ts';
import { premiumOn } from '../attribution/loss.ts';
import { segmentsOf } from '../attribution/segments.ts';
import { labelOf, type Turn } from '../conversation/records.ts';
import type { RequestRecord } from '../telemetry/record.ts';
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
  if (plan.notes.length > 0) record.detail = { changes: plan.notes };
  addLoss(record, accounting, turn, engine, (lost) => price && premiumOn(lost, tokens, rates) * price);
  if (price && record.dollars) record.dollars.direct += (inputUnits(direct, rates) - inputUnits(tokens, rates)) * price;

  const pinging = keepAliveEffect(accounting, record, rates, price ?? 1);
  if (kin && pinging?.enabled && pinging.saved === 0) engine.keepAlive.reportLapse(kin.parent, record.client);
  const effects = price
    ? [pinging, autoTtlEffect(accounting, turn, rates, price)].filter((effect) => effect !== undefined)
    : [];
  if (effects.length > 0) record.effects = effects;
}

function addLoss(
  record: RequestRecord,
  accounting: Accounting,
  turn: Turn,
  { texts, settings }: Engine,
  premium: (lost: number) => number | undefined,
): void {
  const { plan, tokens, scale } = accounting;
  const verdict = findBreak(accounting, turn, texts);
  if (!verdict) {
    const miss = findMiss(accounting);
    record.missed = miss && { ...miss, dollars: premium(miss.tokens), fix: MISS_CAUSES[miss.cause].fix };
    return;
  }
  const { blamed, also, tokens: lost } = verdict;
  const { difference } = blamed;
  record.break = { ...difference, tokens: lost, dollars: premium(lost), fix: BREAK_CAUSES[difference.cause].fix, also };
  const prefix = segmentsOf({
    request: plan.situation.request,
    draft: plan.draft,
    tokensAt: (position) => scale.tokensAt(position),
    read: tokens.read,
    cached: cachedTokens(tokens),
    divergence: blamed.position,
  });
  record.detail = { changes: plan.notes, prefix, diff: settings.showDiffs ? blamed.excerpt : undefined };
}
