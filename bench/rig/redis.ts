import { launchRedis } from '../../test/services/support/redis.ts';
import { defer, type Findings } from './suite.ts';

type Redis = Awaited<ReturnType<typeof launchRedis>>;

/** Runs a scenario beside a Redis of its own, or skips it if none is installed. */
export async function withRedis(scenario: (redis: Redis) => Promise<Findings>): Promise<Findings> {
  const redis = await launchRedis().catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
  });
  if (!redis) return { rows: [], misses: [], notes: ['skipped, since redis-server is not on the PATH'] };
  defer(() => redis.close());
  return scenario(redis);
}
