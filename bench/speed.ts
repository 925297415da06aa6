import { withRedis } from './rig/redis.ts';
import { runSuite } from './rig/suite.ts';
import { inspector, metrics } from './speed/admin.ts';
import { diff, replay } from './speed/commands.ts';
import { population } from './speed/population.ts';
import { relayed } from './speed/relayed.ts';
import { COLUMNS } from './speed/table.ts';
import { STEADY, WORKLOADS } from './speed/traffic.ts';

await runSuite(
  'bench',
  'CPU a request, over all threads, and median added latency, beside a bare pipe and a parse-and-stringify relay.',
  COLUMNS,
  {
    ...Object.fromEntries(Object.entries(WORKLOADS).map(([name, workload]) => [name, () => relayed(workload)])),
    redis: () =>
      withRedis(async (redis) => {
        const found = await relayed({ ...STEADY, label: 'Steady, on Redis', flags: ['--redis', redis.url] });
        if ((await redis.keys()).length === 0) found.misses.push('nothing reached Redis');
        return { ...found, notes: ["Redis's own CPU is not counted"] };
      }),
    metrics,
    inspector,
    diff,
    replay,
    population,
  },
);
