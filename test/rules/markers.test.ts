import { describe, expect, it } from 'vitest';
import { Agent, type AgentRequest, carefully, Dice, textBlock } from '../../src/demo/agent.ts';
import { compareBills, MARKER, markersOf, type Send } from '../support/bills.ts';
import { startRig } from '../support/rig.ts';

const loop = (turns: number, shape: (request: AgentRequest, turn: number) => object) => async (send: Send) => {
  const agent = new Agent(1);
  for (let turn = 0; turn < turns; turn++) await send(shape(agent.callTool().request(), turn));
};
const ask = (content: unknown, rest: object = {}) => ({
  model: 'claude-opus-5-5',
  max_tokens: 64,
  messages: [{ role: 'user', content }],
  ...rest,
});

describe('markers are added', () => {
  it("to a tool loop that has none, which then pays a careful client's bill", async () => {
    const rig = await startRig();
    const { proxied, direct } = await compareBills(
      rig,
      loop(10, (request) => request),
    );
    const careful = await compareBills(
      await startRig(),
      loop(10, (request) => carefully(request)),
    );
    expect(proxied).toBe(careful.direct);
    const estimate = rig.overview().totals.direct;
    expect(estimate).toBeCloseTo((direct * 4) / 1e6, 3);
  });

  it("behind the client's 1h ones at 5m, and ahead of them at 1h", async () => {
    const rig = await startRig();
    const agent = new Agent(1).callTool();
    await rig.send({ ...agent.request(), system: carefully(agent.request(), '1h').system });
    expect(markersOf(rig)).toEqual(['system[0]:1h', 'messages[2][0]:5m']);

    const other = new Agent(2).callTool();
    await rig.send(carefully(other.request(), '1h'));
    other
      .chat()
      .messages.at(-1)!
      .content.push(...Array.from({ length: 30 }, (_, note) => textBlock(`Note ${note}`)));
    await rig.send(carefully(other.request(), '1h'));
    expect(markersOf(rig)).toEqual(['system[0]:1h', 'messages[2][0]:1h', 'messages[4][30]:1h']);
    expect(rig.breaks()).toEqual([]);
  });

  it('in place of the least useful of four stale ones', async () => {
    const rig = await startRig();
    await loop(6, (request) => {
      for (const block of [request.system[0]!, ...[0, 2, 4].flatMap((at) => request.messages[at]?.content ?? [])])
        block.cache_control = MARKER;
      return request;
    })(rig.send);
    expect(markersOf(rig)).toEqual(['system[0]:5m', 'messages[2][0]:5m', 'messages[4][0]:5m', 'messages[12][0]:5m']);
  });

  it('ahead of a reminder that never comes again, whose own marker goes after three proofs', async () => {
    const rig = await startRig();
    const seen: string[][] = [];
    const agent = new Agent(1);
    for (let turn = 0; turn < 4; turn++) {
      const request = agent.callTool().request();
      request.messages.at(-1)!.content.push(textBlock(`Reminder ${turn}`));
      await rig.send(carefully(request));
      seen.push(markersOf(rig).slice(1));
    }
    expect(seen).toEqual([
      ['messages[2][1]:5m'],
      ['messages[4][0]:5m', 'messages[4][1]:5m'],
      ['messages[6][0]:5m', 'messages[6][1]:5m'],
      ['messages[8][0]:5m'],
    ]);
  });

  it('to a document that a second question shares', async () => {
    const rig = await startRig();
    const document = textBlock(new Dice(1).prose(8000));
    for (const question of ['Who?', 'When?', 'Why?']) await rig.send(ask([document, textBlock(question)]));
    expect(rig.requests().map(({ tokens }) => [tokens!.write5m > 0, tokens!.read > 0])).toEqual([
      [false, false],
      [true, false],
      [false, true],
    ]);
  });

  it('to a first request, once such requests have been continued', async () => {
    const rig = await startRig();
    const first = new Agent(1);
    await rig.send(first.request());
    expect(markersOf(rig)).toEqual([]);
    await rig.send(first.callTool().request());
    await rig.send(new Agent(2).request());
    expect(markersOf(rig)).toContain('messages[0][0]:5m');
  });

  it.each([
    ['empty text', { role: 'user', content: [textBlock('')] }],
    ['blank text', { role: 'user', content: [textBlock(' \n')] }],
    ['thinking', { role: 'assistant', content: [{ type: 'thinking', thinking: 'So.', signature: 'c2ln' }] }],
    ['a prefill', { role: 'assistant', content: 'The answer is' }],
    ['a block of an unknown type', { role: 'user', content: [{ type: 'hologram', id: 'h1' }] }],
  ])('short of %s', async (_, message) => {
    const rig = await startRig();
    const request = new Agent(1).callTool().request();
    await rig.send({ ...request, messages: [...request.messages, message] }).catch(() => {});
    expect(JSON.parse(rig.emulator.log[0]!.arrival.raw.toString()).messages.slice(2)).toEqual([
      { role: 'user', content: [{ ...request.messages[2]!.content[0], cache_control: MARKER }] },
      message,
    ]);
  });

  it('never ahead of a scoped one, whose fields are kept', async () => {
    const rig = await startRig();
    const request = new Agent(1).callTool().request();
    const scoped = { ...MARKER, scope: 'global' };
    await rig.send(
      { ...request, system: [textBlock('First.'), { ...request.system[0], cache_control: scoped }] },
      { 'anthropic-beta': 'prompt-caching-scope-2026-01-05' },
    );
    expect(markersOf(rig)).toEqual(['system[1]:5m', 'messages[2][0]:5m']);
    expect(rig.arrived().system[1].cache_control).toEqual(scoped);
  });

  it('only as far as the slots go, nested and top-level ones counted', async () => {
    const rig = await startRig();
    const agent = new Agent(1).callTool().callTool().callTool().callTool().callTool();
    const request = agent.request();
    for (const at of [2, 4, 6, 8])
      Object.assign(request.messages[at]!.content[0]!, {
        content: [{ ...textBlock('Found.'), cache_control: MARKER }],
      });
    await rig.send(request);
    expect(rig.arrived()).toMatchObject(request);
    expect(markersOf(rig)).toEqual([]);
  });
});

