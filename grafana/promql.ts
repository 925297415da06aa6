import { BREAK_CAUSES } from '../src/attribution/causes.ts';
import type { MetricSpec } from '../src/telemetry/catalogue.ts';

/** Label to the values that it may have, or may not have. */
export type Filter = Record<string, readonly string[] | { not: readonly string[] }>;

export interface Slice {
  by?: string[];
  where?: Filter;
}

export const JOB = 'job=~"$job"';
const TARGET_LABELS = ['job', 'instance', 'le'];

export const EXPECTED_CAUSES: string[] = Object.entries(BREAK_CAUSES)
  .filter(([, { expected }]) => expected)
  .map(([cause]) => cause);
export const UNEXPECTED: Filter = { cause: { not: EXPECTED_CAUSES } };

/** A metric's series under the dashboard's variables. Throws on a label that the catalogue does not give it. */
export function series(metric: MetricSpec, { by = [], where = {} }: Slice = {}, suffix = ''): string {
  const unknown = [...by, ...Object.keys(where)].find((label) => ![...metric.labels, ...TARGET_LABELS].includes(label));
  if (unknown) throw new Error(`${metric.name} has no label "${unknown}"`);
  const matchers = [
    JOB,
    ...['client', 'model'].filter((label) => metric.labels.includes(label)).map((label) => `${label}=~"$${label}"`),
    ...Object.entries(where).map(([label, values]) =>
      'not' in values ? `${label}!~"${values.not.join('|')}"` : `${label}=~"${values.join('|')}"`,
    ),
  ];
  return `${metric.name}${suffix}{${matchers.join(', ')}}`;
}

export const sum = (expr: string, by: string[] = []): string =>
  by.length > 0 ? `sum by (${by.join(', ')}) (${expr})` : `sum(${expr})`;

/** Turns a counter into a number: each of the functions below. */
export type Measure = (metric: MetricSpec, slice?: Slice, suffix?: string) => string;

export const total: Measure = (metric, slice, suffix) =>
  sum(`increase(${series(metric, slice, suffix)}[$__range])`, slice?.by);
export const perSecond: Measure = (metric, slice, suffix) =>
  sum(`rate(${series(metric, slice, suffix)}[$__rate_interval])`, slice?.by);
export const perMinute: Measure = (...args) => `(60 * ${perSecond(...args)})`;
export const perHour: Measure = (...args) => `(3600 * ${perSecond(...args)})`;

export const quantile = (q: number, metric: MetricSpec, by: string[] = []): string =>
  `histogram_quantile(${q}, ${perSecond(metric, { by: ['le', ...by] }, '_bucket')})`;

/** A gap, not NaN, where there was no traffic. */
export const ratio = (part: string, whole: string): string => `(${part}) / ((${whole}) > 0)`;

/** `a - b`, where a series that only one side has counts as zero on the other. */
export const minus = (a: string, b: string): string => `(${a} - ${b}) or ${a} or -${b}`;

/** Every cause starts at zero, and most stay there: this keeps them out of legends. */
export const nonZero = (expr: string): string => `(${expr}) != 0`;
