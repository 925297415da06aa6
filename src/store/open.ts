import type { Logger } from 'pino';
import type { Clock } from '../clock.ts';
import { keepsText, repairsFor } from '../config/features.ts';
import type { Settings } from '../config/settings.ts';
import { MemoryStore } from './memory.ts';
import type { Store } from './store.ts';

export async function openStore(settings: Settings, clock: Clock, logger: Logger): Promise<Store> {
  const { redis: url, redisKey: secret, redisTimeoutMs: timeoutMs, clients } = settings;
  const local = new MemoryStore(settings.stateMb * 2 ** 20, clock);
  if (url === undefined) return local;

  const repairs = ['', ...Object.keys(clients)].flatMap((client) => repairsFor(settings, client));
  const withText = repairs.find((name) => keepsText([name]));
  if (withText && !secret) {
    throw new Error(
      `the ${withText} repair keeps prompt text in Redis: set --redis-key, the same on every replica, to encrypt it`,
    );
  }
  // Only those who use the client wait for it to load.
  const { RedisStore } = await import('./redis/store.ts');
  const store = new RedisStore({ url, secret, timeoutMs, local, clock, logger });
  await store.started;
  return store;
}
