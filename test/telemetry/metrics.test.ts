import { expect, test } from 'vitest';
import { ModelCatalog } from '../../src/api/models.ts';
import { NO_TOKENS } from '../../src/api/pricing.ts';
import { Metrics } from '../../src/telemetry/metrics.ts';
import type { RequestRecord } from '../../src/telemetry/record.ts';
import { MODEL, sampleOf } from '../support/scripted.ts';

function scrape(records: Partial<RequestRecord>[]) {
  const metrics = new Metrics(new ModelCatalog(), { version: '0', mode: 'enforce' }, {});
  const base = {
    type: 'request',
    id: 1,
    at: 0,
    client: 'bot',
    model: MODEL,
    outcome: 'ok',
    durationMs: 0,
    overheadMs: 0,
  } as const;
  for (const record of records) metrics.add({ ...base, rewrites: [], ...record });
  return metrics.registry.metrics();
}

const junk = (fields: Partial<RequestRecord>) =>
  Array.from({ length: 3000 }, (_, n) => ({ client: `c${n}`, model: `m${n}`, session: `session-${n}`, ...fields }));
const valuesOf = (metrics: string, label: string) => new Set(metrics.match(new RegExp(`${label}="[^"]*"`, 'g')));

test('client and model labels are capped, with nothing left uncounted and no ids', async () => {
  const metrics = await scrape([...junk({ tokens: NO_TOKENS }), { client: 'late' }]);
  expect([valuesOf(metrics, 'client').size, valuesOf(metrics, 'model').size]).toEqual([41, 42]);
  expect(sampleOf(metrics, 'requests_total')).toBe(3001);
  expect(sampleOf(metrics, 'requests_total', `client="other",model="${MODEL}"`)).toBe(1);
  expect(metrics).not.toContain('session-');
});

test('refused requests cannot use up the labels', async () => {
  const metrics = await scrape([
    ...junk({ outcome: 'refused' }),
    { client: 'real', model: 'in-house', tokens: NO_TOKENS },
  ]);
  expect(sampleOf(metrics, 'requests_total', 'client="real",model="in-house"')).toBe(1);
});

test('a model name that is not plain is "other"', async () => {
  expect(valuesOf(await scrape([{ model: 'a"} 1\nup{', tokens: NO_TOKENS }]), 'model')).toEqual(
    new Set(['model="other"']),
  );
});

test('breaks start at zero, so that the first one is an increase', async () => {
  expect(sampleOf(await scrape([{}]), 'cache_breaks_total', 'cause="tools_added"')).toBe(0);
});

test('a bad amount neither takes the page down nor spoils a total, and savings may be negative', async () => {
  const metrics = await scrape(
    [-5, Number.NaN, Infinity, 1].map((direct) => ({ dollars: { input: 2, output: 0, direct } })),
  );
  expect([sampleOf(metrics, 'estimated_direct_dollars_total'), sampleOf(metrics, 'estimated_savings_dollars')]).toEqual(
    [1, -8],
  );
});
