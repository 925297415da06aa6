import { expect, it } from 'vitest';
import type { TrafficRecord } from '../../src/telemetry/record.ts';
import { Totals } from '../../src/telemetry/totals.ts';
import { broke, lapse, ping, request } from './records.ts';

function sum(...records: TrafficRecord[]) {
  const totals = new Totals();
  for (const record of records) totals.add(record);
  return totals.snapshot();
}

it('has no hit rate before there are tokens', () => {
  const failed = request({ outcome: 'unreachable', tokens: undefined, dollars: undefined });
  expect(sum(failed)).toMatchObject({ requests: 1, hitRate: undefined, unpriced: { models: [] } });
});

it('counts writes against the hit rate, and pings against the savings alone', () => {
  expect(sum(request(), request(), ping())).toMatchObject({
    requests: 2,
    hitRate: 0.6,
    bill: { input: 2, output: 1, keepAlive: 0.125, total: 3.125 },
    savings: 3.875,
    pings: { hit: 1 },
  });
});

it('pays for a wasted ping once, and keeps advice out of the bill', () => {
  const effect = (enabled: boolean) => request({ effects: [{ feature: 'keep-alive', enabled, saved: 1, cost: 0 }] });
  const totals = sum(ping(), ping(), lapse(), effect(true), lapse({ enabled: false, dollars: 4 }), effect(false));
  expect(totals.bill.keepAlive).toBe(0.25);
  expect(totals.wastedPings).toEqual({ count: 2, dollars: 0.25 });
  expect(totals.features).toEqual([
    { feature: 'keep-alive', flag: '--keep-alive', enabled: true, saved: 1, cost: 0.25, net: 0.75 },
    { feature: 'keep-alive', flag: '--keep-alive', enabled: false, saved: 1, cost: 4, net: -3 },
  ]);
});

it('ranks causes by dollars, each with its latest summary', () => {
  const { breaks, misses } = sum(
    request({ break: broke('compacted', { dollars: 0.375 }) }),
    request({ break: broke('system_changed', { summary: 'first' }) }),
    request({ break: broke('system_changed', { summary: 'second' }) }),
    request({ missed: { cause: 'no_markers', tokens: 7, fix: 'Mark it.' } }),
  );
  expect(breaks).toMatchObject([
    { cause: 'system_changed', count: 2, tokens: 10_000, dollars: 0.5, summary: 'second', expected: false },
    { cause: 'compacted', count: 1, expected: true },
  ]);
  expect(misses).toMatchObject([{ cause: 'no_markers', count: 1, tokens: 7, dollars: 0, fix: 'Mark it.' }]);
});

it('names a bounded number of unpriced models', () => {
  const { unpriced, bill } = sum(
    ...Array.from({ length: 50 }, (_, n) => request({ model: `m${n}`, dollars: undefined })),
  );
  expect([unpriced.models.length, unpriced.tokens, bill.total]).toEqual([20, 50 * 1050, 0]);
});

it('gives snapshots that later traffic leaves alone', () => {
  const totals = new Totals();
  const record = request({ rewrites: ['markers'], bypass: 'error', hold: { ms: 5, ending: 'written' } });
  totals.add(record);
  const before = totals.snapshot();
  totals.add(record);
  expect(before).toMatchObject({ rewrites: { markers: 1 }, bypasses: { error: 1 }, holds: { written: 1 } });
});
