import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { DASHBOARD_FILES } from '../../grafana/files.ts';
import { panelQueries } from '../ops/support.ts';
import { startTraffic } from './support/monitored-traffic.ts';
import { type Prometheus, startAlertmanager, startPrometheus } from './support/monitoring.ts';
import { run } from './support/programs.ts';

// One story, in order. A minute of the shipped rules passes in a second.
let traffic: Awaited<ReturnType<typeof startTraffic>>;
let alertmanager: Awaited<ReturnType<typeof startAlertmanager>>;
let prometheus: Prometheus;

beforeAll(async () => {
  traffic = await startTraffic();
  alertmanager = await startAlertmanager();
  const jobs = Object.entries(traffic.deployments).map(([job, { proxy }]) => [job, [new URL(proxy.adminUrl).host]]);
  prometheus = await startPrometheus(Object.fromEntries(jobs), alertmanager);
  await seen('cachelatch_requests_total{client="leaver"}');
  await traffic.abandon(20);
});

afterAll(async () => {
  await Promise.all([prometheus?.close(), alertmanager?.close(), traffic?.close()]);
});

const PATIENCE = { timeout: 60_000, interval: 250 };

const seen = (expr: string) => vi.waitUntil(async () => (await prometheus.query(expr)).length > 0, PATIENCE);

const notified = (alert: string, labels: Record<string, string>) =>
  vi.waitFor(() => {
    const wanted = Object.entries({ ...labels, alertname: `Cachelatch${alert}` });
    const found = alertmanager.notifications.find((sent) => wanted.every(([key, value]) => sent.labels[key] === value));
    if (found) return found;
    throw new Error(`No ${alert} among ${JSON.stringify(alertmanager.notifications.map((sent) => sent.labels))}`);
  }, PATIENCE);

describe('alerts reach the webhook', () => {
  it('pages for a clock in the system prompt, with the client, the cause and the runbook', async () => {
    expect(await notified('HitRateFastBurn', { client: 'clock' })).toMatchObject({
      receiver: 'page',
      annotations: {
        description: 'The main cause now is system_changed.',
        runbook_url: 'docs/runbook.md#cachelatchhitratefastburn',
      },
    });
    expect(await notified('DollarsLost', { client: 'clock' })).toMatchObject({
      receiver: 'ticket',
      labels: { cause: 'system_changed' },
    });
  });

  it('pages in observe mode for a client that marks nothing', async () => {
    const { annotations } = await notified('HitRateFastBurn', { client: 'unmarked' });
    expect(annotations.description).toBe('The main cause now is no_markers.');
  });

  it('reports bypasses and an unpriced model', async () => {
    expect((await notified('Bypasses', { client: 'garbled' })).labels.reason).toBe('malformed');
    expect((await notified('UnpricedModel', {})).labels.model).toBe('claude-not-yet-priced');
  });

  it('pages when the upstream fails, and then when the proxy stops', async () => {
    traffic.outage.upstream.failing = true;
    expect((await notified('UpstreamErrors', { job: 'cachelatch-outage' })).receiver).toBe('page');
    await traffic.outage.proxy.close();
    expect((await notified('Down', { job: 'cachelatch-outage' })).receiver).toBe('page');
  });

  it('reports a replica that has lost Redis', async () => {
    await traffic.redis.kill();
    expect((await notified('RedisDegraded', { job: 'cachelatch-redis' })).receiver).toBe('ticket');
  });

  it('reports a process that forgets warm conversations', async () => {
    expect((await notified('StateFull', { job: 'cachelatch-cramped' })).receiver).toBe('ticket');
  });

  it('names the cause that a release brings in', async () => {
    const known = 'client:cachelatch_requests:increase1h{client="released"} offset 30s >= 50';
    await seen(known);
    traffic.release.bad = true;
    expect((await notified('NewBreakCause', { client: 'released' })).labels.cause).toBe('tools_edited');
  });

  it('reports keep-alive for a client that never comes back, and not for one that does', async () => {
    expect((await notified('KeepAliveLosingMoney', { client: 'leaver' })).receiver).toBe('ticket');
    const gainful = 'ALERTS{alertname="CachelatchKeepAliveLosingMoney", client="kept-warm"}';
    expect(await prometheus.query(`count_over_time(${gainful}[5m])`)).toEqual([]);
  });

  it('says nothing of a careful client, one that the proxy fixes, or one whose drops are expected', async () => {
    const [drops] = await prometheus.query(
      'sum(cachelatch_cache_breaks_total{client="clearer", cause="context_edited"})',
    );
    expect(drops?.values[0]).toBeGreaterThan(20);
    expect(await prometheus.query('count_over_time(ALERTS{client=~"careful|shuffler|clearer"}[5m])')).toEqual([]);
  });

  it('holds back the slow burn of a client that has been paged for', async () => {
    const slow = 'ALERTS{alertname="CachelatchHitRateSlowBurn", alertstate="firing", client="clock"} offset 2s';
    await seen(slow);
    const sent = alertmanager.notifications.filter(({ labels }) => labels.client === 'clock');
    expect(new Set(sent.map(({ labels }) => labels.alertname))).toEqual(
      new Set(['CachelatchHitRateFastBurn', 'CachelatchDollarsLost']),
    );
  });
});

