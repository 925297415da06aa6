import { createServer } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { proxyBefore } from '../support/rig.ts';
import { caller, opening, SSE, serving, unmarked } from '../support/scripted.ts';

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
