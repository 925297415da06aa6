import type { IncomingMessage, ServerResponse } from 'node:http';
import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import type { Engine } from '../engine/engine.ts';
import type { Capture } from '../replay/capture.ts';
import { Budget } from './budget.ts';
import { Call, isMessagesCall } from './call.ts';
import { asProxyError, badRequest, fail } from './errors.ts';
import { Exchange, type Services } from './exchange.ts';
import { requestHeaders } from './headers.ts';
import { streamOf } from './upload.ts';
import type { Upstream } from './upstream.ts';

/** Longer than any client's pool keeps an idle socket, so that the client is always the one to close it. */
const CLIENT_IDLE_MS = 15 * 60_000;
/** For the upload alone. */
const REQUEST_MS = 30 * 60_000;

/** The port that agents talk to. */
export class Proxy {
  readonly app: FastifyInstance;
  readonly budget: Budget;
  readonly #services: Services;
  readonly #calls = new Set<Call>();
  #onIdle: (() => void) | undefined;

  constructor(engine: Engine, upstream: Upstream, capture?: Capture) {
    this.budget = new Budget(engine.settings.inFlightMb * 2 ** 20);
    this.#services = { engine, upstream, budget: this.budget, capture };
    // Taken before fastify would parse a body or judge a URL: both are the upstream's to answer.
    const takeOver = (request: FastifyRequest, reply: FastifyReply): void => {
      reply.hijack();
      void this.#handle(request.raw, reply.raw);
    };
    this.app = Fastify({
      keepAliveTimeout: CLIENT_IDLE_MS,
      requestTimeout: REQUEST_MS,
      return503OnClosing: false,
      frameworkErrors: (_error, request, reply) => takeOver(request, reply),
    });
    this.app.addHook('onRequest', (request, reply, _done) => takeOver(request, reply));
  }

  get inFlight(): number {
    return this.#calls.size;
  }

  /** Stops listening, lets what is in flight finish for up to `graceMs`, and then cuts it off. */
  async drain(graceMs: number): Promise<void> {
    const { server } = this.app;
    const idle = new Promise<void>((resolve) => {
      this.#onIdle = resolve;
      if (this.inFlight === 0) resolve();
    });
    const closed = this.app.close();
    // By call, since for `localhost` fastify listens on a second server too.
    const timer = setTimeout(() => this.#calls.forEach(({ request }) => request.socket.destroy()), graceMs);
    await idle;
    clearTimeout(timer);
    server.closeAllConnections();
    await closed;
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const call = new Call(request, response);
    this.#calls.add(call);
    const closed = new Promise<void>((resolve) => {
      const onClose = (): void => {
        request.socket.off('close', onClose);
        if (!response.writableFinished) call.close();
        resolve();
      };
      response.on('close', onClose);
      // A pipelined response that waits for its turn is not told when the connection goes.
      if (!response.socket) request.socket.on('close', onClose);
    });
    try {
      if (isMessagesCall(call, this.#services.upstream.prefix)) await new Exchange(call, this.#services).run();
      else await this.#passThrough(call);
    } catch (error) {
      if (!call.closed) fail(call, asProxyError(error));
    }
    await closed;
    this.#calls.delete(call);
    if (this.inFlight === 0) this.#onIdle?.();
  }

  async #passThrough(call: Call): Promise<void> {
    const { request, path } = call;
    if (!path.startsWith('/')) throw badRequest('set it as the base URL, not as an HTTP proxy');
    const hasBody = request.headers['transfer-encoding'] !== undefined || Number(request.headers['content-length']) > 0;
    await this.#services.upstream.relay(call, {
      headers: requestHeaders(request),
      body: hasBody ? streamOf(request) : null,
    });
    call.end();
  }
}
