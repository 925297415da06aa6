import { describe, expect, it } from 'vitest';
import type { Settings } from '../../src/config/settings.ts';
import { carefully, textBlock } from '../../src/demo/agent.ts';
import { type Rig, sender, startRig } from '../support/rig.ts';
import { alwaysReads, ToolLoop } from '../support/tool-loop.ts';
import { expectToldTheTruth } from './in-force.ts';

const TIDY = 'sk-ant-api03-tidy';
const start = (settings: Partial<Settings> = { repair: ['system', 'tools'] }) =>
  startRig(settings, { respond: alwaysReads, strictSignatures: true });
const upstreamOf = (rig: Rig) => rig.emulator.log.at(-1)!.arrival.raw;
const inserted = (rig: Rig) => rig.arrived().messages.filter(({ role }: { role: string }) => role === 'system');
const refusals = (rig: Rig) => rig.emulator.log.filter(({ ok }) => !ok);

function setClock(agent: ToolLoop, minute: number) {
  const rest = agent.system[0]!.text.replace(/^Time: .*\n/, '');
  agent.system[0]!.text = `Time: 09:${String(minute).padStart(2, '0')}\n${rest}`;
}

async function ticking(rig: Rig, turns: number, thinking = true) {
  const agent = new ToolLoop(rig.send);
  if (!thinking) agent.thinking = undefined;
  for (let turn = 0; turn < turns; turn++) {
    setClock(agent, turn);
    await agent.turn();
  }
  return agent;
}

async function billOverAppendOnly(change: (agent: ToolLoop, turn: number) => void) {
  const rig = await start();
  const [agent, tidy] = [new ToolLoop(rig.send), new ToolLoop(sender(rig.apiUrl, TIDY).send)];
  for (let turn = 0; turn < 30; turn++) {
    await tidy.turn();
    change(agent, turn);
    const reply = await agent.ask();
    expectToldTheTruth(upstreamOf(rig), agent);
    agent.take(reply);
  }
  expect(refusals(rig)).toEqual([]);
  expect(rig.breaks()).toEqual([]);
  return rig.billOf() / rig.billOf(TIDY);
}

describe('with thinking binding enforced', () => {
  it('a clock in the system prompt costs little more than an append-only client', async () => {
    expect(await billOverAppendOnly(setClock)).toBeLessThan(1.15);
  });

  it('so does a tool set that changes every fifth turn', async () => {
    const ratio = await billOverAppendOnly((agent, turn) => {
      if (turn % 15 === 4) agent.tools.splice(2, 0, agent.newTool());
      if (turn % 15 === 9) agent.tools.pop();
      if (turn % 15 === 14) agent.tools[1]!.description += ' Faster now.';
    });
    expect(ratio).toBeLessThan(1.15);
  });

  it('keeps its pins when the cache goes cold, since the thinking is bound to them', async () => {
    const rig = await start();
    const agent = await ticking(rig, 4);
    await rig.idle(4000);
    await agent.turn();
    expect(inserted(rig)).toHaveLength(3);
    expect(refusals(rig)).toEqual([]);
  });

  it("does not freeze a prompt that the history's thinking was not made under", async () => {
    const rig = await start();
    const agent = new ToolLoop(sender(rig.apiUrl).send);
    await agent.turn();
    await agent.turn();
    const withoutThinking = agent.copyFor(rig.send, 2);
    for (const message of withoutThinking.messages)
      message.content = message.content.filter(({ type }) => String(type) !== 'thinking');
    setClock(withoutThinking, 1);
    await withoutThinking.ask();
    await agent.copyFor(rig.send, 3).ask();
    expect(rig.arrived().system[0].text).toBe(agent.system[0]!.text);
    expect(refusals(rig)).toEqual([]);
  });

  it('rests the pins on a model without system messages, and takes them up again after it', async () => {
    const rig = await start();
    const agent = await ticking(rig, 3);
    const other = agent.copyFor(rig.send, 2);
    Object.assign(other, { model: 'claude-sonnet-4-6', thinking: undefined });
    await other.ask();
    expect(inserted(rig)).toEqual([]);
    expectToldTheTruth(upstreamOf(rig), other);
    await agent.ask();
    expect(inserted(rig)).toHaveLength(2);
    expect(refusals(rig)).toEqual([]);
  });
});

