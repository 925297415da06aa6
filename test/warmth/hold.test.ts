import { EventEmitter, once } from 'node:events';
import { expect, it, vi } from 'vitest';
import type { Settings } from '../../src/config/settings.ts';
import { Agent, carefully, textBlock } from '../../src/demo/agent.ts';
import { Refusal } from '../../src/emulator/refusal.ts';
import { sender, startRig } from '../support/rig.ts';

const opening = (index: number, systemTokens = 8000) => ({
  ...new Agent(1, { systemTokens, tools: 2 }).request(),
  messages: [{ role: 'user' as const, content: [textBlock(`Task ${index}`)] }],
});

/** A rig whose upstream answers nothing until `open` is called. */
async function gated(settings: Partial<Settings> = {}) {
  const gate = new EventEmitter().setMaxListeners(0);
  let isOpen = false;
  let failsFirst = false;
  const beforeStart = async () => {
    if (!isOpen) await once(gate, 'open');
    if (!failsFirst) return;
    failsFirst = false;
    throw new Refusal(529, 'Overloaded');
  };
  const rig = await startRig(settings, { beforeStart });
  const timers = vi.spyOn(rig.clock, 'after');
  const waiting = () => timers.mock.calls.filter(([ms]) => ms > 1000 && ms <= 5000).length;
  return {
    ...rig,
    reached: (count: number) =>
      vi.waitFor(() => expect(rig.emulator.log).toHaveLength(count), { interval: 2, timeout: 10_000 }),
    held: (count: number) => vi.waitFor(() => expect(waiting()).toBe(count), { interval: 2, timeout: 10_000 }),
    endings: () => rig.requests().flatMap(({ hold }) => hold?.ending ?? []),
    open(fails = false) {
      [isOpen, failsFirst] = [true, fails];
      gate.emit('open');
    },
  };
}

async function fanOut(rig: Awaited<ReturnType<typeof gated>>, signal?: AbortSignal) {
  const leader = rig.client.beta.messages.stream(carefully(opening(0)), { signal }).finalMessage();
  await rig.reached(1);
  const all = Promise.allSettled([
    leader,
    ...[1, 2].map((index) => rig.send(carefully({ ...opening(index), tools: opening(index).tools.reverse() }))),
  ]);
  await rig.held(2);
  expect(rig.emulator.log).toHaveLength(1);
  return { all };
}

it('siblings wait for the first response to begin, in its tool order, and then read', async () => {
  const rig = await gated();
  const { all } = await fanOut(rig);
  rig.open();
  await all;
  expect(rig.endings()).toEqual(['written', 'written']);
  expect(rig.requests().filter(({ tokens }) => tokens!.read > 8000)).toHaveLength(2);
  expect(rig.overview().totals.savings).toBeCloseTo((2 * (rig.requests().at(-1)!.tokens!.read * 4.8)) / 1e6, 2);
});

it('a leader that fails frees them', async () => {
  const rig = await gated();
  const { all } = await fanOut(rig);
  rig.open(true);
  expect((await all).map(({ status }) => status)).toEqual(['rejected', 'fulfilled', 'fulfilled']);
  expect(rig.endings()).toEqual(['leader_failed', 'leader_failed']);
});

it('a leader whose client leaves frees them', async () => {
  const rig = await gated();
  const leaving = new AbortController();
  const { all } = await fanOut(rig, leaving.signal);
  leaving.abort();
  await rig.reached(3);
  rig.open();
  await all;
  expect(rig.endings()).toEqual(['leader_failed', 'leader_failed']);
});

it('they wait five seconds at most', async () => {
  const rig = await gated();
  const { all } = await fanOut(rig);
  await rig.idle(5);
  await rig.reached(3);
  rig.open();
  await all;
  expect(rig.requests().flatMap(({ hold }) => hold ?? [])).toEqual(Array(2).fill({ ending: 'timed_out', ms: 5000 }));
  expect(rig.requests().flatMap(({ missed }) => missed?.cause ?? [])).toEqual(['cold_fan_out', 'cold_fan_out']);
});

it('a held request whose client leaves is never sent', async () => {
  const rig = await gated();
  const leader = rig.send(carefully(opening(0)));
  await rig.reached(1);
  const follower = rig.client.beta.messages.stream(carefully(opening(1)));
  await rig.held(1);
  follower.on('abort', () => {}).abort();
  expect(await rig.settled(1)).toMatchObject({ outcome: 'client_closed', hold: { ending: 'client_closed' } });
  rig.open();
  await leader;
  expect(rig.emulator.log).toHaveLength(1);
});

it('unmarked siblings show each other that their prefix recurs, and one of them writes it', async () => {
  const rig = await gated();
  const all = [];
  for (const index of [0, 1]) {
    all.push(rig.send(opening(index)));
    await rig.reached(index + 1);
  }
  all.push(rig.send(opening(2)));
  await rig.held(1);
  rig.open();
  await Promise.all(all);
  expect(rig.emulator.log.map(({ bill: { tokens } }) => [tokens.write5m > 0, tokens.read > 0])).toEqual([
    [false, false],
    [true, false],
    [false, true],
  ]);
});

type Rig = Awaited<ReturnType<typeof gated>>;
it.each<[string, (rig: Rig) => Promise<unknown>, number?, Partial<Settings>?]>([
  ['behind a request that does not stream', (rig) => rig.client.beta.messages.create(carefully(opening(0)))],
  ['across scopes', (rig) => sender(rig.url, 'sk-ant-api03-other').send(carefully(opening(0)))],
  ['for a small prefix', (rig) => rig.send(carefully(opening(0, 1000))), 1000],
  ['in observe mode', (rig) => rig.send(carefully(opening(0))), undefined, { mode: 'observe' }],
  ['with holding off', (rig) => rig.send(carefully(opening(0))), undefined, { disable: ['hold'] }],
])('nothing waits %s', async (_, lead, systemTokens, settings) => {
  const rig = await gated(settings);
  const leader = lead(rig);
  await rig.reached(1);
  const follower = rig.send(carefully(opening(1, systemTokens)));
  await rig.reached(2);
  rig.open();
  await Promise.all([leader, follower]);
  expect(rig.endings()).toEqual([]);
});
