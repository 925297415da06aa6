import type { Dashboard } from '@grafana/grafana-foundation-sdk/dashboard';
import { BREAK_CAUSES, MISS_CAUSES } from '../src/attribution/causes.ts';
import { METRICS } from '../src/telemetry/catalogue.ts';
import { health } from './health.ts';
import { layOut } from './layout.ts';
import { wasted } from './measures.ts';
import { graph, stat, table } from './panels.ts';
import { EXPECTED_CAUSES, JOB, nonZero, perHour, perMinute, ratio, total, UNEXPECTED } from './promql.ts';

const CULPRIT = ['client', 'model', 'cause'];
const FIXES = Object.fromEntries(
  Object.entries({ ...BREAK_CAUSES, ...MISS_CAUSES }).map(([cause, { fix }]) => [cause, fix]),
);
const breaks = total(METRICS.breaks, { where: UNEXPECTED });

const totals = [
  stat({
    title: 'Breaks',
    about: 'Requests that read less than their parent left cached, without expected drops.',
    unit: 'short',
    expr: `round(${breaks})`,
  }),
  stat({
    title: 'Requests that broke',
    about: 'Breaks over requests.',
    unit: 'percentunit',
    expr: ratio(breaks, total(METRICS.requests)),
  }),
  stat({
    title: 'Lost to breaks',
    about: 'Paid for tokens that had been cached, over the price of a read.',
    unit: 'currencyUSD',
    expr: total(METRICS.lostDollars, { where: UNEXPECTED }),
  }),
  stat({
    title: 'Missed',
    about: 'Paid for tokens that came again but had never been cached, over the price of a read.',
    unit: 'currencyUSD',
    expr: total(METRICS.missedDollars),
  }),
  stat({
    title: 'Expected drops',
    about: 'Paid for compaction and context editing. No other panel here counts them, and no alert does.',
    unit: 'currencyUSD',
    expr: total(METRICS.lostDollars, { where: { cause: EXPECTED_CAUSES } }),
  }),
  stat({
    title: 'Alerts firing',
    about: 'For all clients and models.',
    unit: 'short',
    expr: `count(ALERTS{${JOB}, alertstate="firing"}) or vector(0)`,
  }),
  table({
    title: 'What to fix first',
    about: 'Breaks and missed prefixes, dearest first. The inspector and the log have the block that changed.',
    span: 24,
    keys: CULPRIT,
    columns: [
      { name: 'dollars', unit: 'currencyUSD', expr: nonZero(wasted(total, 'Dollars', CULPRIT)) },
      { name: 'tokens', unit: 'short', expr: nonZero(wasted(total, 'Tokens', CULPRIT)) },
    ],
    note: { name: 'fix', key: 'cause', texts: FIXES },
  }),
];

const breakdown = (label: string) => [
  graph({
    title: `Breaks a minute by ${label}`,
    about: 'Without expected drops.',
    span: 8,
    unit: 'short',
    stacked: true,
    lines: { [`{{${label}}}`]: nonZero(perMinute(METRICS.breaks, { by: [label], where: UNEXPECTED })) },
  }),
  graph({
    title: `Tokens wasted a minute by ${label}`,
    about: 'Breaks and missed prefixes.',
    span: 8,
    unit: 'short',
    stacked: true,
    lines: { [`{{${label}}}`]: nonZero(wasted(perMinute, 'Tokens', [label])) },
  }),
  graph({
    title: `Dollars wasted an hour by ${label}`,
    about: 'Breaks and missed prefixes, over the price of a read.',
    span: 8,
    unit: 'currencyUSD',
    stacked: true,
    lines: { [`{{${label}}}`]: nonZero(wasted(perHour, 'Dollars', [label])) },
  }),
];

export const breaksAndHealth: Dashboard = layOut({
  uid: 'cachelatch-breaks',
  title: 'cachelatch: breaks and health',
  rows: {
    'Over the time range': totals,
    'By cause': breakdown('cause'),
    'By client': breakdown('client'),
    'By model': breakdown('model'),
    ...health,
  },
});
