import { once } from 'node:events';
import { buffer, text } from 'node:stream/consumers';
import zlib from 'node:zlib';
import { expect, test } from 'vitest';
import { KEY, proxyBefore } from '../support/rig.ts';
import {
  answers,
  caller,
  closing,
  frame,
  message,
  opening,
  PLAIN,
  relayTo,
  SSE,
  scripted,
  silent,
  streams,
  unmarked,
} from '../support/scripted.ts';

const ENCODERS = { gzip: zlib.gzipSync, deflate: zlib.deflateSync, br: zlib.brotliCompressSync };
const REFUSAL = { type: 'error', error: { type: 'invalid_request_error', message: 'no' } };

test('big integers, lone surrogates and whitespace survive a rewrite', async () => {
  const { call, upstream, settled } = await relayTo();
  const body = JSON.stringify(unmarked(), null, 1).replace(
    '"depth": "2"',
    '"n": 12345678901234567891, "s": "\\ud83d", "1": 1.0',
  );
  await call(body);
  expect((await settled(1)).rewrites).toEqual(['markers']);
  const arrived = String(await upstream.arrivals[0]!.body);
  expect(arrived.replaceAll(',"cache_control":{"type":"ephemeral"}', '')).toBe(body);
});

test.each(['', '{"messages":[', '[]', '{"messages":[],"messages":[]}'])(
  'the malformed body %j is left to the upstream',
  async (body) => {
    const { call, upstream, settled } = await relayTo(answers(400, REFUSAL));
    expect(await call(body)).toMatchObject({ status: 400, text: JSON.stringify(REFUSAL) });
    expect((await Promise.all(upstream.arrivals.map(({ body }) => body))).map(String)).toEqual([body]);
    expect(await settled(1)).toMatchObject({ bypass: 'malformed', outcome: 'refused' });
  },
);

test.each([
  ['arrays', `{"messages":[],"metadata":${'['.repeat(1e6)}${']'.repeat(1e6)}}`],
  ['values', `{"messages":[],"metadata":[${'1,'.repeat(2e6)}1]}`],
  ['blocks', `{"messages":[{"role":"user","content":[${'{},'.repeat(1e6)}{}]}]}`],
])('a million %s pass uninspected, and are still billed', async (_name, body) => {
  const { call, upstream, settled } = await relayTo();
  await call(body);
  expect((await upstream.arrivals[0]!.body)!.equals(Buffer.from(body))).toBe(true);
  expect(await settled(1)).toMatchObject({ bypass: 'too_complex', outcome: 'ok', tokens: { uncached: 10 } });
});

test('every beta arrives in one header, and only hop-by-hop headers are dropped, both ways', async () => {
  const limits = {
    'retry-after': '7',
    'x-should-retry': 'true',
    'anthropic-ratelimit-unified-status': 'rejected',
    'set-cookie': ['a=1', 'b=2'],
  };
  const { call, upstream, settled } = await relayTo(
    answers(429, REFUSAL, { ...limits, connection: 'x-hop', 'x-hop': '1' }),
  );
  const kept = {
    'user-agent': 'claude-cli/2.1',
    'x-claude-code-session-id': 's',
    'anthropic-version': '2023-06-01',
    authorization: 'Bearer made-up',
  };
  const hops = {
    connection: 'keep-alive, X-Hop',
    'x-hop': '1',
    te: 'trailers',
    'keep-alive': 'timeout=5',
    'proxy-authorization': 'x',
  };
  const { status, headers } = await call(PLAIN, {
    headers: { ...kept, ...hops, 'anthropic-beta': ['unknown-2030-01-01, b', 'c,b'] },
  });
  expect(upstream.arrivals[0]!.request.headers).toEqual({
    ...kept,
    'anthropic-beta': 'unknown-2030-01-01,b,c',
    'x-api-key': KEY,
    host: `127.0.0.1:${upstream.port}`,
    connection: 'keep-alive',
    'content-length': String(JSON.stringify(PLAIN).length),
  });
  expect({ status, ...headers }).toMatchObject({ status: 429, ...limits });
  expect(headers).not.toHaveProperty('x-hop');
  expect(await settled(1)).toMatchObject({ outcome: 'rate_limited', client: 'claude-code' });
});

test('header bytes beyond ASCII pass unchanged', async () => {
  const value = Buffer.from('設定 é').toString('latin1');
  const { call, upstream } = await relayTo((response) =>
    response.writeHead(200, { 'x-name': value }).end(Buffer.from('{}')),
  );
  const { headers } = await call(Buffer.from('{}'), { headers: { 'x-name': value } });
  expect([upstream.arrivals[0]!.request.headers['x-name'], headers['x-name']]).toEqual([value, value]);
});

