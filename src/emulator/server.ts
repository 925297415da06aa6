import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { type FastifyError, type FastifyReply, type FastifyRequest, fastify } from 'fastify';
import { Emulator, type Exchange, type Incoming, type Outcome } from './emulator.ts';
import type { EmulatorOptions } from './options.ts';
import { Refusal } from './refusal.ts';
import { MAX_BODY_BYTES } from './request.ts';
import { type StreamEvent, sseFrame, streamEvents } from './stream-events.ts';

export interface ServerOptions extends EmulatorOptions {
  /** By default a free one. */
  port?: number;
  host?: string;
  /** Time on the emulator's clock before an accepted request's response starts. */
  prefillMs?: number;
  /** Awaited before an accepted request's response starts. */
  beforeStart?: (exchange: Exchange) => void | Promise<void>;
  /** Awaited before each event of a stream. Throwing a Refusal sends an error event, anything else cuts the socket. */
  beforeEvent?: (event: StreamEvent, exchange: Exchange) => void | Promise<void>;
}

export interface RunningEmulator {
  url: string;
  emulator: Emulator;
  close(): Promise<void>;
}

/** Any model id is answered. These are for clients that ask for a list. */
const LISTED_MODELS = ['claude-fable-5-2', 'claude-opus-5-5', 'claude-sonnet-5-5', 'claude-haiku-5-5'];

const incoming = ({ headers, body }: FastifyRequest): Incoming => ({
  headers,
  body: (body as Buffer | undefined) ?? '',
});
const send = (reply: FastifyReply, { status, headers, body }: Outcome<unknown>) =>
  reply.code(status).headers(headers).send(body);
const sendRefusal = (reply: FastifyReply, refusal: Refusal) =>
  reply.code(refusal.status).header('request-id', reply.request.id).send(refusal.envelope(reply.request.id));

async function stream(response: ServerResponse, exchange: Exchange & { ok: true }, options: ServerOptions) {
  const gone = new AbortController();
  response.once('close', () => gone.abort());
  response.writeHead(200, { ...exchange.headers, 'content-type': 'text/event-stream', 'cache-control': 'no-cache' });
  try {
    for (const event of streamEvents(exchange.body)) {
      if (options.beforeEvent) await options.beforeEvent(event, exchange);
      if (response.destroyed) return;
      if (!response.write(sseFrame(event))) await once(response, 'drain', { signal: gone.signal });
    }
    exchange.finish();
    response.end();
  } catch (error) {
    if (error instanceof Refusal) response.end(sseFrame({ ...error.envelope(exchange.headers['request-id'] ?? '') }));
    else response.socket?.destroySoon();
  }
}

export async function startEmulator(options: ServerOptions = {}): Promise<RunningEmulator> {
  const { port = 0, host = '127.0.0.1', prefillMs } = options;
  const emulator = new Emulator(options);
  const app = fastify({ bodyLimit: MAX_BODY_BYTES, forceCloseConnections: true });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
  app.setNotFoundHandler((_request, reply) => sendRefusal(reply, new Refusal(404, 'Not found')));
  app.setErrorHandler<FastifyError | Refusal>((error, _request, reply) =>
    sendRefusal(reply, error instanceof Refusal ? error : new Refusal(error.statusCode ?? 500, error.message)),
  );

  app.post('/v1/messages', async (request, reply) => {
    const exchange = emulator.begin(incoming(request));
    if (!exchange.ok) return send(reply, exchange);
    reply.raw.once('close', () => exchange.finish(false));
    if (prefillMs) await new Promise<void>((resolve) => emulator.clock.after(prefillMs, resolve));
    await options.beforeStart?.(exchange);
    // A request abandoned before its response starts writes nothing.
    if (reply.raw.destroyed) return reply.hijack();
    exchange.publish();
    if (exchange.arrival.request?.stream) return stream(reply.hijack().raw, exchange, options);
    exchange.finish();
    return send(reply, exchange);
  });
  app.post('/v1/messages/count_tokens', (request, reply) => send(reply, emulator.countTokens(incoming(request))));
  app.get('/v1/models', () => ({
    data: LISTED_MODELS.map((id) => ({ type: 'model', id, display_name: id, created_at: new Date(0).toISOString() })),
    has_more: false,
    first_id: LISTED_MODELS[0],
    last_id: LISTED_MODELS.at(-1),
  }));
  app.get('/api/hello', () => ({ message: 'hello' }));

  try {
    await app.listen({ port, host });
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const reason = code === 'EADDRINUSE' ? 'the port is already in use' : message;
    throw new Error(`cannot listen on ${host}:${port}: ${reason}`, { cause });
  }
  const url = `http://${isIPv6(host) ? `[${host}]` : host}:${(app.server.address() as AddressInfo).port}`;
  return { url, emulator, close: () => app.close() };
}
