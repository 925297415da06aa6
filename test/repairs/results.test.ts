import { describe, expect, it } from 'vitest';
import type { Settings } from '../../src/config/settings.ts';
import { carefully } from '../../src/demo/agent.ts';
import { type Rig, startRig } from '../support/rig.ts';
import { alwaysReads, ToolLoop } from '../support/tool-loop.ts';

async function warmedUp(settings: Partial<Settings>, { turns = 10, resultTokens = 800, thinking = false } = {}) {
  const rig = await startRig(settings, { respond: alwaysReads, strictSignatures: true });
  const agent = new ToolLoop(rig.send);
  if (!thinking) agent.thinking = undefined;
  for (let turn = 0; turn < turns; turn++) await agent.turn(undefined, resultTokens);
  return { rig, agent };
}

const isTrimmedUpstream = (rig: Rig) => rig.emulator.log.at(-1)!.arrival.raw.includes('[trimmed]');
const refusals = (rig: Rig) => rig.emulator.log.filter(({ ok }) => !ok);

describe('the history repair', () => {
  it('holds a trimmed result while the cache is warm, and lets it go once that is cold', async () => {
    const { rig, agent } = await warmedUp({ repair: ['history'] });
    agent.trim(1);
    await agent.turn();
    expect(rig.requests().at(-1)?.detail?.repairs).toMatchObject([
      { repair: 'history', action: 'held', path: 'messages[4].content[0]' },
    ]);
    await agent.turn();
    expect(isTrimmedUpstream(rig)).toBe(false);
    expect(rig.breaks()).toEqual([]);
    await rig.idle(400);
    await agent.turn();
    expect(isTrimmedUpstream(rig)).toBe(true);
  });

  it('lets go once reading the old bytes has cost as much as the rewrite', async () => {
    const { rig, agent } = await warmedUp({ repair: ['history'] }, { turns: 6, resultTokens: 6000 });
    for (const index of [0, 1, 2, 3]) agent.trim(index);
    const held = [];
    for (let turn = 0; turn < 12; turn++) {
      await agent.turn(undefined, 10);
      held.push(!isTrimmedUpstream(rig));
    }
    expect(held.join()).toMatch(/^(true,)+(false,?)+$/);
  });

  it('lets go when the context nears its limit', async () => {
    const { rig, agent } = await warmedUp({
      repair: ['history'],
      models: { 'claude-opus-5-5': { contextTokens: 22_000 } },
    });
    agent.trim(1);
    await agent.turn(undefined, 5000);
    expect(isTrimmedUpstream(rig)).toBe(false);
    await agent.turn();
    expect(isTrimmedUpstream(rig)).toBe(true);
  });

  it('never holds a result that was corrected rather than trimmed', async () => {
    const { rig, agent } = await warmedUp({ repair: ['history'] });
    Object.assign(agent.messages[4]!.content[0]!, { content: agent.dice.prose(700) });
    await agent.ask();
    expect(rig.arrived().messages).toEqual(carefully(agent.request()).messages);
    expect(rig.breaks()).toEqual(['history_changed']);
  });

  it('keeps bound thinking valid when cold, and has the API drop it at the limit', async () => {
    const models = { 'claude-opus-5-5': { contextTokens: 30_000 } };
    const { rig, agent } = await warmedUp({ repair: ['history'], models }, { thinking: true });
    agent.trim(1);
    await agent.turn();
    await rig.idle(400);
    await agent.turn(undefined, 12_000);
    expect(isTrimmedUpstream(rig)).toBe(false);
    await agent.turn();
    await agent.turn();
    expect(isTrimmedUpstream(rig)).toBe(true);
    expect(refusals(rig)).toEqual([]);
  });

  it('is named by the break while it is off', async () => {
    const { rig, agent } = await warmedUp({});
    agent.trim(1);
    await agent.ask();
    expect(rig.requests().at(-1)?.break).toMatchObject({
      kind: 'result_cleared',
      fix: expect.stringContaining('--repair history'),
    });
  });
});

describe('cold-clear', () => {
  const LARGE = { turns: 12, resultTokens: 4000, thinking: true };
  const cleared = (reply: Awaited<ReturnType<ToolLoop['ask']>>) => reply.context_management?.applied_edits[0];

  it('clears old results on a cold return, and keeps that set while warm', async () => {
    const { rig, agent } = await warmedUp({ repair: ['cold-clear'] }, LARGE);
    expect(rig.arrived().context_management).toBeUndefined();
    await rig.idle(400);
    for (let turn = 0; turn < 5; turn++) {
      const reply = await agent.ask();
      expect(cleared(reply)).toMatchObject({ cleared_tool_uses: 9 });
      agent.take(reply);
    }
    expect(rig.breaks()).toEqual(['context_edited']);
    expect(rig.requests().at(-1)?.effects?.[0]?.saved).toBeGreaterThan(0);
    expect(refusals(rig)).toEqual([]);
  });

  it('spares tools that are not on the list', async () => {
    const { rig, agent } = await warmedUp({ repair: ['cold-clear'], clearableTools: ['Grep'] }, LARGE);
    await rig.idle(400);
    expect(cleared(await agent.ask())).toBeUndefined();
    expect(rig.breaks()).toEqual(['expired']);
  });

  it('leaves alone a client that asks the API to clear, or trims results itself', async () => {
    const { rig, agent } = await warmedUp({ repair: ['cold-clear'] }, { ...LARGE, thinking: false });
    await rig.idle(400);
    const own = { edits: [{ type: 'clear_tool_uses_20250919' }] };
    await agent.ask((request) => ({
      ...carefully(request),
      context_management: own,
      betas: ['context-management-2025-06-27'],
    }));
    expect(rig.arrived().context_management).toEqual(own);
    agent.trim(0);
    await agent.chat().turn();
    await rig.idle(400);
    await agent.turn();
    expect(rig.arrived().context_management).toBeUndefined();
  });

  it('is named by the break while it is off', async () => {
    const { rig, agent } = await warmedUp({}, LARGE);
    await rig.idle(400);
    await agent.ask();
    expect(rig.requests().at(-1)?.break).toMatchObject({
      cause: 'expired',
      fix: expect.stringContaining('--repair cold-clear'),
    });
  });
});
