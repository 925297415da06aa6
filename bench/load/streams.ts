import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { serve } from '../rig/child.ts';
import { fleet } from '../rig/conversation.ts';
import { irregularities, listed, watchMetrics } from '../rig/metrics.ts';
import { delta } from '../rig/replies.ts';
import { count, size, unmet } from '../rig/suite.ts';
import { startWire } from '../rig/wire.ts';
import { eventually, INTACT, MEMORY_LIMIT_MB, type Source, sendChecked, tally, verdict } from './checked.ts';

const [STREAMS, STALLED, EVENTS] = [2000, 10, 50];
/** Well over what the sockets on the way can hold. */
const FLOOD_BYTES = 64 * 2 ** 20;
const FLOOD_EVENT = delta('flood '.repeat(5000));

export async function streams() {
  const wire = await startWire();
  const proxy = await serve(wire.url);
  const moved = await watchMetrics(proxy);
  const ask = fleet();
  const floods: Source[] = [];
  const paused: IncomingMessage[] = [];
  let opened = 0;
  // No stream goes on until all are open, so that they really are concurrent.
  const allOpen = eventually(() => opened === STREAMS, 60_000);

  const flood = async (source: Source) => {
    floods.push(source);
    await source.begin();
    while (source.bytes < FLOOD_BYTES && !source.response.destroyed) await source.write(FLOOD_EVENT);
    source.finish();
  };
  const stall = (response: IncomingMessage) => {
    opened++;
    paused.push(response.pause());
  };
  const trickle = (id: number) => async (source: Source) => {
    await source.begin();
    await allOpen;
    for (let event = 0; event < EVENTS; event++) {
      await sleep(50 + (id % 100));
      await source.write(delta(`stream ${id}, event ${event}: naïve 設定 ✓`));
    }
    source.finish();
  };

  const startedAt = performance.now();
  const all = Array.from({ length: STREAMS }, (_, id) =>
    id < STALLED
      ? sendChecked(wire, proxy.url, ask(id, 0), flood, { onHeaders: stall })
      : sendChecked(wire, proxy.url, ask(id, 0), trickle(id), { onHeaders: () => opened++ }),
  );
  await Promise.all(all.slice(STALLED));
  const seconds = (performance.now() - startedAt) / 1000;
  const flooded = () => floods.reduce((sum, { bytes }) => sum + bytes, 0);
  const held = flooded();
  await sleep(1000);
  const isHeldBack = floods.length === STALLED && flooded() === held && floods.every(({ isFinished }) => !isFinished);
  for (const response of paused) response.resume();

  const endings = tally(await Promise.all(all));
  const { peak } = proxy.memoryMb();
  return verdict(
    `${count(STREAMS)} concurrent streams`,
    [
      listed(endings),
      `${count(STREAMS - STALLED)} of ${EVENTS} events each ended in ${seconds.toFixed(1)} s while ${STALLED} readers stalled`,
      `their upstreams stood at ${size(held / STALLED)} of ${size(FLOOD_BYTES)} each`,
      `peak RSS ${peak} MB`,
    ],
    [
      ...irregularities(await moved(), STREAMS),
      ...unmet({
        'they were never all open at once': await allOpen,
        [`streams ended as ${listed(endings)}`]: endings[INTACT] === STREAMS,
        'a stalled reader did not hold back its upstream': isHeldBack,
        [`peak RSS of ${peak} MB is over ${MEMORY_LIMIT_MB}`]: peak < MEMORY_LIMIT_MB,
      }),
    ],
  );
}
