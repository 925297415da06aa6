import type { ModelCatalog } from '../api/models.ts';
import { cachedTokens, inputUnits, promptTokens, ratesOf, tariff } from '../api/pricing.ts';
import type { Reply } from '../api/reply.ts';
import { BREAK_CAUSES, MISS_CAUSES } from '../attribution/causes.ts';
import { premiumOn } from '../attribution/loss.ts';
import { segmentsOf } from '../attribution/segments.ts';
import type { TextCache } from '../attribution/texts.ts';
import type { Turn } from '../conversation/records.ts';
import type { Hash } from '../prompt/hash.ts';
import type { RequestRecord } from '../telemetry/record.ts';
import type { Accounting } from './accounting.ts';
import { findBreak, findMiss } from './verdict.ts';

export const labelOf = (conversation: Hash): string => conversation.toString(36);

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
export function addFindings(
  record: RequestRecord,
  accounting: Accounting,
  turn: Turn,
  models: ModelCatalog,
  texts: TextCache,
): void {
  const { plan, reply, tokens, direct, scale } = accounting;
  const { request, kin, settings, now } = plan.situation;
  const model = models.get(reply.model ?? request.options.model);
  const rates = ratesOf(model);
  const price = tariff(model, promptTokens(tokens), reply.surcharges)?.input;
  const premium = (lost: number): number | undefined =>
    price === undefined ? price : premiumOn(lost, tokens, rates) * price;

  const forkOf = kin?.branches ? kin.parent.conversation : kin?.line?.forkOf;
  record.conversation = labelOf(turn.conversation);
  record.forkOf = forkOf === undefined ? undefined : labelOf(forkOf);
  record.turn = turn.number;
  record.relation = kin?.relation ?? 'new';
  record.idleMs = kin && kin.relation !== 'forks' ? now - kin.parent.startedAt : undefined;
  if (record.dollars && price) record.dollars.direct += (inputUnits(direct, rates) - inputUnits(tokens, rates)) * price;
  if (plan.notes.length > 0) record.detail = { changes: plan.notes };

  const verdict = findBreak(accounting, turn, texts);
  if (!verdict) {
    const miss = findMiss(accounting);
    record.missed = miss && { ...miss, dollars: premium(miss.tokens), fix: MISS_CAUSES[miss.cause].fix };
    return;
  }
  const { blamed, also, tokens: lost } = verdict;
  record.break = {
    ...blamed.difference,
    tokens: lost,
    dollars: premium(lost),
    fix: BREAK_CAUSES[blamed.difference.cause].fix,
    also,
  };
  const prefix = segmentsOf({
    request,
    draft: plan.draft,
    tokensAt: (position) => scale.tokensAt(position),
    read: tokens.read,
    cached: cachedTokens(tokens),
    divergence: blamed.position,
  });
  record.detail = { changes: plan.notes, prefix, diff: settings.showDiffs ? blamed.excerpt : undefined };
}
