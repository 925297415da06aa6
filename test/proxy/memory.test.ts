import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { free } from '../../src/proxy/free.ts';
import { proxyBefore } from '../support/rig.ts';
import { caller, closing, opening, SSE, serving, unmarked } from '../support/scripted.ts';

setFlagsFromString('--expose-gc');
const collect: () => void = runInNewContext('gc');

async function megabytesInUse() {
  for (let left = 3; left > 0; left--) await setImmediate(collect());
  const { heapUsed, external } = process.memoryUsage();
  return (heapUsed + external) / 2 ** 20;
}

test.each<[string, (filler: string) => object, string]>([
  ['rewritten', (user_id) => ({ metadata: { user_id } }), ''],
  ['unreadable', (user_id) => ({ metadata: { user_id } }), 'trailing'],
  ['with an endless model name', (model) => ({ model }), ''],
])('an open stream keeps nothing of a request that was %s', async (_name, padding, suffix) => {
  const upstream = createServer((request, response) =>
    request.resume().on('end', () => response.writeHead(200, SSE).write(opening())),
  );
  const { open } = caller((await proxyBefore((await serving(upstream)).url)).url);
  async function openStreams(from: number, to: number) {
    for (let seed = from; seed < to; seed++) {
      await open(JSON.stringify({ ...unmarked(seed), ...padding('a'.repeat(1e6)) }) + suffix).response;
    }
    return megabytesInUse();
  }
  const before = await openStreams(0, 3);
  expect((await openStreams(3, 23)) - before).toBeLessThan(8);
});

test('freeing gives memory back at once, but never memory that another buffer shares', () => {
  const [own, shared] = [Buffer.alloc(2 ** 26), Buffer.alloc(2 ** 20, 'a')];
  const before = process.memoryUsage().arrayBuffers;
  free(own);
  free(shared.subarray(1));
  expect(before - process.memoryUsage().arrayBuffers).toBeGreaterThan(2 ** 25);
  expect([own.length, shared.length]).toEqual([0, 2 ** 20]);
});

test.each([{}, { 'transfer-encoding': 'chunked' }])(
  'an upstream that answers before it has read the body still gets all of it: %j',
  async (headers) => {
    const upstream = createServer();
    const proxy = await proxyBefore((await serving(upstream)).url, { mode: 'observe' });
    const body = JSON.stringify({ ...unmarked(), metadata: { user_id: 'a'.repeat(3e7) } });
    const { response: answer } = caller(proxy.url).open(body, { headers });
    const [request, response] = await once(upstream, 'request');
    response.writeHead(200, SSE).write(opening());
    await once(await answer, 'data');
    const digest = createHash('sha1');
    for await (const chunk of request) digest.update(chunk);
    response.end(closing());
    expect(digest.digest('hex')).toBe(createHash('sha1').update(body).digest('hex'));
    expect((await proxy.settled(1)).outcome).toBe('ok');
  },
);
