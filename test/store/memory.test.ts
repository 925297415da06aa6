import { pino } from 'pino';
import { expect, test } from 'vitest';
import { VirtualClock } from '../../src/clock.ts';
import { type Settings, withDefaults } from '../../src/config/settings.ts';
import { Agent, carefully } from '../../src/demo/agent.ts';
import { MemoryStore } from '../../src/store/memory.ts';
import { openStore } from '../../src/store/open.ts';
import { startRig } from '../support/rig.ts';
import { sampleOf } from '../support/scripted.ts';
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

test('counts each conversation that it drops while warm once, and none that has gone cold or had one turn', async () => {
  const rig = await startRig({ stateMb: 0.125 });
  const forgotten = async () => sampleOf(await rig.metrics(), 'forgotten_conversations_total');
  let seed = 0;
  async function play(conversations: number, turns: number) {
    for (let count = 0; count < conversations; count++) {
      const agent = new Agent(++seed);
      for (let turn = 0; turn < turns; turn++) await rig.send(carefully(agent.callTool().request()));
    }
  }

  await play(3, 3);
  expect(await forgotten()).toBe(0);
  await play(40, 1);
  expect(await forgotten()).toBe(3);
  await play(3, 3);
  await rig.idle(301);
  await play(40, 1);
  expect(await forgotten()).toBe(3);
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