it('evaluates every rule without an error', async () => {
  const { groups } = await prometheus.api<{ groups: { rules: { health: string }[] }[] }>('rules');
  expect(groups.flatMap(({ rules }) => rules).filter(({ health }) => health !== 'ok')).toEqual([]);
});

it('serves metrics that pass promtool check metrics', async () => {
  const metrics = await (await fetch(`${traffic.deployments.cachelatch.proxy.adminUrl}/metrics`)).text();
  expect(metrics).toContain('cause="system_changed"');
  expect(await run('promtool', ['check', 'metrics'], metrics)).toBe('');
});

/** Gauges of what is in flight, which a scrape may well find at zero. */
const MAY_BE_ZERO = /cachelatch_in_flight_/;

describe.each(DASHBOARD_FILES)('the $name dashboard', ({ dashboard }) => {
  const variables = dashboard.templating.list?.filter(({ type }) => type === 'query') ?? [];
  const all = Object.fromEntries(variables.map(({ name, allValue }) => [name, allValue]));
  const filled = (expr: string, chosen = {}) => {
    const values: Record<string, string> = { ...all, __range: '5m', __rate_interval: '5s', ...chosen };
    return expr.replace(/\$([a-z_]+)/g, (_, name) => values[name] ?? '');
  };

  it.each(panelQueries(dashboard))('has data in $name', async ({ expr, instant }) => {
    const values = (await prometheus.query(filled(expr), instant ? undefined : 120)).flatMap((line) => line.values);
    expect(values.filter((value) => Number.isFinite(value) && (value !== 0 || MAY_BE_ZERO.test(expr)))).not.toEqual([]);
  });

  it('narrows to the chosen client', async () => {
    const clients = new Set<string>();
    for (const { expr } of panelQueries(dashboard)) {
      const lines = await prometheus.query(filled(expr, { client: 'clock' }));
      for (const { labels } of lines) if (labels.client) clients.add(labels.client);
    }
    expect(clients).toEqual(new Set(['clock']));
  });

  it.each(variables)('offers values for $name', async ({ query }) => {
    const [, series = '', label] = /^label_values\((.*), (\w+)\)$/.exec(query as string) ?? [];
    const values = await prometheus.api<string[]>(`label/${label}/values`, { 'match[]': filled(series) });
    expect(values.length).toBeGreaterThan(1);
  });

  it('marks where a proxy started', async () => {
    const [start] = await prometheus.query(filled(dashboard.annotations?.list?.[0]?.expr ?? ''));
    expect(Math.abs((start?.values[0] ?? 0) - performance.timeOrigin)).toBeLessThan(2000);
  });
});