describe('nothing is dearer than direct for', () => {
  it.each<[string, (request: AgentRequest) => object]>([
    ['a careful client', (request) => carefully(request)],
    ['automatic caching', (request) => ({ ...request, cache_control: MARKER })],
    [
      'a 1h head with a 5m tail',
      (request) => ({ ...carefully(structuredClone(request)), system: carefully(request, '1h').system }),
    ],
  ])('%s, which passes byte for byte', async (_, shape) => {
    expect(await compareBills(await startRig(), loop(6, shape))).toMatchObject({ isUntouched: true, ratio: 1 });
  });

  const dice = (index: number) => new Dice(index + 100);
  it.each<[string, number, (send: Send, index: number) => Promise<unknown>]>([
    ['one-off prompts', 1, (send, index) => send(ask(dice(index).prose(3000), { system: 'Sort this.' }))],
    [
      'one-off transcripts with tool calls in them',
      1.04,
      (send, index) => send(new Agent(index, { tools: 1, systemTokens: 10 }).callTool(3000).request()),
    ],
    [
      'documents that are asked about twice',
      1.03,
      (send, index) => send(ask([textBlock(dice(index >> 1).prose(3000)), textBlock(`Question ${index}`)])),
    ],
  ])('%s, beyond the first unread writes', async (_, limit, request) => {
    const { ratio } = await compareBills(await startRig(), async (send) => {
      for (let index = 0; index < 60; index++) await request(send, index);
    });
    expect(ratio).toBeLessThanOrEqual(limit);
  });

  it('a chat whose every pause outlasts the TTL', async () => {
    const rig = await startRig();
    const { ratio } = await compareBills(rig, async (send) => {
      const agent = new Agent(1);
      for (let turn = 0; turn < 6; turn++, await rig.idle(400)) await send(agent.chat().request());
    });
    expect(ratio).toBe(1);
  });

  it('an unmarked summary request from a careful client', async () => {
    const { isUntouched } = await compareBills(await startRig(), async (send) => {
      const agent = new Agent(1).callTool();
      await send(carefully(agent.request()));
      await send({ ...agent.chat().request(), tools: [], system: 'Summarise.' });
    });
    expect(isUntouched).toBe(true);
  });

  it('a system prompt that changes twice running', async () => {
    const shape = (request: AgentRequest, turn: number) =>
      carefully({ ...request, system: [textBlock(`${request.system[0]!.text} ${Math.min(turn, 2)}`)] });
    expect((await compareBills(await startRig(), loop(6, shape))).ratio).toBeLessThanOrEqual(1);
  });
});

it('stops writing a history behind a clock, and goes on counting the break', async () => {
  const rig = await startRig();
  await loop(6, (request, turn) =>
    carefully({ ...request, system: [textBlock(`It is 10:0${turn}. ${request.system[0]!.text}`)] }),
  )(rig.send);
  expect(markersOf(rig)).toEqual(['tools[7]:5m']);
  expect(rig.breaks()).toEqual(Array(5).fill('system_changed'));
});
