import { isDeepStrictEqual } from 'node:util';
import { lengthOf } from '../../src/prompt/splice.ts';
import { type Server, serve, startBaseline } from '../rig/child.ts';
import { fleet } from '../rig/conversation.ts';
import { irregularities, listed, watchMetrics } from '../rig/metrics.ts';
import { answered } from '../rig/replies.ts';
import { type Findings, inParallel, size, unmet } from '../rig/suite.ts';
import { startWire, type Wire } from '../rig/wire.ts';
import { type Cost, type Measurement, median, rowsOf, SCALES } from './table.ts';
import type { Traffic, Workload } from './traffic.ts';

const WARM_UP = { conversations: 200, turns: 6 };

/** Enough small requests for V8 to optimise the code that every request runs. */
export async function warmUp(wire: Wire, { url }: Server, { conversations, turns } = WARM_UP) {
  const ask = fleet();
  for (let turn = 0; turn < turns; turn++)
    await inParallel(conversations, 8, (index) => wire.complete(url, answered(ask(1e9 + index, turn))));
}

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

export async function relayed({ label, at, rewrite, isNew, flags = [] }: Workload): Promise<Findings> {
  const wire = await startWire();
  const relays = await Promise.all([
    serve(wire.url, ...flags),
    startBaseline(wire.url, 'pipe'),
    startBaseline(wire.url, 'parse'),
  ]);
  const urls = [wire, ...relays].map(({ url }) => url);
  const cpu = () => Promise.all(relays.map((relay) => relay.cpuMs()));
  await Promise.all(relays.map((relay) => warmUp(wire, relay)));

  const measurements: Measurement[] = [];
  const misses: string[] = [];
  for (const scale of SCALES) {
    const traffic = at(scale);
    await play(wire, urls.slice(1), traffic, Math.ceil(traffic.rounds / 3));
    const moved = await watchMetrics(relays[0]);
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
