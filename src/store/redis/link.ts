import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Connection, type ConnectionOptions } from './connection.ts';

interface LinkOptions extends Omit<ConnectionOptions, 'onLate'> {
  logger: Logger;
  replay(connection: Connection, since: number): Promise<void>;
}

const START_WAIT_MS = 1000;
const [FIRST_RETRY_MS, LAST_RETRY_MS] = [25, 1000];

/** Redis quotes the arguments of a command that it does not know, and those of HELLO include the password. */
function describe({ message, code }: NodeJS.ErrnoException, password: string): string {
  const reason = (message || code || 'unknown error').replace(/,? with args.*/s, '');
  return password ? reason.replaceAll(password, '***').replaceAll(decodeURIComponent(password), '***') : reason;
}

/** Keeps a connection to Redis, for as long as it takes, and logs each outage once. */
export class Link {
  /** Resolves once the first attempt has succeeded, failed or taken too long to hold up start-up for. */
  readonly started: Promise<unknown>;
  connection: Connection;
  errors = 0;
  readonly #options: LinkOptions;
  readonly #closing = new AbortController();

  constructor(options: LinkOptions) {
    this.#options = options;
    this.connection = this.#create();
    this.started = new Promise<void>((resolve) => {
      setTimeout(resolve, START_WAIT_MS).unref();
      void this.#maintain(resolve);
    });
  }

  async close(): Promise<void> {
    this.#closing.abort();
    if (this.connection.isHealthy) await this.connection.drain();
    this.connection.end(new Error('closed'));
  }

  #create(): Connection {
    return new Connection({ ...this.#options, onLate: () => this.errors++ });
  }

  async #maintain(onAttempt: () => void): Promise<void> {
    const { url, logger } = this.#options;
    const { host, password } = new URL(url);
    const { signal } = this.#closing;
    let logged: string | undefined;
    for (let failures = 0; !signal.aborted; failures++) {
      const connection = this.connection;
      await Promise.race([connection.ended, connection.open((since) => this.#options.replay(connection, since))]);
      onAttempt();
      if (connection.isOpen) {
        logger.info(`sharing state through Redis at ${host}`);
        [failures, logged] = [0, undefined];
      }
      const reason = describe(await connection.ended, password);
      if (signal.aborted) return;
      this.errors++;
      if (reason !== logged) logger.warn(`Redis at ${host} is unavailable, so local state is in use: ${reason}`);
      logged = reason;
      await sleep(Math.min(LAST_RETRY_MS, FIRST_RETRY_MS * 2 ** failures), undefined, { signal }).catch(() => {});
      if (!signal.aborted) this.connection = this.#create();
    }
  }
}
