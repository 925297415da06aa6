import { TTL_MS } from '../api/cache.ts';
import { cachedTokens, promptTokens, type Rates } from '../api/pricing.ts';
import { isAside } from '../conversation/lineage.ts';
import type { Turn } from '../conversation/records.ts';
import type { Effect, RequestRecord } from '../telemetry/record.ts';
import { safeTokens, tailTtl, warmUntil } from '../warmth/pause.ts';
import { writeRate } from '../warmth/policy/gaps.ts';
import { type Observation, observeRequest } from '../warmth/policy/index.ts';
import type { Accounting } from './accounting.ts';

/** What a cache that never expires would have read. */
function reusableTokens({ plan, tokens, scale }: Accounting): number {
  return Math.max(tokens.read, scale.tokensAt(plan.situation.continuity.stable));
}

/** What this request teaches about its workload's pauses. Threads and asides are never pinged, and teach nothing. */
export function observePace(accounting: Accounting): Observation | undefined {
  const { plan, tokens } = accounting;
  const { request, kin, now } = plan.situation;
  if (request.options.thread || isAside(request, kin)) return undefined;
  const previous = kin && !kin.branches ? kin.parent.rhythm : undefined;
  // A retry ends no pause, but a prompt that is sent on a schedule does.
  if (previous && kin?.relation === 'repeats' && now - kin.parent.startedAt < TTL_MS['5m'])
    return { rhythm: previous, increments: {} };
  const cached = cachedTokens(tokens) || promptTokens(tokens);
  return observeRequest(previous, { startedAt: now, cachedTokens: cached, reusableTokens: reusableTokens(accounting) });
}

/** What the pings of the pause that this request ends have saved, or would have. `price` is for one input token. */
export function keepAliveEffect(
  { plan, tokens }: Accounting,
  record: RequestRecord,
  rates: Rates,
  price: number,
): Effect | undefined {
  const { kin, now, settings } = plan.situation;
  const parent = kin?.parent;
  if (!parent?.pings || kin?.branches || now > warmUntil(parent)) return undefined;
  if (!settings.keepAlive) {
    const saved = record.break?.cause === 'expired' ? (record.break.dollars ?? 0) : 0;
    return { feature: 'keep-alive', enabled: false, saved, cost: parent.pings.dollars ?? 0 };
  }
  const ttl = tailTtl(parent);
  const rescued =
    now - parent.startedAt > TTL_MS[ttl] ? Math.min(tokens.read, parent.cachedTokens) - safeTokens(parent) : 0;
  return {
    feature: 'keep-alive',
    enabled: true,
    saved: Math.max(0, rescued) * (writeRate(ttl, rates) - rates.read) * price,
    cost: 0,
  };
}

/** This request's bill under the TTL that it had, against the one it would have had with `auto` the other way. */
export function autoTtlEffect(accounting: Accounting, turn: Turn, rates: Rates, price: number): Effect | undefined {
  const { plan, tokens } = accounting;
  const { kin, now, settings, continuity } = plan.situation;
  const parent = kin?.parent;
  const [own, other] = [tailTtl(turn), turn.otherTtl];
  const cached = cachedTokens(tokens);
  if (!other || cached === 0 || (own === other && (!parent || tailTtl(parent) === parent.otherTtl))) return undefined;
  const wasPinged = settings.keepAlive && parent?.pings !== undefined && !continuity.late;
  const isWarm = !parent || wasPinged || now - parent.startedAt < TTL_MS[parent.otherTtl ?? '5m'];
  const expired = continuity.late && isWarm ? Math.min(cached, reusableTokens(accounting)) : tokens.read;
  const read = isWarm ? expired : 0;
  const otherBill = read * rates.read + (cached - read) * writeRate(other, rates);
  const ownBill = tokens.read * rates.read + tokens.write5m * rates.write5m + tokens.write1h * rates.write1h;
  const enabled = settings.ttl === 'auto';
  const gain = (enabled ? otherBill - ownBill : ownBill - otherBill) * price;
  return { feature: 'ttl-auto', enabled, saved: Math.max(0, gain), cost: Math.max(0, -gain) };
}