test('headers, pings and half a character each reach the client before anything more is sent', async () => {
  const { open, upstream, settled } = await relayTo((response) => response.writeHead(200, SSE).flushHeaders());
  const received = (await open().response)[Symbol.asyncIterator]();
  const start = Buffer.from(opening({ model: '設' }));
  const middle = start.indexOf('設') + 1;
  const { response } = await upstream.arrival();
  for (const piece of [frame({ type: 'ping' }), start.subarray(0, middle), start.subarray(middle), closing()]) {
    response.write(piece);
    expect((await received.next()).value).toEqual(Buffer.from(piece));
  }
  response.end();
  expect(await settled(1)).toMatchObject({ outcome: 'ok', tokens: { uncached: 10, output: 5 } });
});

test('a gzipped stream is relayed flush by flush, and its usage is read', async () => {
  const { open, upstream, settled } = await relayTo((response) =>
    response.writeHead(200, { ...SSE, 'content-encoding': 'gzip' }).flushHeaders(),
  );
  const received = (await open().response).pipe(zlib.createGunzip())[Symbol.asyncIterator]();
  const gzip = zlib.createGzip({ flush: zlib.constants.Z_SYNC_FLUSH });
  gzip.pipe((await upstream.arrival()).response);
  for (const piece of [opening(), closing()]) {
    gzip.write(piece);
    expect(String((await received.next()).value)).toBe(piece);
  }
  gzip.end();
  expect(await settled(1)).toMatchObject({ outcome: 'ok', tokens: { output: 5 } });
});

test.each(Object.entries(ENCODERS))('%s replies and errors keep their bytes and their header', async (name, encode) => {
  const bytes = encode(JSON.stringify(message()));
  const { call, settled } = await relayTo((response, _body, { headers }) =>
    response.writeHead(Number(headers['x-status']), { 'content-encoding': name }).end(bytes),
  );
  for (const status of [200, 400]) {
    expect(await call(PLAIN, { headers: { 'x-status': status } })).toMatchObject({
      status,
      bytes,
      headers: { 'content-encoding': name },
    });
  }
  expect((await settled(1)).tokens?.uncached).toBe(10);
});

test('only encodings that can be read are offered, and any other reply is relayed all the same', async () => {
  const { call, upstream, settled } = await relayTo((response) =>
    response.writeHead(200, { ...SSE, 'content-encoding': 'zstd' }).end('opaque'),
  );
  expect((await call(PLAIN, { headers: { 'accept-encoding': 'zstd, br;q=0.9, gzip' } })).text).toBe('opaque');
  expect(upstream.arrivals[0]!.request.headers['accept-encoding']).toBe('br;q=0.9, gzip');
  expect((await settled(1)).outcome).toBe('ok');
});

test.each(Object.entries(ENCODERS))('a %s request goes as it came unless it is rewritten', async (name, encode) => {
  const { call, upstream } = await relayTo();
  const headers = { 'content-encoding': name };
  const bodies = [encode(JSON.stringify(PLAIN)), Buffer.from('not compressed'), encode(JSON.stringify(unmarked()))];
  for (const body of bodies) await call(body, { headers });
  const [same, corrupt, rewritten] = await Promise.all(upstream.arrivals.map(({ body }) => body));
  expect([same, corrupt]).toEqual(bodies.slice(0, 2));
  expect(JSON.parse(String(rewritten)).messages.at(-1).content[0].cache_control).toBeDefined();
  expect(upstream.arrivals.map(({ request }) => request.headers['content-encoding'])).toEqual([name, name, undefined]);
});

