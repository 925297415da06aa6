import { isDeepStrictEqual } from 'node:util';
import { lengthOf } from '../../src/prompt/splice.ts';
import { type Server, serve, startBaseline } from '../rig/child.ts';
import { fleet } from '../rig/conversation.ts';
import { irregularities, listed, watchMetrics } from '../rig/metrics.ts';
import { answered } from '../rig/replies.ts';
import { type Findings, inParallel, shared, size, unmet } from '../rig/suite.ts';
import { startWire, type Wire } from '../rig/wire.ts';
import { type Cost, type Measurement, median, rowsOf, SCALES } from './table.ts';
import type { Traffic, Workload } from './traffic.ts';

/** After a quarter as many, V8 is still compiling, and a request seems to cost nearly twice as much. */
const WARM_UP = { conversations: 500, turns: 10 };

export async function warmedUp(wire: Wire, starting: Promise<Server>) {
  const server = await starting;
  const ask = fleet();
  for (let turn = 0; turn < WARM_UP.turns; turn++)
    await inParallel(WARM_UP.conversations, 8, (index) => wire.complete(server.url, answered(ask(1e9 + index, turn))));
  return server;
}

const yardsticks = shared(async () => {
  const wire = await startWire();
  const baselines = (['pipe', 'parse'] as const).map((kind) => warmedUp(wire, startBaseline(wire.url, kind)));
  return { wire, baselines: await Promise.all(baselines) };
});

const defaultProxy = shared(async () => {
  const { wire } = await yardsticks();
  return warmedUp(wire, serve(wire.url));
});

/** One request at a time. The targets take turns, so that a slow spell of the machine falls on them all. */
async function play(wire: Wire, urls: string[], traffic: Traffic, rounds: number) {
  const latencies = urls.map((): number[] => []);
  let bytes = 0;
  for (let round = 0; round < rounds; round++) {
    const trips = traffic.round();
    for (const trip of trips) bytes += lengthOf(trip().body);
    for (const [index, url] of urls.entries()) {
      for (const trip of trips) latencies[index]!.push(await wire.complete(url, trip()));
    }
  }
  const requests = latencies[0]!.length;
  return { requests, meanBytes: bytes / requests, medians: latencies.map(median) };
}

export async function relayed({ label, at, rewrite, isNew, flags }: Workload): Promise<Findings> {
  const { wire, baselines } = await yardsticks();
  const proxy = await (flags ? warmedUp(wire, serve(wire.url, ...flags)) : defaultProxy());
  const relays = [proxy, ...baselines];
  const urls = [wire, ...relays].map(({ url }) => url);
  const cpu = () => Promise.all(relays.map((relay) => relay.cpuMs()));

  const measurements: Measurement[] = [];
  const misses: string[] = [];
  for (const scale of SCALES) {
    const traffic = at(scale);
    await play(wire, urls.slice(1), traffic, Math.ceil(traffic.rounds / 2));
    const moved = await watchMetrics(proxy);
    const before = await cpu();
    const { requests, meanBytes, medians } = await play(wire, urls, traffic, traffic.rounds);
    const [ours, pipe, parse] = (await cpu()).map(
      (after, index): Cost => ({
        cpuMs: (after - before[index]!) / requests,
        addedMs: medians[index + 1]! - medians[0]!,
      }),
    );
    const input = [traffic.detail, size(meanBytes)].filter(Boolean).join(', ');
    measurements.push({ input, ours: ours!, pipe, parse });

    const movement = await moved();
    const { rewrites, recognised } = movement;
    const surprises = unmet({
      [`rewrites of ${requests} requests: ${listed(rewrites)}`]: isDeepStrictEqual(
        rewrites,
        rewrite ? { [rewrite]: requests } : {},
      ),
      [`${recognised} of ${requests} requests had a parent`]: recognised === (isNew ? 0 : requests),
    });
    misses.push(...[...irregularities(movement, requests), ...surprises].map((miss) => `at ${input}, ${miss}`));
  }
  return { rows: rowsOf(label, measurements), misses };
}
