import { isIP } from 'node:net';
import { createClient, RESP_TYPES } from 'redis';
import { unbracketed } from '../../admin/access.ts';
import type { Cancel, Clock } from '../../clock.ts';
import { afterWaiting } from './deadline.ts';
import { markKey, PREFIX } from './format.ts';
import { type Answer, SCRIPT, type Step } from './script.ts';

export interface ConnectionOptions {
  url: string;
  replica: string;
  timeoutMs: number;
  clock: Clock;
  /** The stamp that a write made now would get. */
  stamp(): number;
  onMessage(message: string): void;
  /** A batch has missed its deadline. */
  onLate(): void;
}

/** Gets nothing if Redis has failed or is late. */
type Asker = (answer?: Answer) => void;

interface Batch {
  steps: Step[];
  values: Buffer[];
  bytes: number;
  askers: Asker[];
  /** Told when it has run, failed or become late. */
  waiters: (() => void)[];
}

/** Redis serves nobody else while it runs a batch. */
const [BATCH_STEPS, BATCH_BYTES] = [256, 2 ** 20];
/** Past either, the connection is given up: the writes are safe in local state. */
const [MAX_UNANSWERED_BYTES, MAX_LATE_MS] = [32 * 2 ** 20, 2000];
/** So that an idle replica finds a fault before a request does. */
const HEARTBEAT_MS = 2000;
const AS_BUFFERS = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } };

const emptyBatch = (): Batch => ({ steps: [], values: [], bytes: 0, askers: [], waiters: [] });

function release({ askers, waiters }: Batch, answers: Answer[] = []): void {
  for (const [at, asker] of askers.entries()) asker(answers[at]);
  for (const waiter of waiters) waiter();
}

/** Hosted services route by the name in the handshake, which the client does not send by itself. */
function tlsFor({ protocol, hostname }: URL) {
  const isNamed = !isIP(unbracketed(hostname));
  return protocol === 'rediss:' && isNamed ? { tls: true as const, servername: hostname } : {};
}

function clientFor(url: string) {
  try {
    return createClient({
      url,
      // Version 3 of the protocol lets one connection both subscribe and send commands.
      RESP: 3,
      socket: { reconnectStrategy: false, ...tlsFor(new URL(url)) },
      commandOptions: { timeout: undefined },
      disableClientInfo: true,
      maintNotifications: 'disabled',
    });
  } catch {
    throw new Error('--redis: expected redis://USER:PASSWORD@HOST:PORT/NUMBER, with the password percent-encoded');
  }
}

