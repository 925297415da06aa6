import { subscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';
import { free } from './free.ts';

/** Smaller pieces are cheaper to copy than to send one by one. */
const COPY_BYTES = 32_768;

const sockets = new WeakMap<object, Socket | undefined>();

// The only place where undici says which socket a body goes out on.
subscribe('undici:client:sendHeaders', (message) => {
  const { request, socket } = message as { request: { body: object }; socket: Socket };
  if (sockets.has(request.body)) sockets.set(request.body, socket);
});

/** A request's body on its way upstream. */
export class Sending {
  readonly source: Buffer | Iterable<Buffer>;
  readonly #unsent: Buffer[] = [];
  readonly #copies: Buffer[] = [];

  constructor(pieces: readonly Buffer[]) {
    if (pieces.every(({ length }) => length < COPY_BYTES)) this.source = this.#join(pieces);
    else {
      this.#unsent = [...pieces];
      this.source = this.#batches();
    }
    sockets.set(this.source, undefined);
  }

  /** Frees the buffer that the pieces were cut from, unless the socket may still read from it. */
  release(whole: Buffer): void {
    if (this.#unsent.length > 0 || sockets.get(this.source)?.writableLength !== 0) return;
    free(whole);
    this.#copies.forEach(free);
  }

  #join(pieces: readonly Buffer[]): Buffer {
    if (pieces.length === 1) return pieces[0]!;
    this.#copies.push(Buffer.concat(pieces));
    return this.#copies.at(-1)!;
  }

  *#batches(): Generator<Buffer> {
    const pieces = this.#unsent;
    while (pieces.length > 0) {
      const large = pieces.findIndex(({ length }) => length >= COPY_BYTES);
      const count = large < 0 ? pieces.length : Math.max(1, large);
      yield this.#join(pieces.slice(0, count));
      pieces.splice(0, count);
    }
  }
}
