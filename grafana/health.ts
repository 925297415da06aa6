import { METRICS } from '../src/telemetry/catalogue.ts';
import { graph, type Panel, table } from './panels.ts';
import { JOB, nonZero, perMinute, quantile, series } from './promql.ts';

const third = { span: 8, unit: 'short' } as const;

const work = [
  graph({
    ...third,
    title: 'Rewrites a minute',
    about: 'Requests that a rule or repair changed, for all models.',
    lines: { '{{rule}}': nonZero(perMinute(METRICS.rewrites, { by: ['rule'] })) },
  }),
  graph({
    ...third,
    title: 'Holds a minute',
    about: 'Requests that waited for a sibling to write their prefix, by how the wait ended. For all models.',
    lines: { '{{ending}}': nonZero(perMinute(METRICS.holds, { by: ['ending'] })) },
  }),
  graph({
    ...third,
    title: 'Bypasses a minute',
    about: "Requests sent as the client's bytes because of a doubt or a limit, for all models. Normally empty.",
    lines: { '{{reason}}': nonZero(perMinute(METRICS.bypasses, { by: ['reason'] })) },
  }),
];

const traffic = [
  graph({
    ...third,
    title: 'Requests a minute',
    about: 'By how they ended.',
    stacked: true,
    lines: { '{{outcome}}': nonZero(perMinute(METRICS.requests, { by: ['outcome'] })) },
    colors: { ok: 'green' },
  }),
  graph({
    ...third,
    title: "Upstream's time to first byte",
    about: 'From forwarding a request to its response headers, for all clients.',
    unit: 's',
    lines: {
      '{{model}} median': quantile(0.5, METRICS.firstByte, ['model']),
      '{{model}} p95': quantile(0.95, METRICS.firstByte, ['model']),
    },
  }),
  graph({
    ...third,
    title: 'Time that the proxy adds',
    about: "From a request's last byte to forwarding it, without holds. For all clients and models.",
    unit: 's',
    lines: { median: quantile(0.5, METRICS.overhead), p99: quantile(0.99, METRICS.overhead) },
  }),
];

const processes = [
  table({
    title: 'Replicas',
    about: 'Those that answer now.',
    span: 8,
    keys: ['instance', 'version', 'mode'],
    columns: [
      {
        name: 'uptime',
        unit: 's',
        expr: `max by (instance, version, mode) (${series(METRICS.buildInfo)} * on (job, instance) group_left () (time() - process_start_time_seconds{${JOB}}))`,
      },
    ],
  }),
  graph({
    ...third,
    title: 'Requests in flight',
    about: 'On any route.',
    lines: { '{{instance}}': series(METRICS.inFlightRequests) },
  }),
  graph({
    ...third,
    title: 'State',
    about:
      'All should be zero. Forgotten: warm conversations that did not fit in state-mb. Degraded: 1 while Redis is away.',
    lines: {
      '{{instance}} forgotten a minute': perMinute(METRICS.forgotten, { by: ['instance'] }),
      '{{instance}} Redis degraded': series(METRICS.storeDegraded),
      '{{instance}} Redis errors a minute': perMinute(METRICS.storeErrors, { by: ['instance'] }),
    },
  }),
  graph({
    ...third,
    title: 'CPU',
    about: 'Of one core, which is about all that a replica can use.',
    unit: 'percentunit',
    lines: { '{{instance}}': `rate(process_cpu_seconds_total{${JOB}}[$__rate_interval])` },
  }),
  graph({
    ...third,
    title: 'Memory',
    about: 'Resident memory, and the two parts of it that have limits.',
    unit: 'bytes',
    lines: {
      '{{instance}} resident': `process_resident_memory_bytes{${JOB}}`,
      '{{instance}} state': series(METRICS.stateBytes),
      '{{instance}} bodies in flight': series(METRICS.inFlightBytes),
    },
  }),
  graph({
    ...third,
    title: 'Event loop delay',
    about: 'The 99th percentile. It holds up every stream on the replica.',
    unit: 's',
    lines: { '{{instance}}': `nodejs_eventloop_lag_p99_seconds{${JOB}}` },
  }),
];

export const health: Record<string, Panel[]> = { 'What the proxy did': work, Traffic: traffic, Processes: processes };
