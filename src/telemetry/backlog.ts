import type { Sink, TrafficRecord } from './record.ts';

const [MAX_RECORDS, MAX_WAIT_MS] = [64, 50];

/**
 * Hands records to their sinks in batches, so that no reply waits for them, and each sink's code is still in the
 * processor's cache for the next record. Whoever reads what a sink has gathered calls `flush` first.
 */
export class Backlog {
  readonly #sinks: readonly Sink[];
  readonly #onError: (error: unknown) => void;
  readonly #timer = setTimeout(() => this.flush(), MAX_WAIT_MS).unref();
  #records: TrafficRecord[] = [];

  constructor(sinks: readonly Sink[], onError: (error: unknown) => void) {
    this.#sinks = sinks;
    this.#onError = onError;
  }

  add(record: TrafficRecord): void {
    const count = this.#records.push(record);
    if (count === 1) this.#timer.refresh();
    else if (count === MAX_RECORDS) setImmediate(() => this.flush());
  }

  flush(): void {
    const records = this.#records;
    this.#records = [];
    for (const sink of this.#sinks) {
      for (const record of records) {
        try {
          sink(record);
        } catch (error) {
          this.#onError(error);
        }
      }
    }
  }
}
