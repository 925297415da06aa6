import { setTimeout as sleep } from 'node:timers/promises';
import { serve } from '../rig/child.ts';
import { fleet } from '../rig/conversation.ts';
import { listed, watchMetrics } from '../rig/metrics.ts';
import { withRedis } from '../rig/redis.ts';
import { delta } from '../rig/replies.ts';
import { count, inParallel, type Scenarios, unmet } from '../rig/suite.ts';
import { startWire } from '../rig/wire.ts';
import { eventually, INTACT, type Script, sendChecked, tally, verdict } from './checked.ts';

const PATIENCE_MS = 15_000;
const WIDTH = 50;

/** Begins a stream, and lets that reach the client before `then` happens. */
const midStream =
  (then: Script, pauseMs = 20): Script =>
  async (source) => {
    await source.begin();
    await source.write(delta('so far so good'));
    await sleep(pauseMs);
    await then(source);
  };

const healthy = midStream((source) => source.finish(), 0);
const reset: Script = ({ response }) => response.socket?.resetAndDestroy();
const silence: Script = () => {};

/** A proxy, and a book of how each kind of request ended and how it was allowed to. */
async function startTrial(...flags: string[]) {
  const wire = await startWire();
  const proxy = await serve(wire.url, ...flags);
  const ask = fleet();
  const book = new Map<string, { allowed: string[]; endings: string[] }>();
  let [serial, opened] = [0, 0];
  const reader = { patienceMs: PATIENCE_MS, onHeaders: () => opened++ };
  return {
    wire,
    proxy,
    opened: () => opened,
    async send(kind: string, script: Script, ...allowed: string[]) {
      const id = serial++;
      if (!book.has(kind)) book.set(kind, { allowed, endings: [] });
      const request = ask(Math.floor(id / 1000) * 200 + (id % 200), Math.floor(id / 200) % 5);
      book.get(kind)!.endings.push(await sendChecked(wire, proxy.url, request, script, reader));
    },
    conclude(label: string, figures: string[] = [], checks: Record<string, boolean> = {}) {
      const entries = [...book].map(([kind, { allowed, endings }]) => ({
        line: `${kind}: ${listed(tally(endings))}`,
        isRight: endings.every((ending) => allowed.includes(ending)),
      }));
      const repeats = `${wire.repeats()} reached the upstream twice`;
      return verdict(
        label,
        [...entries.map(({ line }) => line), ...figures, repeats],
        [
          ...entries.filter(({ isRight }) => !isRight).map(({ line }) => line),
          ...unmet({ ...checks, [repeats]: wire.repeats() === 0 }),
        ],
      );
    },
  };
}

/** Faults among healthy requests, so that they fall on sockets that have been used before. */
async function mixed(label: string, rounds: number, faults: Record<string, [Script, string]>, ...flags: string[]) {
  const trial = await startTrial(...flags);
  await inParallel(rounds, WIDTH, async () => {
    for (const [kind, [script, ending]] of Object.entries(faults)) {
      await trial.send('healthy', healthy, INTACT);
      await trial.send(kind, script, ending);
    }
  });
  return trial.conclude(label);
}

async function staleSockets() {
  const trial = await startTrial();
  for (let round = 0; round < 40; round++) {
    await inParallel(10, 10, () => trial.send('healthy', healthy, INTACT));
    if (round % 2 === 0) {
      trial.wire.closeIdleSockets();
      await sleep(100);
      await inParallel(10, 10, () => trial.send('after the close', healthy, INTACT));
    } else {
      // A request that crosses the close may have been read, so the proxy must not send it again.
      const racing = inParallel(10, 10, () => trial.send('racing the close', healthy, INTACT, 'answered 502'));
      await sleep(round % 5);
      trial.wire.closeIdleSockets();
      await racing;
    }
  }
  return trial.conclude('The upstream closes idle sockets');
}

