import { randomBytes } from 'node:crypto';
import type { Logger } from 'pino';
import type { Cancel, Clock } from '../../clock.ts';
import type { Hash } from '../../prompt/hash.ts';
import { type MemoryStore, NO_SCOPE } from '../memory.ts';
import type { Origin } from '../shelf.ts';
import {
  type Changes,
  isClaimable,
  keysOf,
  type Put,
  type Query,
  type Recalled,
  type Signal,
  type Store,
} from '../store.ts';
import { Codec } from './codec.ts';
import type { Connection } from './connection.ts';
import { Link } from './link.ts';
import { Mirror } from './mirror.ts';
import type { Answer, Step } from './script.ts';

export interface RedisOptions {
  url: string;
  secret: string | undefined;
  timeoutMs: number;
  local: MemoryStore;
  clock: Clock;
  logger: Logger;
}

/** Only a request with far more markers than the API takes asks for more. It must not hold up Redis. */
const MAX_QUERY_KEYS = 2000;
/** A drop that is forgotten leaves a stale record to expire by itself. */
const KEPT_DROPS = 20_000;
const NOTHING = Buffer.alloc(0);

/** State shared by replicas. All that passes through is also kept locally, to stand in for Redis and to restore it. */
export class RedisStore implements Store {
  readonly started: Promise<unknown>;
  /** Redis has what the local copy drops. */
  readonly forgotten = 0;
  readonly #replica = randomBytes(9).toString('base64url');
  readonly #local: MemoryStore;
  readonly #clock: Clock;
  readonly #codec: Codec;
  readonly #mirror: Mirror;
  readonly #link: Link;
  readonly #drops: Extract<Step, { 0: 'drop' }>[] = [];

  constructor({ url, secret, timeoutMs, local, clock, logger }: RedisOptions) {
    this.#local = local;
    this.#clock = clock;
    this.#codec = new Codec(secret, logger);
    this.#mirror = new Mirror(local, this.#codec, clock);
    this.#link = new Link({
      url,
      timeoutMs,
      clock,
      logger,
      replica: this.#replica,
      stamp: () => this.#mirror.newOrigin().stamp,
      onMessage: (message) => this.#hear(message),
      replay: (connection, since) => this.#replay(connection, since),
    });
    this.started = this.#link.started;
  }

  get bytes(): number {
    return this.#local.bytes;
  }

  get errors(): number {
    return this.#link.errors;
  }

  get degraded(): boolean {
    return !this.#link.connection.isHealthy;
  }

  async recall(query: Query): Promise<Recalled> {
    const { connection } = this.#link;
    const origin = this.#mirror.newOrigin();
    if (!connection.isOpen || keysOf(query).length + query.claims.length > MAX_QUERY_KEYS) {
      return this.#local.recall(query, origin);
    }
    const expectedScope = this.#local.scopeOf(query.credential);
    // Even an answer that will not be waited for is asked for, as Redis has to know of the claims.
    const asking = this.#ask(connection, query, expectedScope, origin);
    const answer = connection.isHealthy ? await asking : undefined;
    if (!answer) return this.#local.recall(query, this.#mirror.newOrigin());

    const recalled = this.#mirror.absorb(query, origin, answer);
    if (recalled.scope !== expectedScope) {
      // Text that was claimed has been sealed for the wrong scope.
      const won = query.claims.filter(({ key }) => isClaimable(recalled.records.get(key)));
      this.commit(recalled.scope, { puts: won.filter(({ record }) => record.kind === 'text') });
    }
    return recalled;
  }

  commit(scope: string, changes: Changes): void {
    const { credential, drops = [], puts = [], touches = [], tallies = [], trace, signal } = changes;
    const { connection } = this.#link;
    const origin = this.#mirror.newOrigin();
    if (credential) connection.add(['tie', credential, scope]);
    for (const key of drops) {
      this.#drops.push(['drop', scope, String(key), origin.stamp]);
      connection.add(this.#drops.at(-1)!);
    }
    if (this.#drops.length > 2 * KEPT_DROPS) this.#drops.splice(0, KEPT_DROPS);
    for (const put of puts) this.#put(connection, scope, put, origin);
    for (const key of touches) connection.add(['touch', scope, String(key)]);
    for (const { key, increments } of tallies) connection.add(['add', scope, String(key), increments]);
    if (trace) this.#put(connection, NO_SCOPE, trace, origin);
    if (signal) connection.add(['publish', `${this.#replica} ${signal.owner} ${signal.signal}`]);
    // Last, because a listener to the signal may commit in its turn.
    this.#local.commit(scope, changes, origin);
    if (connection.isFull) void connection.drain();
  }

  flush(): Promise<void> {
    return this.#link.connection.flush();
  }

  onSignal(owner: Hash, listener: (signal: Signal) => void): Cancel {
    return this.#local.onSignal(owner, listener);
  }

  close(): Promise<void> {
    return this.#link.close();
  }

  #ask(connection: Connection, query: Query, scope: string, origin: Origin): Promise<Answer | undefined> {
    const { credential, claims, tallies, trace } = query;
    const values = claims.map((claim) => this.#encode(scope, claim, origin) ?? NOTHING);
    const step: Step = [
      'recall',
      credential,
      keysOf(query).map(String),
      claims.map(({ key }, at) => [String(key), values[at]!.length]),
      tallies.map(String),
      trace !== undefined && String(trace),
    ];
    return new Promise((resolve) => {
      connection.add(step, values, resolve);
      if (connection.isFull) void connection.drain();
    });
  }

  #encode(scope: string, { key, record, ttlMs }: Put, origin: Origin): Buffer | undefined {
    return this.#codec.encode(scope, key, record, this.#clock.now() + ttlMs, origin);
  }

  #put(connection: Connection, scope: string, put: Put, origin: Origin): void {
    const value = connection.isOpen && this.#encode(scope, put, origin);
    if (value) connection.add(['put', scope, String(put.key), value.length], [value]);
  }

  #hear(message: string): void {
    const [replica, owner, signal] = message.split(' ');
    // A recall that was answered just before it must get to listen first.
    if (replica !== this.#replica) setImmediate(() => this.#local.signals.send(Number(owner), signal as Signal));
  }

  /** Gives Redis what it has missed or lost, a batch at a time. It keeps whatever it has that is newer. */
  async #replay(connection: Connection, since: number): Promise<void> {
    const local = this.#local;
    const each = async <Item>(items: Item[], send: (item: Item) => void): Promise<void> => {
      for (const item of items) {
        if (!connection.isOpen) return;
        send(item);
        if (connection.isFull) await connection.drain();
      }
    };
    const drops = this.#drops.filter(([, , , stamp]) => stamp >= since);
    await each(drops, (drop) => connection.add(drop));
    await each([...local.scopes.entries()], ([credential, scope]) => connection.add(['tie', credential, scope]));
    await each(local.tallies.list(), ({ scope, key, value }) =>
      connection.add(['seed', scope, String(key), { ...value }]),
    );
    const missed = local.slots().filter(({ origin }) => origin && origin.stamp >= since);
    await each(missed, (slot) => {
      const { scope, key, value: record, expires, origin } = slot;
      // It may have been replaced or dropped meanwhile.
      if (local.slotAt(scope, key) !== slot) return;
      this.#put(connection, scope, { key, record, ttlMs: expires - this.#clock.now() }, origin!);
    });
  }
}
