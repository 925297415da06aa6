import type { Dashboard } from '@grafana/grafana-foundation-sdk/dashboard';
import { METRICS } from '../src/telemetry/catalogue.ts';
import { FEATURE_FLAGS } from '../src/telemetry/record.ts';
import { layOut } from './layout.ts';
import { featureNet, hitRate, inputSpend, readShare, savings, wasted, writeAmplification } from './measures.ts';
import { graph, heatmap, stat, table } from './panels.ts';
import { type Filter, nonZero, perHour, perMinute, perSecond, ratio, total } from './promql.ts';

const WHO = ['client', 'model'];
const KEEP_ALIVE: Filter = { feature: ['keep-alive'], enabled: ['true'] };
const HIT_RATE = 'Tokens read, over the tokens that a perfect client would have read. New text is in neither.';

// Prometheus 3 stores the bound 300 as "300.0", and Prometheus 2 as "300".
const gapsUpTo = (seconds: number): string =>
  total(METRICS.idleGap, { by: ['client'], where: { le: [`${seconds}`, `${seconds}.0`] } }, '_bucket');
const gaps = total(METRICS.idleGap, { by: ['client'] }, '_count');

const totals = [
  stat({ title: 'Spend', about: 'Input, output and keep-alive.', unit: 'currencyUSD', expr: total(METRICS.spend) }),
  stat({
    title: 'Estimated savings',
    about: 'The estimated input bill without the proxy, minus input and keep-alive spend. Can be negative.',
    unit: 'currencyUSD',
    expr: savings(total),
    goodFrom: 0,
  }),
  stat({
    title: 'Still wasted',
    about: 'Paid for breaks and missed prefixes, over the price of a read. The other dashboard has the causes.',
    unit: 'currencyUSD',
    expr: wasted(total, 'Dollars'),
  }),
  stat({ title: 'Hit rate', about: HIT_RATE, unit: 'percentunit', expr: hitRate(total), goodFrom: 0.9 }),
  stat({
    title: 'Read share',
    about: 'Tokens read, over all input tokens.',
    unit: 'percentunit',
    expr: readShare(total),
  }),
  stat({
    title: 'Unpriced tokens',
    about: 'Tokens of models that have no price. Every dollar figure leaves them out.',
    unit: 'short',
    expr: `${total(METRICS.unpricedTokens)} or vector(0)`,
  }),
];

const spend = [
  graph({
    title: 'Spend an hour',
    about: 'By part of the bill.',
    unit: 'currencyUSD',
    stacked: true,
    lines: { '{{part}}': nonZero(perHour(METRICS.spend, { by: ['part'] })) },
  }),
  graph({
    title: 'Input bill an hour, with and without the proxy',
    about: 'The gap between the lines is the estimated saving, after keep-alive.',
    unit: 'currencyUSD',
    lines: { billed: inputSpend(perHour), 'direct (estimate)': perHour(METRICS.direct) },
    colors: { billed: 'green', 'direct (estimate)': 'orange' },
  }),
  table({
    title: 'By client and model',
    about: 'Over the time range.',
    span: 24,
    keys: WHO,
    columns: [
      { name: 'spend', unit: 'currencyUSD', expr: total(METRICS.spend, { by: WHO }) },
      { name: 'estimated savings', unit: 'currencyUSD', expr: savings(total, WHO) },
      { name: 'still wasted', unit: 'currencyUSD', expr: wasted(total, 'Dollars', WHO) },
      { name: 'hit rate', unit: 'percentunit', expr: hitRate(total, WHO) },
      { name: 'requests', unit: 'short', expr: `round(${total(METRICS.requests, { by: WHO })})` },
      { name: 'output tokens', unit: 'short', expr: total(METRICS.outputTokens, { by: WHO }) },
    ],
  }),
];

const cache = [
  graph({
    title: 'Input tokens a minute',
    about: 'By cache state.',
    span: 8,
    unit: 'short',
    stacked: true,
    lines: { '{{cache}}': perMinute(METRICS.inputTokens, { by: ['cache'] }) },
    colors: { read: 'green', write_5m: 'orange', write_1h: 'red', none: 'blue' },
  }),
  graph({
    title: 'Hit rate by client',
    about: HIT_RATE,
    span: 8,
    unit: 'percentunit',
    lines: { '{{client}}': hitRate(perSecond, ['client']) },
  }),
  graph({
    title: 'Write amplification',
    about: 'How many times each new token was paid for. A perfect client has 1.',
    span: 8,
    unit: 'short',
    lines: { '{{client}}': writeAmplification(perSecond, ['client']) },
  }),
  heatmap({
    title: 'Idle gaps',
    about: 'Time between the starts of two requests in a conversation, for all models.',
    expr: perMinute(METRICS.idleGap, { by: ['le'] }, '_bucket'),
  }),
  table({
    title: 'Gaps that outlast a TTL',
    about: 'A 1h TTL or keep-alive can save the gaps of 5 to 60 minutes. For all models.',
    keys: ['client'],
    columns: [
      { name: '5 to 60 minutes', unit: 'percentunit', expr: ratio(`${gapsUpTo(3600)} - ${gapsUpTo(300)}`, gaps) },
      { name: 'over an hour', unit: 'percentunit', expr: ratio(`${gaps} - ${gapsUpTo(3600)}`, gaps) },
      { name: 'gaps', unit: 'short', expr: `round(${gaps})` },
    ],
  }),
];

const features = [
  table({
    title: 'Advice: what a flag would have saved',
    about: 'Estimated from this traffic, after its cost. Features can save the same tokens, so do not add rows up.',
    keys: ['client', 'feature'],
    columns: [
      { name: 'would save', unit: 'currencyUSD', expr: nonZero(featureNet(total, false, ['client', 'feature'])) },
    ],
    note: { name: 'flag', key: 'feature', texts: FEATURE_FLAGS },
  }),
  table({
    title: 'Features that are on',
    about: 'Estimated savings over the time range, after their cost.',
    keys: ['client', 'feature'],
    columns: [
      { name: 'net saving', unit: 'currencyUSD', expr: nonZero(featureNet(total, true, ['client', 'feature'])) },
    ],
  }),
  graph({
    title: 'Keep-alive dollars an hour',
    about: 'A ping is paid for during a pause, and saves when the conversation resumes.',
    unit: 'currencyUSD',
    lines: {
      'saved (estimate)': perHour(METRICS.featureSaved, { where: KEEP_ALIVE }),
      spent: perHour(METRICS.featureCost, { where: KEEP_ALIVE }),
    },
    colors: { 'saved (estimate)': 'green', spent: 'orange' },
  }),
  graph({
    title: 'Keep-alive pings an hour',
    about: 'By result. A ping is also counted as wasted once its conversation has failed to come back.',
    unit: 'short',
    lines: { '{{result}}': perHour(METRICS.pings, { by: ['result'] }), wasted: perHour(METRICS.wastedPings) },
  }),
];

export const cost: Dashboard = layOut({
  uid: 'cachelatch-cost',
  title: 'cachelatch: cost and hit rate',
  rows: { 'Over the time range': totals, Spend: spend, Cache: cache, 'Opt-in features': features },
});
