import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { brotliCompressSync, constants, gzipSync } from 'node:zlib';
import { lengthOf } from '../../src/prompt/splice.ts';
import { serve } from '../rig/child.ts';
import { fleet, MODEL } from '../rig/conversation.ts';
import { listed, watchMetrics } from '../rig/metrics.ts';
import { answered, inLockstep } from '../rig/replies.ts';
import { count, type Scenarios, size, unmet } from '../rig/suite.ts';
import { startWire, type Trip } from '../rig/wire.ts';
import { MEMORY_LIMIT_MB, tally, verdict } from './checked.ts';

const STALL_LIMIT_MS = 250;
const MILLION = 1_000_000;

interface Burden {
  label: string;
  copies: number;
  body: () => Buffer[];
  headers?: Record<string, string>;
  /** By default it is passed on. */
  statuses?: number[];
  withinMs?: number;
}

const saying = (...content: (string | Buffer)[]) =>
  [`{"model":"${MODEL}","max_tokens":9,"stream":true,"messages":[{"role":"user","content":[`, ...content, ']}]}'].map(
    (piece) => (Buffer.isBuffer(piece) ? piece : Buffer.from(piece)),
  );

const textOf = (megabytes: number, filler = 'lorem ip') =>
  saying('{"type":"text","text":"', ...Array<Buffer>(megabytes).fill(Buffer.alloc(2 ** 20, filler)), '"}');

const gzipped = (pieces: Buffer[]) => [gzipSync(Buffer.concat(pieces))];

/** A gzip stream may have many members, which spares compressing a gigabyte. */
const gzipBomb = () => [Buffer.concat(Array<Buffer>(64).fill(gzipSync(Buffer.alloc(16 * 2 ** 20, ' '))))];

const brotliBomb = () => [
  brotliCompressSync(Buffer.alloc(256 * 2 ** 20, ' '), { params: { [constants.BROTLI_PARAM_QUALITY]: 2 } }),
];

const GZIP = { 'content-encoding': 'gzip' };
const BLOCK = '{"type":"text","text":"a"}';
const LARGE = { copies: 12, body: () => textOf(100), withinMs: 30_000 };

/** Past the budget for bytes in flight a bomb is passed on still compressed, for the API to refuse. */
const BURDENS: Record<string, Burden> = {
  'large-bodies': { label: '100 MB bodies', ...LARGE },
  'large-chunked': { label: '100 MB bodies of unstated length', ...LARGE, headers: { 'transfer-encoding': 'chunked' } },
  'large-gzipped': { label: '100 MB bodies, gzipped', ...LARGE, body: () => gzipped(textOf(100)), headers: GZIP },
  'large-escapes': { label: '100 MB of escaped quotes', copies: 1, body: () => textOf(100, '\\"') },
  'too-large': { label: '200 MB bodies', copies: 4, body: () => textOf(200), statuses: [413] },
  'gzip-bomb': { label: 'A gzip bomb of 1 GB', copies: 1, body: gzipBomb, headers: GZIP, statuses: [413] },
  'gzip-bombs': { label: 'gzip bombs of 1 GB', copies: 8, body: gzipBomb, headers: GZIP, statuses: [200, 413] },
  'brotli-bombs': {
    label: 'Brotli bombs of 256 MB',
    copies: 8,
    body: brotliBomb,
    headers: { 'content-encoding': 'br' },
    statuses: [200, 413],
  },
  'nested-arrays': {
    label: 'A million nested arrays',
    copies: 4,
    body: () =>
      saying('{"type":"tool_use","id":"a","name":"a","input":{"a":', '['.repeat(MILLION), ']'.repeat(MILLION), '}}'),
  },
  'million-blocks': {
    label: 'A million blocks',
    copies: 4,
    body: () => saying(`${BLOCK},`.repeat(MILLION - 1), BLOCK),
  },
};

async function bear({ label, copies, body: make, headers, statuses = [200], withinMs = 5000 }: Burden) {
  const wire = await startWire();
  const proxy = await serve(wire.url);
  const ask = fleet();
  const body = make();
  await wire.complete(proxy.url, answered(ask(0, 0)));
  const moved = await watchMetrics(proxy);

  let [isWatching, stallMs, altered] = [true, 0, 0];
  const bystander = wire.send(
    proxy.url,
    inLockstep(ask(0, 1), (ms) => {
      stallMs = Math.max(stallMs, ms);
      return sleep(5, isWatching);
    }),
  );
  await sleep(200);
  stallMs = 0;
  const ownDelay = monitorEventLoopDelay();
  ownDelay.enable();
  const respond: Trip['respond'] = (response, bytes) => {
    if (bytes !== lengthOf(body)) altered++;
    answered({ ...ask(1, 0), read: 0, written: 0 }).respond(response, bytes);
  };
  const answers = await Promise.all(
    Array.from({ length: copies }, () => wire.send(proxy.url, { body, headers, respond })),
  );
  await sleep(200);
  ownDelay.disable();
  isWatching = false;
  const { ending: bystanderEnding } = await bystander;

  const { bypasses, inFlightBytes } = await moved();
  const { peak } = proxy.memoryMb();
  const slowest = Math.max(...answers.map(({ ms }) => ms));
  const endings = listed(
    tally(answers.map(({ status, ending }) => (ending === 'complete' ? `answered ${status}` : ending))),
  );
  return verdict(
    `${label}, ${copies} at once`,
    [
      `${size(lengthOf(body))} each on the wire`,
      endings,
      `uninspected: ${listed(bypasses)}`,
      `slowest answer ${count(slowest)} ms`,
      `peak RSS ${peak} MB`,
      `worst stall of a bystander ${count(stallMs)} ms (the load generator's own: ${count(ownDelay.max / 1e6)} ms)`,
    ],
    unmet({
      [`they ended as ${endings}`]: answers.every(
        ({ status = 0, ending }) => ending === 'complete' && statuses.includes(status),
      ),
      [`${altered} reached the upstream at another length`]: altered === 0,
      [`${wire.repeats()} reached the upstream twice`]: wire.repeats() === 0,
      [`an answer took ${count(slowest)} ms, over ${count(withinMs)}`]: slowest <= withinMs,
      [`peak RSS of ${peak} MB is over ${MEMORY_LIMIT_MB}`]: peak < MEMORY_LIMIT_MB,
      [`a bystander stalled for ${count(stallMs)} ms, over ${STALL_LIMIT_MS}`]: stallMs <= STALL_LIMIT_MS,
      [`the bystander ended as ${bystanderEnding}`]: bystanderEnding === 'complete',
      [`${inFlightBytes} bytes were still counted as in flight`]: inFlightBytes === 0,
    }),
  );
}

export const OVERSIZE: Scenarios = Object.fromEntries(
  Object.entries(BURDENS).map(([name, burden]) => [name, () => bear(burden)]),
);
