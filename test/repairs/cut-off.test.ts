import { expect, it, onTestFinished, vi } from 'vitest';
import type { Settings } from '../../src/config/settings.ts';
import { carefully } from '../../src/demo/agent.ts';
import { MemoryStore } from '../../src/store/memory.ts';
import { startRig } from '../support/rig.ts';
import { alwaysReads, ToolLoop } from '../support/tool-loop.ts';
import { expectToldTheTruth } from './in-force.ts';

/** A warm conversation, and a way to make the proxy's store say that it has lost the other replicas. */
async function warmedUp(settings: Partial<Settings>, thinking = false) {
  const recall = vi.spyOn(MemoryStore.prototype, 'recall');
  onTestFinished(() => recall.mockRestore());
  const rig = await startRig(settings, { respond: alwaysReads, strictSignatures: true });
  const agent = new ToolLoop(rig.send);
  if (!thinking) agent.thinking = undefined;
  for (let turn = 0; turn < 8; turn++) await agent.turn(undefined, 2000);
  return { rig, agent, cutOff: () => Object.assign(recall.mock.contexts[0]!, { degraded: true }) };
}

type Warm = Awaited<ReturnType<typeof warmedUp>>;

it.each<[Settings['repair'][number], (warm: Warm) => unknown]>([
  ['system', ({ agent }) => (agent.system[0]!.text += '\nIt is late.')],
  ['tools', ({ agent }) => agent.tools.pop()],
  ['history', ({ agent }) => agent.trim(1)],
  ['cold-clear', ({ rig }) => rig.idle(400)],
])('the %s repair starts only while the store is shared', async (repair, provoke) => {
  for (const isCutOff of [false, true]) {
    const warm = await warmedUp({ repair: [repair], clearMinTokens: 10_000 });
    if (isCutOff) warm.cutOff();
    await provoke(warm);
    await warm.agent.ask(carefully);
    expect((await warm.rig.settled(9)).rewrites.includes(`repair-${repair}`)).toBe(!isCutOff);
    vi.restoreAllMocks();
  }
});

it('a repair that has begun goes on, as thinking is bound to it', async () => {
  const { rig, agent, cutOff } = await warmedUp({ repair: ['system'] }, true);
  agent.system[0]!.text += '\nIt is late.';
  await agent.turn();
  cutOff();
  agent.system[0]!.text += '\nIt is later.';
  await agent.ask();
  expectToldTheTruth(rig.emulator.log.at(-1)!.arrival.raw, agent);
  expect(rig.emulator.log.filter(({ ok }) => !ok)).toEqual([]);
});

it.each([false, true])('pings go out only while the store is shared (cut off: %s)', async (isCutOff) => {
  const { rig, cutOff } = await warmedUp({ keepAlive: true });
  if (isCutOff) cutOff();
  await rig.idle(290);
  expect(rig.emulator.log).toHaveLength(isCutOff ? 8 : 9);
});