describe('the system repair', () => {
  it('says only what changed, and what it replaces', async () => {
    const rig = await start();
    await ticking(rig, 3);
    const [, ...lines] = inserted(rig).at(-1).content[0].text.split('\n');
    expect(lines).toEqual(['@@ line 1', '- Time: 09:01', '+ Time: 09:02']);
    expect(rig.requests().at(-1)).toMatchObject({
      rewrites: ['repair-system'],
      effects: [{ feature: 'repair-system', enabled: true, cost: 0 }],
    });
    expect(rig.requests().at(-1)?.detail?.repairs).toContainEqual({
      repair: 'system',
      action: 'inserted',
      path: 'after messages[4].content[0]',
      summary: 'system prompt lines: 1 withdrawn, 1 added',
    });
    expect(JSON.stringify([rig.records, rig.logs()])).not.toContain('Time: 09');
  });

  it('sends a retry the same bytes', async () => {
    const rig = await start();
    const agent = await ticking(rig, 3);
    setClock(agent, 30);
    await agent.ask();
    const first = upstreamOf(rig);
    await agent.ask();
    expect(upstreamOf(rig).equals(first)).toBe(true);
  });

  it("starts afresh from the client's prompt once the cache is cold", async () => {
    const rig = await start();
    const agent = await ticking(rig, 4, false);
    await rig.idle(400);
    await agent.ask();
    expect(rig.arrived()).toMatchObject(carefully(agent.request()));
    expect(rig.breaks()).not.toContain('proxy_rewrite');
  });

  it('lets through a change that would cost more to announce than to rewrite', async () => {
    const rig = await start();
    const agent = await ticking(rig, 2, false);
    agent.system = [textBlock(agent.dice.prose(3000))];
    await agent.ask();
    expect(inserted(rig)).toEqual([]);
    expect(rig.breaks()).toEqual(['system_changed']);
  });

  it('puts the news ahead of a prefilled answer', async () => {
    const rig = await start();
    const agent = await ticking(rig, 2, false);
    setClock(agent, 30);
    agent.messages.push({ role: 'assistant', content: [textBlock('The answer is')] });
    await agent.ask();
    expect(rig.arrived().messages.slice(-2)).toMatchObject([{ role: 'system' }, { role: 'assistant' }]);
    expectToldTheTruth(upstreamOf(rig), agent);
  });

  it("keeps the client's attribution block first and current", async () => {
    const rig = await start();
    const agent = new ToolLoop(rig.send);
    for (let turn = 0; turn < 3; turn++) {
      setClock(agent, turn);
      await agent.turn((request) => ({
        ...carefully(request),
        system: [textBlock(`x-anthropic-billing-header: v=${turn};`), ...request.system],
      }));
    }
    expect(rig.arrived().system).toMatchObject([
      { text: 'x-anthropic-billing-header: v=2;' },
      { text: expect.stringMatching(/^Time: 09:00/) },
    ]);
  });

  it('can be on for one client alone, and names its flag for the others', async () => {
    const rig = await start({ clients: { mended: { repair: ['system'] } } });
    await ticking({ ...rig, ...sender(`${rig.url}/c/mended`, TIDY) }, 3, false);
    expect(rig.breaks()).toEqual([]);
    await ticking(rig, 2, false);
    const { break: broke, effects } = rig.requests().at(-1)!;
    expect(broke?.fix).toMatch(/--repair system would have saved about \$0\.0\d+\./);
    expect(effects).toMatchObject([{ feature: 'repair-system', enabled: false, saved: broke?.dollars }]);
  });
});

describe('the tools repair', () => {
  it('withdraws every tool when the client sends none', async () => {
    const rig = await start();
    const agent = new ToolLoop(rig.send);
    await agent.turn();
    agent.tools = [];
    await agent.ask((request) => ({ ...carefully(request), tools: undefined }));
    expectToldTheTruth(upstreamOf(rig), agent);
    expect(rig.breaks()).toEqual([]);
  });

  it('passes a change that it cannot express, which is then attributed', async () => {
    const rig = await start();
    const agent = new ToolLoop(rig.send);
    agent.thinking = undefined;
    await agent.turn();
    Object.assign(agent.tools[3]!, { defer_loading: true });
    await agent.ask();
    expect(rig.arrived().tools).toEqual(agent.tools);
    expect(rig.breaks()).toEqual(['tools_removed']);
  });
});