/** One connection's life. It sends each turn of the event loop's steps as one batch, in order, and ends at any fault. */
export class Connection {
  /** Resolves with the reason. */
  readonly ended: Promise<Error>;
  readonly #options: ConnectionOptions;
  readonly #client: ReturnType<typeof clientFor>;
  #resolveEnded!: (reason: Error) => void;
  #state: 'opening' | 'open' | 'ended' = 'opening';
  #sha = '';
  #mark = '';
  #serial = 0;
  /** Until the replay is over, the mark says that writes from this stamp on may be missing. */
  #missingFrom: number | undefined;
  #batch = emptyBatch();
  #lastReply: Promise<void> = Promise.resolve();
  #unansweredBytes = 0;
  #lateBatches = 0;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
    this.ended = new Promise((resolve) => (this.#resolveEnded = resolve));
    this.#client = clientFor(options.url).on('error', (error: Error) => this.end(error));
  }

  get isOpen(): boolean {
    return this.#state === 'open';
  }

  /** The breaker: nobody waits for Redis while it owes a late answer, or has yet to be brought up to date. */
  get isHealthy(): boolean {
    return this.isOpen && this.#lateBatches === 0 && this.#missingFrom === undefined;
  }

  /** `replay` sends again what this replica wrote from that stamp on, which Redis may not have. */
  async open(replay: (since: number) => Promise<void>): Promise<void> {
    const client = this.#client;
    const stopWaiting = this.#giveUpLater();
    try {
      await client.connect();
      const [sha, mark] = await Promise.all([
        client.scriptLoad(SCRIPT),
        client.get(markKey(this.#options.replica)),
        client.subscribe(PREFIX, (message) => this.#options.onMessage(message)),
      ]);
      stopWaiting();
      if (this.#state === 'ended') return;
      [this.#state, this.#sha, this.#mark] = ['open', sha, mark ?? ''];
      this.#missingFrom = Number.parseInt(this.#mark, 10) || 0;
      await replay(this.#missingFrom);
      await this.drain();
      if (!this.isOpen) return;
      this.#missingFrom = undefined;
      this.#heartbeat = setTimeout(() => this.#send(), HEARTBEAT_MS).unref();
    } catch (error) {
      stopWaiting();
      this.end(error as Error);
    }
  }

  add(step: Step, values: readonly Buffer[] = [], asker?: Asker): void {
    if (!this.isOpen) return asker?.();
    const batch = this.#dueBatch();
    batch.steps.push(step);
    for (const value of values) {
      batch.values.push(value);
      batch.bytes += value.length;
    }
    if (asker) batch.askers.push(asker);
  }

  /** Resolves once Redis has run all that has been added. Like an asker, it waits no longer than the deadline. */
  async flush(): Promise<void> {
    if (this.isHealthy) await new Promise<void>((resolve) => this.#dueBatch().waiters.push(resolve));
  }

  /** Whether it is time to `drain`, which is left to the caller so that no commit is split. */
  get isFull(): boolean {
    return this.#batch.steps.length >= BATCH_STEPS || this.#batch.bytes >= BATCH_BYTES;
  }

  /** Sends what has been added, and resolves once Redis has run it or the connection has ended. */
  drain(): Promise<void> {
    this.#send();
    return this.#lastReply;
  }

  end(reason: Error): void {
    if (this.#state === 'ended') return;
    this.#state = 'ended';
    clearTimeout(this.#heartbeat);
    // This rejects every command that is unanswered.
    if (this.#client.isOpen) this.#client.destroy();
    release(this.#batch);
    this.#resolveEnded(reason);
  }

  /** The batch that goes at the end of this turn of the event loop. */
  #dueBatch(): Batch {
    const batch = this.#batch;
    if (batch.steps.length + batch.waiters.length === 0) setImmediate(() => batch === this.#batch && this.#send());
    return batch;
  }

  #giveUpLater(): Cancel {
    const ms = Math.max(MAX_LATE_MS, this.#options.timeoutMs);
    return afterWaiting(ms, () => this.end(new Error(`no answer for ${ms} ms`)));
  }

  #send(): void {
    if (!this.isOpen) return;
    if (this.#unansweredBytes > MAX_UNANSWERED_BYTES) return this.end(new Error('too many writes are unanswered'));
    const { replica, timeoutMs, clock } = this.#options;
    const batch = this.#batch;
    const { steps, values, bytes } = batch;
    this.#batch = emptyBatch();
    this.#heartbeat?.refresh();
    const lastMark = this.#mark;
    this.#mark = `${this.#missingFrom ?? this.#options.stamp()} ${++this.#serial}`;
    const plan = JSON.stringify([lastMark, this.#mark, clock.now(), steps]);
    const command = ['EVALSHA', this.#sha, '1', markKey(replica), plan, Buffer.concat(values, bytes)];
    const size = plan.length + bytes;
    this.#unansweredBytes += size;

    let isLate = false;
    let stopWaiting = afterWaiting(timeoutMs, () => {
      isLate = true;
      stopWaiting = this.#giveUpLater();
      this.#lateBatches++;
      this.#options.onLate();
      release(batch);
    });
    const finish = (answers: Answer[]): void => {
      stopWaiting();
      this.#unansweredBytes -= size;
      if (isLate) this.#lateBatches--;
      else release(batch, answers);
    };
    this.#lastReply = this.#client.sendCommand<Answer[]>(command, AS_BUFFERS).then(finish, (error: Error) => {
      this.end(error);
      finish([]);
    });
  }
}
