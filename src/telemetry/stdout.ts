import { createWriteStream } from 'node:fs';
import type { Writable } from 'node:stream';
import type { DestinationStream } from 'pino';

const BATCH_LENGTH = 8192;
const BATCH_MS = 100;
const MAX_UNREAD_LENGTH = 16 * 2 ** 20;
const FLUSH_MS = 1000;

/**
 * Writes lines in batches. A reader that stops or goes, or a full disk, costs lines and nothing else. pino's own
 * destination would hang the exit on the first, and throw on the last.
 */
export function lossyStdout(
  format: (line: string) => string = (line) => line,
): DestinationStream & { flush(done: () => void): void } {
  // `process.stdout` writes to a terminal synchronously, so Ctrl-S would stop every stream.
  const out: Writable = process.stdout.isTTY ? createWriteStream('', { fd: 1, autoClose: false }) : process.stdout;
  out.on('error', () => {});
  let batch = '';
  const send = (done?: () => void): void => {
    if (batch || done) out.write(batch, done);
    batch = '';
  };
  const timer = setTimeout(send, BATCH_MS).unref();
  return {
    write(line) {
      if (out.errored || out.writableLength > MAX_UNREAD_LENGTH) return;
      if (!batch) timer.refresh();
      batch += format(line);
      if (batch.length >= BATCH_LENGTH) send();
    },
    flush(done) {
      void new Promise<void>((resolve) => {
        setTimeout(resolve, FLUSH_MS).unref();
        send(resolve);
      }).then(done);
    },
  };
}
