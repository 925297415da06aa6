import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { ModelCatalog } from '../api/models.ts';
import { promptTokens, type Tokens } from '../api/pricing.ts';
import { BREAK_CAUSES, MISS_CAUSES } from '../attribution/causes.ts';
import { METRICS, type MetricSpec } from './catalogue.ts';
import { BYPASSES, FEATURE_FLAGS, OUTCOMES, PING_RESULTS, type RequestRecord, type TrafficRecord } from './record.ts';
import { CappedLabel, Series } from './series.ts';

type Name = keyof typeof METRICS;
/** Gauges that are read when Prometheus asks. */
export type Readings = Partial<Record<Name, () => number>>;

const MAX_CLIENTS = 40;
const MAX_MODELS = 40;
/** Each pair that starts at zero adds about a hundred series. Later ones appear as they count. */
const MAX_ZEROED_PAIRS = 100;
/** These fail `promtool check metrics`. */
const MISNAMED = ['nodejs_active_handles_total', 'nodejs_active_requests_total', 'nodejs_active_resources_total'];

export class Metrics {
  readonly registry: Registry = new Registry();
  readonly #series = new Map<Name, Series>();
  readonly #histograms = new Map<Name, Histogram>();
  readonly #clients = new CappedLabel(MAX_CLIENTS);
  readonly #models = new CappedLabel(MAX_MODELS);
  readonly #zeroed = new Set<string>();
  readonly #catalog: ModelCatalog;

  constructor(catalog: ModelCatalog, build: { version: string; mode: string }, readings: Readings) {
    this.#catalog = catalog;
    for (const [name, spec] of Object.entries(METRICS) as [Name, MetricSpec][])
      this.#declare(name, spec, readings[name]);
    this.#add('buildInfo', 1, build.version, build.mode);
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    for (const name of MISNAMED) this.registry.removeSingleMetric(name);
  }

  add(record: TrafficRecord): void {
    // Only what the upstream accepted, or what we know, may take up one of the labels.
    const isReal = record.type !== 'request' || record.tokens !== undefined;
    const client = this.#clients.label(record.client, isReal || this.#clients.isHalfEmpty);
    const isKnown = this.#catalog.lists(record.model);
    const model = isKnown ? record.model : this.#models.label(record.model, isReal);
    this.#startAtZero(client, model);
    if (record.type === 'request') return this.#addRequest(record, client, model);
    const dollars = record.dollars ?? 0;
    if (record.type === 'ping') {
      this.#add('pings', 1, client, model, record.result);
      this.#add('spend', dollars, client, model, 'keep_alive');
      this.#add('savings', -dollars, client, model);
      this.#add('featureCost', dollars, client, model, 'keep-alive', 'true');
      if (record.tokens && record.dollars === undefined)
        this.#add('unpricedTokens', promptTokens(record.tokens), client, model);
    } else if (record.enabled) this.#add('wastedPings', record.pings, client, model);
    else this.#add('featureCost', dollars, client, model, 'keep-alive', 'false');
  }

  #addRequest(record: RequestRecord, client: string, model: string): void {
    const { tokens, dollars, break: broke, missed } = record;
    this.#add('requests', 1, client, model, record.outcome);
    if (tokens) this.#addTokens(tokens, client, model);
    if (dollars) {
      this.#add('spend', dollars.input, client, model, 'input');
      this.#add('spend', dollars.output, client, model, 'output');
      this.#add('direct', dollars.direct, client, model);
      this.#add('savings', dollars.direct - dollars.input, client, model);
    } else if (tokens) this.#add('unpricedTokens', promptTokens(tokens) + tokens.output, client, model);
    if (broke) {
      this.#add('breaks', 1, client, model, broke.cause);
      this.#add('lostTokens', broke.tokens, client, model, broke.cause);
      this.#add('lostDollars', broke.dollars ?? 0, client, model, broke.cause);
    }
    if (missed) {
      this.#add('missedTokens', missed.tokens, client, model, missed.cause);
      this.#add('missedDollars', missed.dollars ?? 0, client, model, missed.cause);
    }
    for (const rule of record.rewrites) this.#add('rewrites', 1, client, rule);
    if (record.bypass) this.#add('bypasses', 1, client, record.bypass);
    if (record.hold) this.#add('holds', 1, client, record.hold.ending);
    for (const { feature, enabled, saved, cost } of record.effects ?? []) {
      this.#add('featureSaved', saved, client, model, feature, String(enabled));
      this.#add('featureCost', cost, client, model, feature, String(enabled));
    }
    if (record.idleMs !== undefined) this.#histograms.get('idleGap')?.observe({ client }, record.idleMs / 1000);
    if (record.firstByteMs !== undefined)
      this.#histograms.get('firstByte')?.observe({ model }, record.firstByteMs / 1000);
    this.#histograms.get('overhead')?.observe(record.overheadMs / 1000);
  }

  #addTokens({ read, write5m, write1h, uncached, output }: Tokens, client: string, model: string): void {
    this.#add('inputTokens', read, client, model, 'read');
    this.#add('inputTokens', write5m, client, model, 'write_5m');
    this.#add('inputTokens', write1h, client, model, 'write_1h');
    this.#add('inputTokens', uncached, client, model, 'none');
    this.#add('outputTokens', output, client, model);
  }

  /** `increase()` cannot see a series go from absent to 1, so the first break of a kind would never alert. */
  #startAtZero(client: string, model: string): void {
    if (this.#zeroed.size >= MAX_ZEROED_PAIRS || this.#zeroed.has(`${client} ${model}`)) return;
    this.#zeroed.add(`${client} ${model}`);
    const zero = (names: Name[], values: readonly string[], ...more: string[]): void => {
      for (const name of names) for (const value of values) this.#add(name, 0, client, model, value, ...more);
    };
    zero(['breaks', 'lostTokens', 'lostDollars'], Object.keys(BREAK_CAUSES));
    zero(['missedTokens', 'missedDollars'], Object.keys(MISS_CAUSES));
    zero(['requests'], OUTCOMES);
    zero(['pings'], PING_RESULTS);
    zero(['spend'], ['input', 'output', 'keep_alive']);
    zero(['featureSaved', 'featureCost'], Object.keys(FEATURE_FLAGS), 'false');
    zero(['featureSaved', 'featureCost'], ['keep-alive'], 'true');
    for (const name of ['wastedPings', 'unpricedTokens', 'direct', 'savings'] as const)
      this.#add(name, 0, client, model);
    for (const reason of BYPASSES) this.#add('bypasses', 0, client, reason);
  }

  #add(name: Name, amount: number, ...labels: string[]): void {
    // prom-client would fail the whole page for a counter that is negative or infinite.
    if (Number.isFinite(amount) && (amount >= 0 || METRICS[name].type === 'gauge'))
      this.#series.get(name)?.add(labels, amount);
  }

  #declare(key: Name, { name, type, help, labels, buckets }: MetricSpec, reading: (() => number) | undefined): void {
    const options = { name, help, labelNames: labels, registers: [this.registry] };
    if (type === 'histogram')
      return void this.#histograms.set(key, new Histogram({ ...options, buckets: [...(buckets ?? [])] }));
    const series = new Series();
    this.#series.set(key, series);
    const collect = (): void => {
      metric.reset();
      if (reading) metric.inc(reading());
      series.forEach((values, total) => metric.labels(...values).inc(total));
    };
    const metric: Counter | Gauge =
      type === 'counter' ? new Counter({ ...options, collect }) : new Gauge({ ...options, collect });
  }
}
