import { type Server, serve } from '../rig/child.ts';
import { fleet } from '../rig/conversation.ts';
import { irregularities, watchMetrics } from '../rig/metrics.ts';
import { answered } from '../rig/replies.ts';
import { count, type Findings, inParallel, percent, size, times, unmet } from '../rig/suite.ts';
import { startWire } from '../rig/wire.ts';
import { warmedUp } from './relayed.ts';
import { rowsOf } from './table.ts';

const [FEW, MANY] = [100, 50_000];
const LIMIT = 1.5;
/** With fewer, the run would time first sights rather than a full store. */
const LEAST_RECOGNISED = 0.9;
/** Room for them all: by default the oldest would be forgotten. */
const STATE_MB = '384';
/** The small proxy plays one batch in this many, so that few finished conversations pile up in it. */
const SAMPLING = 20;

/** Times the second request of every one of 50,000 conversations, and the same requests with 100 open at a time. */
export async function population(): Promise<Findings> {
  const wire = await startWire();
  const start = () => warmedUp(wire, serve(wire.url, '--state-mb', STATE_MB));
  const [small, large] = await Promise.all([start(), start()]);
  const ask = fleet();
  const playBatch = async (proxy: Server, first: number, turn: number) => {
    const before = await proxy.cpuMs();
    await inParallel(FEW, 8, (index) => wire.complete(proxy.url, answered(ask(first + index, turn))));
    return (await proxy.cpuMs()) - before;
  };
  for (let first = 0; first < MANY; first += FEW) await playBatch(large, first, 0);

  const [smallMoved, largeMoved] = await Promise.all([watchMetrics(small), watchMetrics(large)]);
  let [smallMs, largeMs] = [0, 0];
  for (let first = 0; first < MANY; first += FEW) {
    largeMs += await playBatch(large, first, 1);
    if (first % (SAMPLING * FEW) > 0) continue;
    await playBatch(small, first, 0);
    smallMs += await playBatch(small, first, 1);
  }

  const sampled = MANY / SAMPLING;
  const [few, many] = [await smallMoved(), await largeMoved()];
  const ratio = largeMs / MANY / (smallMs / sampled);
  const share = many.recognised / MANY;
  const bytes = size(ask(0, 1).body.length);
  return {
    rows: rowsOf('Live conversations', [
      { input: `${FEW} at ${bytes}`, ours: { cpuMs: smallMs / sampled } },
      { input: `${count(MANY)} at ${bytes}`, ours: { cpuMs: largeMs / MANY } },
    ]),
    notes: [
      `${times(ratio)} against a limit of ${times(LIMIT)}; ${percent(share)} of ${count(MANY)} were still recognised, in ${size(many.stateBytes)} of state`,
    ],
    misses: [
      ...irregularities(few, 2 * sampled),
      ...irregularities(many, MANY),
      ...unmet({
        [`${times(ratio)} is over ${times(LIMIT)}`]: ratio <= LIMIT,
        [`only ${percent(share)} of ${count(MANY)} were recognised`]: share >= LEAST_RECOGNISED,
        [`only ${few.recognised} of ${sampled} were recognised among ${FEW}`]: few.recognised === sampled,
      }),
    ],
  };
}
