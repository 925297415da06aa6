import { METRICS } from '../src/telemetry/catalogue.ts';
import { type Filter, type Measure, minus, ratio, sum, UNEXPECTED } from './promql.ts';

const READ: Filter = { cache: ['read'] };

/** Breaks and missed prefixes together, without the drops that clients ask for. They share no cause. */
export function wasted(measure: Measure, unit: 'Tokens' | 'Dollars', by: string[] = []): string {
  const apart = [...new Set([...by, 'cause'])];
  const lost = measure(METRICS[`lost${unit}`], { by: apart, where: UNEXPECTED });
  return sum(`${lost} or ${measure(METRICS[`missed${unit}`], { by: apart })}`, by);
}

export const readShare = (measure: Measure, by: string[] = []): string =>
  ratio(measure(METRICS.inputTokens, { by, where: READ }), measure(METRICS.inputTokens, { by }));

/** What the burn alerts judge: reads over what a perfect client would have read. */
export function hitRate(measure: Measure, by: string[] = []): string {
  const read = measure(METRICS.inputTokens, { by, where: READ });
  return ratio(read, `${read} + ${wasted(measure, 'Tokens', by)}`);
}

export function writeAmplification(measure: Measure, by: string[] = []): string {
  const unread = measure(METRICS.inputTokens, { by, where: { cache: { not: ['read'] } } });
  return ratio(unread, `${unread} - ${wasted(measure, 'Tokens', by)}`);
}

export const inputSpend = (measure: Measure, by: string[] = []): string =>
  measure(METRICS.spend, { by, where: { part: ['input', 'keep_alive'] } });

export const savings = (measure: Measure, by: string[] = []): string =>
  `${measure(METRICS.direct, { by })} - ${inputSpend(measure, by)}`;

/** What opt-in features saved after their cost, or would have if `enabled` is false. */
export function featureNet(measure: Measure, enabled: boolean, by: string[]): string {
  const slice = { by, where: { enabled: [String(enabled)] } };
  return minus(measure(METRICS.featureSaved, slice), measure(METRICS.featureCost, slice));
}
