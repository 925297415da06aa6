import { serve } from '../rig/child.ts';
import { fleet } from '../rig/conversation.ts';
import { irregularities, watchMetrics } from '../rig/metrics.ts';
import { answered } from '../rig/replies.ts';
import { count, inParallel, percent, size, times, unmet } from '../rig/suite.ts';
import { startWire } from '../rig/wire.ts';
import { MEMORY_LIMIT_MB, verdict } from './checked.ts';

const [REQUESTS, CONVERSATIONS] = [200_000, 50_000];
const TENTH = REQUESTS / 10;
/** The most by which the last three tenths may exceed the three before them. */
const LEVEL = 1.1;

/** The conversations take turns, which is the worst order for a cache that drops what is oldest. */
export async function memory() {
  const wire = await startWire();
  const proxy = await serve(wire.url);
  const moved = await watchMetrics(proxy);
  const ask = fleet();
  const tenths: number[] = [];
  const startedAt = performance.now();
  for (let first = 0; first < REQUESTS; first += TENTH) {
    let highest = 0;
    await inParallel(TENTH, 32, (index) => {
      if (index % 100 === 0) highest = Math.max(highest, proxy.memoryMb().now);
      const serial = first + index;
      return wire.complete(proxy.url, answered(ask(serial % CONVERSATIONS, Math.floor(serial / CONVERSATIONS))));
    });
    tenths.push(highest);
  }
  const seconds = (performance.now() - startedAt) / 1000;
  const movement = await moved();
  const { peak } = proxy.memoryMb();
  const growth = Math.max(...tenths.slice(7)) / Math.max(...tenths.slice(4, 7));
  return verdict(
    `${count(REQUESTS)} requests over ${count(CONVERSATIONS)} conversations`,
    [
      `peak RSS ${peak} MB`,
      `highest in each tenth ${tenths.join(', ')} MB`,
      `${size(movement.stateBytes)} of state`,
      `${percent(movement.recognised / (REQUESTS - CONVERSATIONS))} of later turns recognised`,
      `${count(REQUESTS / seconds)} requests a second, of about ${size(ask(0, 2).body.length)}`,
    ],
    [
      ...irregularities(movement, REQUESTS),
      ...unmet({
        [`peak RSS of ${peak} MB is over ${MEMORY_LIMIT_MB}`]: peak < MEMORY_LIMIT_MB,
        [`RSS is not level: the last three tenths are ${times(growth)} the three before`]: growth <= LEVEL,
      }),
    ],
  );
}
