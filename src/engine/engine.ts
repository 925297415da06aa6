import { randomInt } from 'node:crypto';
import { parseBetas } from '../api/betas.ts';
import { ModelCatalog } from '../api/models.ts';
import { TextCache } from '../attribution/texts.ts';
import type { Clock } from '../clock.ts';
import { keepsText, repairsFor } from '../config/features.ts';
import type { Settings } from '../config/settings.ts';
import { type Headers, headerOf, identify } from '../conversation/identity.ts';
import { bindingKeyOf, lineageKeys, orderKeys, sharedPositions, tallyKeys } from '../conversation/keys.ts';
import { describe, type Request } from '../conversation/request.ts';
import { type Probes, type Situation, situate } from '../conversation/situation.ts';
import { type Hash, hashText } from '../prompt/hash.ts';
import { readOptions } from '../prompt/params.ts';
import { readPrompt } from '../prompt/prompt.ts';
import { RunCache } from '../prompt/runs.ts';
import type { Put, Store } from '../store/store.ts';
import type { Sink } from '../telemetry/record.ts';
import { leaseOn, leasePositions } from '../warmth/hold.ts';
import { KeepAlive } from '../warmth/keep-alive.ts';
import type { PingTransport } from '../warmth/ping-request.ts';

export interface EngineOptions {
  settings: Settings;
  clock: Clock;
  store: Store;
  report: Sink;
  /** Sends keep-alive pings. */
  ping?: PingTransport;
}

const MEGABYTE = 2 ** 20;
/** Beside the state, and as a share of it. */
const RUN_CACHE_SHARE = 1 / 4;
/** A claim on a tool order outlives the request that made it only if that request dies unseen. */
const ORDER_CLAIM_MS = 60_000;

/** What all requests share. It does no I/O of its own; a `Passage` takes one request through it. */
export class Engine {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly store: Store;
  readonly report: Sink;
  readonly models: ModelCatalog;
  readonly texts: TextCache;
  readonly keepAlive: KeepAlive;
  readonly #runs: RunCache;
  #serial = 0;

  constructor(options: EngineOptions) {
    const { settings, clock, store, report } = options;
    this.keepAlive = new KeepAlive(options);
    this.settings = settings;
    this.clock = clock;
    this.store = store;
    this.report = report;
    this.models = new ModelCatalog(settings.models);
    this.#runs = new RunCache(settings.stateMb * MEGABYTE * RUN_CACHE_SHARE, clock);
    this.texts = new TextCache(settings.textMb * MEGABYTE, clock);
  }

  nextSerial(): number {
    return ++this.#serial;
  }

  /** Unique across replicas too. */
  newId(): Hash {
    return randomInt(1, 2 ** 48 - 1);
  }

  /** Throws `Unreadable`. */
  read(body: Buffer, headers: Headers, client: string): Request {
    const identity = identify(headers, this.settings.upstream, client);
    return this.reread({ identity }, body, parseBetas(headerOf(headers, 'anthropic-beta')));
  }

  /** Another body from the same sender. */
  reread({ identity }: Pick<Request, 'identity'>, body: Buffer, betas: readonly string[]): Request {
    const prompt = readPrompt(body, this.#runs, hashText(identity.credential));
    return describe(identity, prompt, readOptions(prompt), betas);
  }

  /** The one round trip to the store. It also claims the tool order and leases the prefix, so that siblings agree. */
  async recall(id: Hash, request: Request): Promise<Situation> {
    const { settings } = this;
    const { identity, prompt, options, prefixes } = request;
    const continues = options.thread === 'continue';
    const probes: Probes = {
      lineage: lineageKeys(request),
      positions: continues ? [] : sharedPositions(request),
      leased: continues ? [] : leasePositions(request, settings.holdMinTokens),
    };
    const fleetingKeys = probes.positions.map((position) => prefixes.key(position));
    const claims: Put[] = probes.leased.map((position) => leaseOn(request, position, id, !options.stream));
    if (prompt.toolCount > 1 && request.hasToolCall) fleetingKeys.push(...orderKeys(request));
    else if (prompt.toolCount > 1) {
      const tools = prompt.blocks.slice(0, prompt.toolCount).map(({ hash }) => hash);
      for (const key of orderKeys(request))
        claims.push({ key, record: { kind: 'order', tools, pending: true }, ttlMs: ORDER_CLAIM_MS });
    }
    const binding = keepsText(repairsFor(settings, identity.client)) ? bindingKeyOf(request) : undefined;
    const trace = identity.session ? identity.speaker : undefined;
    const recalled = await this.store.recall({
      credential: identity.credential,
      keys: binding === undefined ? probes.lineage : [...probes.lineage, binding],
      fleetingKeys,
      claims,
      tallies: tallyKeys(request),
      trace,
    });
    return situate({
      id,
      now: this.clock.now(),
      settings,
      model: this.models.get(options.model),
      request,
      probes,
      recalled,
    });
  }
}
