export interface MetricSpec {
  name: `cachelatch_${string}`;
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  labels: readonly string[];
  buckets?: readonly number[];
}

type Key =
  | 'requests'
  | 'inputTokens'
  | 'outputTokens'
  | 'unpricedTokens'
  | 'spend'
  | 'direct'
  | 'savings'
  | 'breaks'
  | 'lostTokens'
  | 'lostDollars'
  | 'missedTokens'
  | 'missedDollars'
  | 'rewrites'
  | 'bypasses'
  | 'holds'
  | 'pings'
  | 'wastedPings'
  | 'featureSaved'
  | 'featureCost'
  | 'idleGap'
  | 'firstByte'
  | 'overhead'
  | 'inFlightRequests'
  | 'inFlightBytes'
  | 'stateBytes'
  | 'forgotten'
  | 'storeErrors'
  | 'storeDegraded'
  | 'buildInfo';

const declare =
  (type: MetricSpec['type']) =>
  (name: string, labels: string[], help: string, buckets?: number[]): MetricSpec => ({
    name: `cachelatch_${name}`,
    type,
    labels,
    help,
    buckets,
  });
const counter = declare('counter');
const gauge = declare('gauge');
const histogram = declare('histogram');
const WHO = ['client', 'model'];

/** Every metric, declared once. The registry, the docs' table and the dashboards are made from this. */
export const METRICS: Record<Key, MetricSpec> = {
  requests: counter('requests_total', [...WHO, 'outcome'], 'Messages requests, by how they ended.'),
  inputTokens: counter(
    'input_tokens_total',
    [...WHO, 'cache'],
    'Input tokens of client requests, by cache state: read, write_5m, write_1h or none.',
  ),
  outputTokens: counter('output_tokens_total', WHO, 'Output tokens.'),
  unpricedTokens: counter(
    'unpriced_tokens_total',
    WHO,
    'Tokens left out of every dollar figure: their model has no price.',
  ),
  spend: counter('spend_dollars_total', [...WHO, 'part'], 'Dollars billed, by part: input, output or keep_alive.'),
  direct: counter(
    'estimated_direct_dollars_total',
    WHO,
    'Estimated input bill of the same requests without the proxy.',
  ),
  savings: gauge(
    'estimated_savings_dollars',
    WHO,
    'Estimated direct bill minus input and keep-alive spend since the start. Can be negative.',
  ),
  breaks: counter('cache_breaks_total', [...WHO, 'cause'], 'Requests that read less than their parent left cached.'),
  lostTokens: counter('lost_tokens_total', [...WHO, 'cause'], 'Cached tokens that breaks failed to read.'),
  lostDollars: counter(
    'lost_dollars_total',
    [...WHO, 'cause'],
    'Dollars paid for lost tokens, over the price of a read.',
  ),
  missedTokens: counter('missed_tokens_total', [...WHO, 'cause'], 'Tokens that came again but had never been cached.'),
  missedDollars: counter(
    'missed_dollars_total',
    [...WHO, 'cause'],
    'Dollars paid for missed tokens, over the price of a read.',
  ),
  rewrites: counter('rewrites_total', ['client', 'rule'], 'Requests that a rule or repair changed.'),
  bypasses: counter(
    'bypasses_total',
    ['client', 'reason'],
    "Requests sent as the client's bytes because of a doubt or limit.",
  ),
  holds: counter('holds_total', ['client', 'ending'], 'Requests held for a sibling to write their prefix.'),
  pings: counter('keep_alive_pings_total', [...WHO, 'result'], 'Keep-alive pings, by result: hit, miss or error.'),
  wastedPings: counter('keep_alive_wasted_pings_total', WHO, 'Pings whose conversation did not come back in time.'),
  featureSaved: counter(
    'feature_saved_dollars_total',
    [...WHO, 'feature', 'enabled'],
    'Estimated dollars that an opt-in feature saved (enabled="true") or would have saved, before its cost.',
  ),
  featureCost: counter(
    'feature_cost_dollars_total',
    [...WHO, 'feature', 'enabled'],
    'Dollars that an opt-in feature cost (enabled="true") or would have cost.',
  ),
  idleGap: histogram(
    'idle_gap_seconds',
    ['client'],
    "Time from one request's start to the next in its conversation.",
    [5, 15, 60, 120, 240, 300, 600, 1200, 1800, 3600, 7200],
  ),
  firstByte: histogram(
    'first_byte_seconds',
    ['model'],
    "Time from forwarding a request to the upstream's response headers.",
    [0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 300],
  ),
  overhead: histogram(
    'overhead_seconds',
    [],
    'Time from the last byte of a request to forwarding it, without holds.',
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5],
  ),
  inFlightRequests: gauge('in_flight_requests', [], 'Requests being relayed now, on any route.'),
  inFlightBytes: gauge('in_flight_bytes', [], 'Bytes of request bodies held now.'),
  stateBytes: gauge('state_bytes', [], 'Estimated size of the conversations and ledger held in this process.'),
  forgotten: counter(
    'forgotten_conversations_total',
    [],
    'Warm conversations dropped because `state-mb` was full. 0 with Redis.',
  ),
  storeErrors: counter('store_errors_total', [], 'Redis calls that failed or missed their deadline.'),
  storeDegraded: gauge('store_degraded', [], '1 while Redis is unreachable and local state is in use.'),
  buildInfo: gauge('build_info', ['version', 'mode'], 'Always 1.'),
};
