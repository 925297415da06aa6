import { once } from 'node:events';
import { json, text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { MAX_BODY_BYTES } from '../../src/api/limits.ts';
import { Agent } from '../../src/demo/agent.ts';
import { closing, opening, relayTo, SSE, sampleOf, silent, streams, unmarked } from '../support/scripted.ts';

const MEGABYTE = Buffer.alloc(2 ** 20, ' ');
const TOO_LARGE = { type: 'error', error: { type: 'request_too_large' } };

function requestOf(megabytes: number) {
  const agent = new Agent(1).callTool(1);
  agent.system.push({ type: 'text', text: 'a'.repeat(megabytes * 2 ** 20) });
  return Buffer.from(JSON.stringify(agent.request()));
}

test('a 12 MB history is inspected like any other', async () => {
  const { call, upstream, settled } = await relayTo();
  const body = requestOf(12);
  await call(body);
  expect((await settled(1)).rewrites).toEqual(['markers']);
  expect((await upstream.arrivals[0]!.body)!.length).toBeGreaterThan(body.length);
});

test('a declared length over the limit is refused before the body is sent', async () => {
  const { begin, upstream, settled } = await relayTo();
  const { upload, response } = begin({ headers: { 'content-length': MAX_BODY_BYTES + 1 } });
  upload.flushHeaders();
  expect([(await response).statusCode, await json(await response)]).toMatchObject([413, TOO_LARGE]);
  upload.destroy();
  expect([(await settled(1)).outcome, upstream.arrivals]).toEqual(['too_large', []]);
});

test('a client that reads nothing until it has sent everything still gets its 413, on a closing connection too', async () => {
  const socket = (await relayTo()).dial().pause();
  socket.write(
    `POST /v1/messages HTTP/1.1\r\nhost: a\r\nconnection: close\r\ncontent-length: ${129 * 2 ** 20}\r\n\r\n`,
  );
  for (let left = 129; left > 0; left--) if (!socket.write(MEGABYTE)) await once(socket, 'drain');
  expect(await text(socket)).toMatch(/^HTTP\/1.1 413 .*request_too_large/s);
});

test.each([256, 1])('a chunked upload past the limit gets a 413 with a budget of %i MB', async (inFlightMb) => {
  const { begin, upstream, settled } = await relayTo(streams, { inFlightMb });
  const { upload, response } = begin();
  for (let left = 130; left > 0; left--) upload.write(MEGABYTE);
  upload.end();
  expect([(await response).statusCode, await json(await response)]).toMatchObject([413, TOO_LARGE]);
  expect((await settled(1)).outcome).toBe('too_large');
  for (const { body } of upstream.arrivals) expect(await body).toBeUndefined();
});

test('a compression bomb gets a 413, or passes undecoded where the budget ends first', async () => {
  const bomb = Buffer.concat(Array(1000).fill(gzipSync(MEGABYTE)));
  const options = { headers: { 'content-encoding': 'gzip' } };
  const roomy = await relayTo();
  const answer = await roomy.call(bomb, options);
  expect([answer.status, roomy.upstream.arrivals]).toEqual([413, []]);
  expect(answer.text).toContain('once decompressed');

  const tight = await relayTo(streams, { inFlightMb: 4 });
  await tight.call(bomb, options);
  expect((await tight.upstream.arrivals[0]!.body)!.equals(bomb)).toBe(true);
  expect((await tight.settled(1)).bypass).toBe('memory');
});

test.each([{}, { 'transfer-encoding': 'chunked' }])(
  'past the budget a body passes uninspected, and a stream holds none of it: %j',
  async (headers) => {
    const { open, upstream, settled, metrics } = await relayTo(silent, { inFlightMb: 3 });
    const body = requestOf(2);
    const first = open(body);
    await upstream.arrival();
    open(body, { headers });
    const second = await upstream.arrival(2);
    expect((await second.body)!.equals(body)).toBe(true);
    second.response.writeHead(200, SSE).end(opening() + closing());
    expect(await settled(1)).toMatchObject({ bypass: 'memory', model: 'claude-opus-5-5', tokens: { uncached: 10 } });
    expect(sampleOf(await metrics(), 'in_flight_bytes')).toBe(body.length);

    upstream.arrivals[0]!.response.writeHead(200, SSE).write(opening());
    await first.response;
    expect(sampleOf(await metrics(), 'in_flight_bytes')).toBe(0);
  },
);

test('a refusal that comes before the upload has ended reaches the client', async () => {
  const { begin, call, upstream, settled } = await relayTo(streams, { inFlightMb: 1 });
  const { upload, response } = begin();
  for (const chunk of [MEGABYTE, MEGABYTE]) upload.write(chunk);
  (await upstream.arrival()).response.writeHead(401).end('no');
  expect([(await response).statusCode, await text(await response), (await settled(1)).outcome]).toEqual([
    401,
    'no',
    'refused',
  ]);
  upload.end(MEGABYTE);
  await once(upload, 'finish');
  expect((await call(unmarked())).status).toBe(200);
});