test("a 400 for our rewrite is followed by the client's own bytes, and the metrics say what went", async () => {
  const { call, upstream, settled, metrics } = await relayTo((response, body, request) =>
    (request.headers['content-encoding'] ? streams : answers(400, REFUSAL))(response, body, request),
  );
  const body = zlib.gzipSync(JSON.stringify(unmarked()));
  expect(await call(body, { headers: { 'content-encoding': 'gzip' } })).toMatchObject({
    status: 200,
    text: opening() + closing(),
    headers: { 'cachelatch-fallback': 'rewrite-refused' },
  });
  expect(await upstream.arrivals[1]!.body).toEqual(body);
  expect(await settled(1)).toMatchObject({ rewrites: [], bypass: 'rewrite_refused' });
  expect(await metrics()).toMatch(/^cachelatch_bypasses_total.*rewrite_refused"} 1$/m);
  expect(await metrics()).not.toMatch(/^cachelatch_rewrites_total.* [1-9]/m);
});

test.each([
  [400, 2],
  [401, 1],
  [429, 1],
  [500, 1],
  [529, 1],
])('a lasting %i is relayed after %i tries, and is not our fault', async (status, tries) => {
  const { call, upstream, settled } = await relayTo(answers(status, REFUSAL));
  const answer = await call(unmarked());
  expect([answer.status, answer.text, upstream.arrivals.length]).toEqual([status, JSON.stringify(REFUSAL), tries]);
  expect(answer.headers).not.toHaveProperty('cachelatch-fallback');
  expect((await settled(1)).bypass).toBeUndefined();
});

test('a client that leaves /v1 to its base URL is inspected too', async () => {
  const upstream = await scripted();
  const proxy = await proxyBefore(`${upstream.url}/gateway/v1`);
  await caller(proxy.url).call(unmarked(), { path: '/messages' });
  expect((await upstream.arrival()).request.url).toBe('/gateway/v1/messages');
  expect((await proxy.settled(1)).rewrites).toEqual(['markers']);
});

test('the path prefix goes in front, the client label comes off, and nothing climbs out of the prefix', async () => {
  const upstream = await scripted();
  const proxy = await proxyBefore(`${upstream.url}/anthropic`);
  const { call } = caller(proxy.url);
  await call(PLAIN, { path: '/c/billing-bot/v1/messages?beta=true&a=/../' });
  for (const path of ['/../admin', '/v1/%2E%2e/.%2e/admin', '/c/x/..'])
    expect((await call('', { path })).status).toBe(400);
  expect(upstream.arrivals.map(({ request }) => request.url)).toEqual(['/anthropic/v1/messages?beta=true&a=/../']);
  expect((await proxy.settled(1)).client).toBe('billing-bot');
});

test.each(['a"}1{b="', '<img/onerror=x>'.replace('/', '%20'), '%0Aup%201', '\\n', '__proto__', 'x'.repeat(5000)])(
  'a hostile client name stays a plain label: %#',
  async (name) => {
    const { call, settled, metrics } = await relayTo();
    await call(PLAIN, { path: `/c/${name}/v1/messages` });
    const { client } = await settled(1);
    expect(client).toMatch(/^[\w.-]{1,64}$/);
    expect(await metrics()).toContain(
      `cachelatch_requests_total{client="${client}",model="claude-opus-5-5",outcome="ok"} 1`,
    );
  },
);

test.each([
  ['GET', '/v1/models?limit=1000'],
  ['HEAD', '/api/hello'],
  ['GET', '/v1/messages'],
  ['POST', '/v1/messages/count_tokens'],
  ['POST', '/v1/messages/batches'],
  ['DELETE', '/v1/files/a%2Fb'],
  ['OPTIONS', '/'],
  ['PURGE', '/%zz//;a?%'],
  ['PROPFIND', '//127.0.0.1:1/a'],
])('%s %s passes through untouched', async (method, path) => {
  const { call, upstream, records } = await relayTo((response) =>
    response.writeHead(307, { location: '/b' }).end('moved'),
  );
  const body = method === 'POST' ? JSON.stringify(unmarked()) : '';
  expect(await call(body, { method, path })).toMatchObject({ status: 307, text: method === 'HEAD' ? '' : 'moved' });
  expect(upstream.arrivals.map(({ request }) => [request.method, request.url])).toEqual([[method, path]]);
  expect(String(await upstream.arrivals[0]!.body)).toBe(body);
  expect(records).toEqual([]);
});

test('another route streams its upload instead of gathering it', async () => {
  const { begin, upstream } = await relayTo();
  const { upload, response } = begin({ path: '/v1/files' });
  upload.write('first ');
  const { body } = await upstream.arrival();
  upload.end('second');
  await buffer(await response);
  expect(String(await body)).toBe('first second');
});

test('a client that takes it for an HTTP proxy is told so', async () => {
  const { call, upstream } = await relayTo();
  const answer = await call(PLAIN, { path: `${upstream.url}/v1/messages` });
  expect([answer.status, upstream.arrivals]).toEqual([400, []]);
  expect(answer.text).toContain('base URL');
});

test('Expect: 100-continue is answered by the proxy, and early hints are skipped', async () => {
  const { begin, upstream } = await relayTo((response, body, request) => {
    response.writeEarlyHints({ link: '</a>; rel=preload' });
    streams(response, body, request);
  });
  const { upload, response } = begin({ headers: { expect: '100-continue' } });
  await once(upload, 'continue');
  upload.end(JSON.stringify(PLAIN));
  expect(await text(await response)).toBe(opening() + closing());
  expect(upstream.arrivals[0]!.request.headers.expect).toBeUndefined();
});

test("an offer to upgrade to HTTP/2, as Java's client makes, is ignored", async () => {
  const { call, upstream } = await relayTo();
  const headers = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': 'AA' };
  expect((await call(PLAIN, { headers })).status).toBe(200);
  expect(String(await upstream.arrivals[0]!.body)).toBe(JSON.stringify(PLAIN));
});

test("an idle connection is kept for longer than any client's pool keeps it", async () => {
  const { open, upstream } = await relayTo(silent);
  const { response } = open();
  (await upstream.arrival()).response.writeHead(204, { 'keep-alive': 'timeout=5' }).end();
  expect((await response).headers['keep-alive']).toBe('timeout=900');
});
