import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { buffer, text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { withDefaults } from '../../src/config/settings.ts';
import {
  closing,
  frame,
  opening,
  PLAIN,
  relayTo,
  type Script,
  SSE,
  sampleOf,
  silent,
  streams,
  unmarked,
} from '../support/scripted.ts';

const BODY = JSON.stringify(PLAIN);
const rawRequest = (version = '1.1') =>
  `POST /v1/messages HTTP/${version}\r\nhost: a\r\ncontent-length: ${BODY.length}\r\n\r\n${BODY}`;
const starts: Script = (response) => response.writeHead(200, SSE).write(opening());

const becomesIdle = (metrics: () => Promise<string>) =>
  vi.waitFor(async () => {
    const now = await metrics();
    expect([sampleOf(now, 'in_flight_requests'), sampleOf(now, 'in_flight_bytes')]).toEqual([0, 0]);
  }, 10_000);

test('an upstream that is down gives the SDK a 502 in the envelope of the API', async () => {
  const { send, call, upstream, settled } = await relayTo();
  upstream.server.close();
  const error = { type: 'error', error: { type: 'api_error', message: expect.stringContaining('ECONNREFUSED') } };
  await expect(send(PLAIN)).rejects.toMatchObject({ status: 502, error });
  expect(await settled(1)).toMatchObject({ outcome: 'unreachable', status: 502, error: 'ECONNREFUSED' });
  expect(JSON.parse((await call('a file', { path: '/v1/files' })).text)).toMatchObject(error);
});

test.each<[string, Script]>([
  ['resets', ({ socket }) => socket!.resetAndDestroy()],
  ['closes', ({ socket }) => socket!.end()],
  ['does not speak HTTP', ({ socket }) => socket!.end('SSH-2.0\r\n\r\n')],
])('an upstream that %s on a reused socket gets the request once, and the next one works', async (_name, fault) => {
  const scripts = [streams, fault, streams];
  const { call, upstream } = await relayTo((...given) => scripts.shift()!(...given));
  const statuses = [];
  for (const seed of [1, 2, 3]) statuses.push((await call(unmarked(seed))).status);
  expect([statuses, upstream.arrivals.length]).toEqual([[200, 502, 200], 3]);
  expect(upstream.arrivals[1]!.request.socket).toBe(upstream.arrivals[0]!.request.socket);
});

test('a pooled socket that the upstream has closed is not used again', async () => {
  const { call, upstream } = await relayTo();
  for (let count = 1; count <= 5; count++) {
    expect((await call()).status).toBe(200);
    await once((await upstream.arrival(count)).request.socket.end(), 'close');
  }
  expect(upstream.arrivals).toHaveLength(5);
});

test('silence gives a 504 before the headers and a cut after them, by default only past an hour', async () => {
  expect(withDefaults().upstreamTimeout).toBeGreaterThan(3600);
  const { call, upstream, settled, requests } = await relayTo(
    (response, body, request) => request.headers['x-start'] && starts(response, body, request),
    { upstreamTimeout: 1 },
  );
  const [unanswered] = await Promise.all([
    call(),
    expect(call(PLAIN, { headers: { 'x-start': '1' } })).rejects.toThrow('aborted'),
  ]);
  expect([unanswered.status, JSON.parse(unanswered.text).error.type]).toEqual([504, 'timeout_error']);
  await Promise.all([settled(2), ...upstream.arrivals.map(({ closed }) => closed)]);
  expect(requests().map(({ outcome }) => outcome)).toEqual(['timeout', 'timeout']);
});

const unframed =
  (type: string, body: string): Script =>
  ({ socket }) =>
    socket!.end(`HTTP/1.1 200 OK\r\ncontent-type: ${type}\r\n\r\n${body}`);

test.each<[string, Script]>([
  ['a stream that ends without message_stop', (response) => response.writeHead(200, SSE).end(opening())],
  ['a stream of nothing but pings', (response) => response.writeHead(200, SSE).end(frame({ type: 'ping' }))],
  [
    'a stream that ends inside its last event',
    (response) => response.writeHead(200, SSE).end(opening() + closing().slice(0, -5)),
  ],
  [
    'a stream whose socket closes',
    (response) => response.writeHead(200, SSE).write(opening(), () => response.destroy()),
  ],
  [
    'a cut gzip stream',
    (response) =>
      response
        .writeHead(200, { ...SSE, 'content-encoding': 'gzip' })
        .end(gzipSync(opening() + 'a'.repeat(9999)).subarray(0, -12)),
  ],
  ['a stream that only a close ends', unframed('text/event-stream', opening())],
  ['half a message that only a close ends', unframed('application/json', '{"id":"msg_1",')],
  [
    'a message short of its length',
    (response) => response.writeHead(200, { 'content-length': 99 }).write('{', () => response.destroy()),
  ],
])('%s does not look complete', async (_name, script) => {
  const { call, upstream, settled } = await relayTo(script);
  await expect(call()).rejects.toThrow('aborted');
  expect([(await settled(1)).outcome, upstream.arrivals.length]).toEqual(['truncated', 1]);
});

test('half a message of the length that the upstream declared reaches the client as it was sent', async () => {
  const half = '{"id":"msg_1",';
  const { call, settled } = await relayTo((response) =>
    response.writeHead(200, { 'content-length': half.length }).end(half),
  );
  expect([(await call()).text, (await settled(1)).outcome]).toEqual([half, 'truncated']);
});

test('an HTTP/1.0 client, for which a close ends a body, gets a reset for a truncated one', async () => {
  const { dial, upstream } = await relayTo(starts);
  const socket = dial();
  socket.write(rawRequest('1.0'));
  await once(socket, 'data');
  upstream.arrivals[0]!.response.end();
  await expect(text(socket)).rejects.toThrow('ECONNRESET');
});

test('an error event reaches the SDK as it is, and counts as a failure with its usage', async () => {
  const overloaded = frame({ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } });
  const { send, settled } = await relayTo((response) => response.writeHead(200, SSE).end(opening() + overloaded));
  await expect(send(PLAIN)).rejects.toThrow('Overloaded');
  expect(await settled(1)).toMatchObject({
    outcome: 'stream_error',
    error: 'overloaded_error',
    tokens: { uncached: 10 },
  });
});