/** Signals the proxy with 200 streams open. If they are to end intact, the upstream finishes them a second later. */
async function signalled(label: string, signal: NodeJS.Signals, ending: string, ...flags: string[]) {
  const streams = 200;
  const trial = await startTrial(...flags);
  const allOpen = eventually(() => trial.opened() === streams, PATIENCE_MS);
  const finishLater = midStream(async (source) => {
    await allOpen;
    await sleep(1000);
    source.finish();
  });
  const script = ending === INTACT ? finishLater : midStream(silence);
  const inFlight = inParallel(streams, streams, () => trial.send('in flight', script, ending));
  await allOpen;
  const signalledAt = performance.now();
  trial.proxy.kill(signal);
  const exit = trial.proxy.exited.then((code) => ({ code, ms: performance.now() - signalledAt }));
  await sleep(300);
  await trial.send('sent after the signal', healthy, 'failed');
  await inFlight;
  const exited = await Promise.race([exit, sleep(PATIENCE_MS, undefined, { ref: false })]);
  const how = exited ? `exited with ${exited.code ?? signal} after ${count(exited.ms)} ms` : 'did not exit';
  return trial.conclude(label, [how], {
    'the streams were never all open': await allOpen,
    [how]: exited?.code === (signal === 'SIGKILL' ? null : 0),
  });
}

const redisRestarts = () =>
  withRedis(async (redis) => {
    const trial = await startTrial('--redis', redis.url);
    const moved = await watchMetrics(trial.proxy);
    const becomes = (isDegraded: boolean) => eventually(async () => (await moved()).isDegraded === isDegraded, 30_000);
    let [isRunning, slowest] = [true, 0];
    const traffic = inParallel(8, 8, async () => {
      while (isRunning) {
        const startedAt = performance.now();
        await trial.send('requests', healthy, INTACT);
        slowest = Math.max(slowest, performance.now() - startedAt);
        await sleep(10);
      }
    });
    const checks: Record<string, boolean> = {};
    const recoveries: string[] = [];
    const restart = [redis.kill, redis.start] as const;
    try {
      for (const [index, [stop, resume]] of [restart, restart, [redis.freeze, redis.thaw] as const].entries()) {
        await sleep(1000);
        await stop();
        checks[`outage ${index + 1} did not show in the metrics`] = await becomes(true);
        await sleep(1000);
        await resume();
        const resumedAt = performance.now();
        checks[`it did not recover from outage ${index + 1}`] = await becomes(false);
        recoveries.push(count(performance.now() - resumedAt));
      }
    } finally {
      isRunning = false;
      await traffic;
    }
    checks['nothing was written to Redis after its restarts'] = (await redis.keys()).length > 0;
    const figures = [`slowest ${count(slowest)} ms`, `recovered in ${recoveries.join(', ')} ms`];
    return trial.conclude('Redis killed twice and frozen once', figures, checks);
  });

export const FAULTS: Scenarios = {
  resets: () =>
    mixed('Upstream resets', 200, {
      'reset before the headers': [reset, 'answered 502'],
      'reset mid-stream': [midStream(reset), 'cut'],
      'closed mid-stream': [midStream(({ response }) => response.socket?.end()), 'cut'],
      'ended without message_stop': [midStream(({ response }) => response.end()), 'cut'],
      'ended inside an event': [midStream(({ response }) => response.end('event: message_stop\ndata: {"ty')), 'cut'],
    }),
  stalls: () =>
    mixed(
      'Upstream stalls, with a timeout of 2 s',
      WIDTH,
      { 'silent before the headers': [silence, 'answered 504'], 'silent mid-stream': [midStream(silence), 'cut'] },
      '--upstream-timeout',
      '2',
    ),
  'stale-sockets': staleSockets,
  sigterm: () => signalled('SIGTERM mid-stream', 'SIGTERM', INTACT),
  'sigterm-deadline': () =>
    signalled('SIGTERM, with streams that outlast a drain of 1 s', 'SIGTERM', 'cut', '--drain-timeout', '1'),
  sigkill: () => signalled('SIGKILL mid-stream', 'SIGKILL', 'cut'),
  'redis-restarts': redisRestarts,
};
