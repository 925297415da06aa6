import { EventEmitter, once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request,
  type Server,
  type ServerResponse,
} from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { Settings } from '../../src/config/settings.ts';
import { Agent } from '../../src/demo/agent.ts';
import { KEY, proxyBefore, sender } from './rig.ts';

export const MODEL = 'claude-opus-5-5';
export const PLAIN = { model: MODEL, max_tokens: 10, messages: [{ role: 'user', content: 'Hello' }] };
export const SSE = { 'content-type': 'text/event-stream' };
/** A tool loop without markers, which the proxy rewrites. */
export const unmarked = (seed = 1) => new Agent(seed).callTool().request();

export const frame = (event: { type: string; [field: string]: unknown }) =>
  `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
export const message = (fields: object = {}) => ({
  id: 'msg_1',
  type: 'message',
  role: 'assistant',
  model: MODEL,
  content: [],
  usage: { input_tokens: 10, output_tokens: 1 },
  ...fields,
});
export const opening = (fields: object = {}) => frame({ type: 'message_start', message: message(fields) });
export const closing = (usage: object = { output_tokens: 5 }) =>
  frame({ type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage }) + frame({ type: 'message_stop' });

export interface Arrival {
  request: IncomingMessage;
  response: ServerResponse;
  /** Undefined if the upload was cut off. */
  body: Promise<Buffer | undefined>;
  closed: Promise<unknown>;
}
export type Script = (response: ServerResponse, body: Buffer, request: IncomingMessage) => unknown;

export const streams: Script = (response) => response.writeHead(200, SSE).end(opening() + closing());
/** Leaves the response to the test. */
export const silent: Script = () => {};
export const answers =
  (status: number, json: object, headers: OutgoingHttpHeaders = {}): Script =>
  (response) =>
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(json));

/** Listens on a free loopback port until the test ends. */
export async function serving(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { port, url: `http://127.0.0.1:${port}` };
}

/** An upstream that runs `script` on each whole request. */
export async function scripted(script: Script = streams) {
  const arrivals: Arrival[] = [];
  const events = new EventEmitter();
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    const body = request.toArray().then(
      (chunks) => Buffer.concat(chunks),
      () => undefined,
    );
    arrivals.push({ request, response, body, closed: new Promise((resolve) => response.on('close', resolve)) });
    events.emit('arrival');
    void body.then((bytes) => bytes && script(response, bytes, request));
  });
  /** The nth request to arrive, counting from 1. */
  async function arrival(count = 1) {
    while (arrivals.length < count) await once(events, 'arrival');
    return arrivals[count - 1]!;
  }
  return { ...(await serving(server)), server, arrivals, arrival };
}

export interface CallOptions {
  method?: string;
  path?: string;
  headers?: OutgoingHttpHeaders;
}

/** A client that shows the bytes as they are, and decodes nothing. */
export function caller(url: string) {
  /** Starts a request, and leaves its body to the test. */
  function begin({ method = 'POST', path = '/v1/messages', headers }: CallOptions = {}) {
    const upload = request(url, { method, path, headers: { 'x-api-key': KEY, ...headers } }).on('error', () => {});
    const response = new Promise<IncomingMessage>((resolve, reject) =>
      upload.on('response', resolve).on('error', reject),
    );
    response.catch(() => {});
    return { upload, response };
  }
  function open(body: object | string = PLAIN, options?: CallOptions) {
    const started = begin(options);
    started.upload.end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
    return started;
  }
  async function call(body?: object | string, options?: CallOptions) {
    const response = await open(body, options).response;
    const bytes = await buffer(response);
    return { status: response.statusCode, headers: response.headers, bytes, text: bytes.toString() };
  }
  /** A connection, for what Node's client will not send. */
  function dial() {
    const socket = connect(Number(new URL(url).port), '127.0.0.1');
    onTestFinished(() => void socket.destroy());
    return socket;
  }
  return { begin, open, call, dial };
}

/** A real proxy in front of a scripted upstream, with the SDK and a plain client. */
export async function relayTo(script?: Script, settings: Partial<Settings> = {}) {
  const upstream = await scripted(script);
  const proxy = await proxyBefore(upstream.url, settings);
  const settled = (count: number) => proxy.settled(count);
  return { ...proxy, ...sender(proxy.url), ...caller(proxy.url), upstream, settled };
}

/** The sum of the samples of a metric whose labels include `labels`. */
export const sampleOf = (metrics: string, name: string, labels = '') =>
  metrics
    .split('\n')
    .filter((line) => new RegExp(`^cachelatch_${name}[{ ]`).test(line) && line.includes(labels))
    .map((line) => Number(line.split(' ').at(-1)))
    .reduce((sum, value) => sum + value);