test.each([{}, { 'content-length': 5000 }])(
  'a client that leaves during its upload sends nothing upstream: %j',
  async (headers) => {
    const { begin, upstream, settled, metrics } = await relayTo();
    const { upload } = begin({ headers });
    upload.write('{"messages":');
    await vi.waitFor(async () => expect(sampleOf(await metrics(), 'in_flight_bytes')).toBeGreaterThan(0), 10_000);
    upload.destroy();
    expect([(await settled(1)).outcome, upstream.arrivals]).toEqual(['client_closed', []]);
    await becomesIdle(metrics);
  },
);

test.each(['/v1/files', '/v1/messages'])(
  'a streamed upload to %s that is abandoned is cut off upstream too',
  async (path) => {
    const { begin, upstream, metrics } = await relayTo(streams, { inFlightMb: 1 });
    const { upload } = begin({ path });
    upload.write(Buffer.alloc(2 ** 21));
    const { body } = await upstream.arrival();
    upload.destroy();
    expect(await body).toBeUndefined();
    await becomesIdle(metrics);
  },
);

test.each<[string, Script, number | undefined]>([
  ['before the first byte', silent, undefined],
  ['in mid-stream', starts, 10],
])('a client that leaves %s cancels the upstream, and the usage so far is kept', async (_name, script, uncached) => {
  const { open, upstream, settled, metrics } = await relayTo(script);
  const { upload, response } = open(unmarked());
  const { closed } = await upstream.arrival();
  if (uncached) await once(await response, 'data');
  upload.destroy();
  await closed;
  const { outcome, tokens } = await settled(1);
  expect([outcome, tokens?.uncached, upstream.arrivals.length]).toEqual(['client_closed', uncached, 1]);
  await becomesIdle(metrics);
});

test('a client that leaves while a 400 is being withheld is not sent again', async () => {
  const { open, upstream, settled } = await relayTo(silent);
  const { upload } = open(unmarked());
  const { response, closed } = await upstream.arrival();
  response.writeHead(400).write('{', () => upload.destroy());
  await closed;
  expect([(await settled(1)).outcome, upstream.arrivals.length]).toEqual(['client_closed', 1]);
});

test('pipelined requests all end when their connection does', async () => {
  const { dial, upstream, metrics } = await relayTo(starts);
  const socket = dial();
  socket.write(rawRequest().repeat(3));
  await upstream.arrival(3);
  socket.destroy();
  await becomesIdle(metrics);
  await Promise.all(upstream.arrivals.map(({ closed }) => closed));
});

/** Writes `chunk` until it has been left unread for a while, and returns how often. */
async function flood(response: ServerResponse, chunk: Buffer): Promise<number> {
  for (let count = 1; count < 2000; count++) {
    if (response.write(chunk)) continue;
    const drained = await once(response, 'drain', { signal: AbortSignal.timeout(200) }).catch(() => {});
    if (!drained) return count;
  }
  throw new Error('nothing held the upstream back');
}

test.each([{}, { connection: 'close' }, { connection: 'close', 'content-encoding': 'gzip' }])(
  'a stalled reader holds back only its own upstream, and loses nothing: %j',
  async (headers) => {
    const encode = (events: string) =>
      'content-encoding' in headers ? gzipSync(events, { level: 0 }) : Buffer.from(events);
    const [first, pings, last] = [encode(opening()), encode(frame({ type: 'ping' }).repeat(2000)), encode(closing())];
    const scripts: Script[] = [(response) => response.writeHead(200, { ...SSE, ...headers }).write(first), streams];
    const { open, call, upstream, settled } = await relayTo((...given) => scripts.shift()!(...given));
    const stalled = await open().response;
    const { response } = await upstream.arrival();
    const count = await flood(response, pings);
    expect((await call()).text).toBe(opening() + closing());
    response.end(last);
    expect((await buffer(stalled)).equals(Buffer.concat([first, ...Array(count).fill(pings), last]))).toBe(true);
    expect(await settled(2)).toMatchObject({ outcome: 'ok', tokens: { output: 5 } });
  },
);

test('a stalled reader that leaves frees its upstream', async () => {
  const { open, upstream, metrics } = await relayTo(starts);
  const stalled = await open().response;
  const { response, closed } = await upstream.arrival();
  await flood(response, Buffer.from(frame({ type: 'ping' }).repeat(2000)));
  stalled.destroy();
  await closed;
  await becomesIdle(metrics);
});

test.each(['127.0.0.1', 'localhost'])('on %s, a stream that outlasts the grace period is cut off', async (host) => {
  const proxy = await relayTo(starts, { host });
  const { open, settled } = proxy;
  const cut = expect(text(await open().response)).rejects.toThrow('aborted');
  await Promise.all([proxy.close(20), cut]);
  expect((await settled(1)).tokens?.uncached).toBe(10);
});
