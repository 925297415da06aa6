import { pino } from 'pino';
import { expect, test } from 'vitest';
import { VirtualClock } from '../../src/clock.ts';
import { type Settings, withDefaults } from '../../src/config/settings.ts';
import { MemoryStore } from '../../src/store/memory.ts';
import { openStore } from '../../src/store/open.ts';
import { lease, pointer, put, read, SCOPE, storeSuite } from './suite.ts';

storeSuite(async (clock) => {
  const store = new MemoryStore(2 ** 20, clock);
  return [store, store];
});

test('stays within its bytes, and short-lived records evict no conversation', async () => {
  const store = new MemoryStore(2 ** 20, new VirtualClock());
  store.commit(SCOPE, { puts: [put(0, pointer(0))] });
  for (let key = 1; key <= 20_000; key++) store.commit(SCOPE, { puts: [put(key, lease(key))] });
  expect([await read(store, 0), await read(store, 1)]).toEqual([pointer(0), undefined]);
  for (let key = 1; key <= 20_000; key++) store.commit(SCOPE, { puts: [put(-key, pointer(0))] });
  expect(store.bytes).toBeLessThanOrEqual(2 ** 20);
});

test.each<[Partial<Settings>, RegExp]>([
  [{ repair: ['system'] }, /^the system repair .* set --redis-key.*$/],
  [{ repair: ['tools'] }, /^the tools repair .* set --redis-key.*$/],
  [{ clients: { bot: { repair: ['history'] } } }, /^the history repair .* set --redis-key.*$/],
  [{ redis: 'redis://:made-up@127.0.0.1:1/cache' }, /^--redis: expected redis:\/\/USER:PASSWORD@HOST:PORT\/NUMBER/],
])('refuses to start on Redis with %j', async (given, message) => {
  const settings = withDefaults({ upstream: 'http://127.0.0.1:1', redis: 'redis://127.0.0.1:1', ...given });
  await expect(openStore(settings, new VirtualClock(), pino({ level: 'silent' }))).rejects.toThrow(message);
});
