import { describe, expect, it } from 'vitest';
import { Agent, type AgentRequest, carefully, Dice, textBlock } from '../../src/demo/agent.ts';
import { compareBills, MARKER, markersOf, type Send } from '../support/bills.ts';
import { type Rig, startRig } from '../support/rig.ts';

const HOUR = { ...MARKER, ttl: '1h' } as const;
const SMALL = { tools: 3, systemTokens: 2000 };

/** A tool loop in which each turn sends the requests that `shape` makes of it, after a pause. */
const loop =
  (
    rig: Rig,
    turns: number,
    shape: (request: AgentRequest, turn: number) => object | object[],
    idle: (turn: number) => number = () => 5,
  ) =>
  async (send: Send) => {
    const agent = new Agent(1, SMALL);
    for (let turn = 0; turn < turns; turn++) {
      await rig.idle(idle(turn));
      for (const request of [shape(agent.callTool().request(), turn)].flat()) await send(request);
    }
  };

describe('a careful client keeps its markers', () => {
  it.each<[string, (request: AgentRequest) => object]>([
    ['two models', (request) => ({ ...request, model: 'claude-sonnet-5-5' })],
    ['two sets of tools', (request) => ({ ...request, tools: request.tools.slice(0, 2) })],
    ['two values of tool_choice', (request) => ({ ...request, tool_choice: { type: 'none' } })],
  ])('when it takes turns between %s', async (_, other) => {
    const rig = await startRig();
    const script = loop(rig, 10, (request, turn) => (turn % 2 ? other(carefully(request)) : carefully(request)));
    expect((await compareBills(rig, script)).isUntouched).toBe(true);
  });

  it.each<[string, (request: AgentRequest) => object]>([
    ['a second sample', (request) => request],
    [
      'a side question',
      (request) => ({
        ...request,
        messages: [
          ...request.messages,
          { role: 'assistant', content: [{ ...textBlock('Done.'), cache_control: MARKER }] },
          { role: 'user', content: 'Suggest a next step.' },
        ],
      }),
    ],
  ])('when its system prompt changes on every turn, but %s reads each tail', async (_, second) => {
    const rig = await startRig();
    const script = loop(rig, 8, (request, turn) => {
      request.system[0]!.text += turn;
      return [carefully(request), second(request)];
    });
    expect((await compareBills(rig, script)).ratio).toBeLessThanOrEqual(1);
  });
});

it("a cold conversation takes the client's tool order where others keep that warm", async () => {
  const rig = await startRig();
  const [agent, other] = [new Agent(1), new Agent(1)];
  await rig.send(carefully(agent.callTool().request()));
  await rig.idle(400);
  for (const each of [agent, other]) each.tools.reverse();
  other.messages = [{ role: 'user', content: [textBlock('Another task.')] }];
  await rig.send(carefully(other.request()));
  const { usage } = await rig.send(carefully(agent.callTool().request()));
  expect(usage.cache_read_input_tokens).toBeGreaterThan(3000);
});

it.each([
  ['no markers', {}],
  ['automatic caching', { cache_control: MARKER }],
])('few-shot turns ahead of a new question are read, with %s', async (_, caching) => {
  const dice = new Dice(1);
  const examples = Array.from({ length: 20 }, () => [
    { role: 'user', content: dice.prose(100) },
    { role: 'assistant', content: dice.prose(60) },
  ]).flat();
  const questions = Array.from({ length: 12 }, () => ({ role: 'user', content: dice.prose(200) }));
  const { ratio } = await compareBills(await startRig(), async (send) => {
    for (const question of questions)
      await send({ model: 'claude-opus-5-5', max_tokens: 64, messages: [...examples, question], ...caching });
  });
  expect(ratio).toBeLessThan(0.35);
});

it('our marker is a 1h one where a lagging 1h marker will pass it', async () => {
  const rig = await startRig();
  const lagging = (request: AgentRequest) => {
    for (const block of [request.system[0]!, request.messages.at(-3)!.content.at(-1)!]) block.cache_control = HOUR;
    return request;
  };
  await loop(rig, 8, lagging, (turn) => (turn === 6 ? 700 : 5))(rig.send);
  expect(markersOf(rig)).toEqual(['system[0]:1h', 'messages[14][0]:1h', 'messages[16][0]:1h']);
  expect(rig.breaks()).toEqual([]);
});

describe('writes stop when every request comes too late for them', () => {
  it('behind a 1h system prompt that stays warm', async () => {
    const rig = await startRig();
    const shape = (request: AgentRequest) => ({ ...request, system: [{ ...request.system[0], cache_control: HOUR }] });
    const { ratio } = await compareBills(
      rig,
      loop(rig, 12, shape, () => 400),
    );
    expect(ratio).toBeLessThan(1.02);
  });

  it('for one prompt sent on a schedule', async () => {
    const rig = await startRig();
    const request = new Agent(1, SMALL).request();
    const script = loop(
      rig,
      8,
      () => request,
      () => 600,
    );
    expect((await compareBills(rig, script)).isUntouched).toBe(true);
  });

  it('under --keep-alive, for requests that cannot be pinged', async () => {
    const rig = await startRig({ keepAlive: true });
    const unpingable = (request: AgentRequest) => ({
      ...request,
      model: 'claude-sonnet-4-6',
      tool_choice: { type: 'any' },
    });
    const { ratio } = await compareBills(
      rig,
      loop(rig, 20, unpingable, () => 600),
    );
    expect(ratio).toBeLessThan(1.07);
  });
});

it('a client that marks just ahead of the results it will clear is left alone, with no further break', async () => {
  const rig = await startRig();
  const rolling = (request: AgentRequest) => {
    const results = request.messages.flatMap(({ content }) => content).filter((block) => block.type === 'tool_result');
    for (const result of results.slice(0, -3)) result.content = '[cleared]';
    for (const block of [request.system[0], request.messages.at(-6)?.content.at(-1)])
      if (block) block.cache_control = MARKER;
    return request;
  };
  await loop(rig, 14, rolling)(rig.send);
  await rig.settled(14);
  const later = rig.requests().slice(6);
  expect(later.flatMap((record) => [...record.rewrites, ...(record.break ? [record.break.cause] : [])])).toEqual([]);
});

it("the estimate of the direct bill leaves out an old entry that only our marker's lookback found", async () => {
  const rig = await startRig();
  const { direct, ratio } = await compareBills(rig, async (send) => {
    const agent = new Agent(1, SMALL);
    for (let turn = 0; turn < 26; turn++) {
      const request = (turn % 6 ? agent.callTool() : agent.chat()).request();
      const prompt = request.messages.findLast(({ role, content }) => role === 'user' && content[0]!.type === 'text');
      prompt!.content.push(textBlock('Plan mode is on.'));
      await send(carefully(request));
    }
  });
  expect(ratio).toBeLessThan(0.9);
  expect(rig.overview().totals.direct / ((direct * 4) / 1e6)).toBeCloseTo(1, 1);
});

it('most writes stop while the API clears another result on every turn, and the estimate holds', async () => {
  const rig = await startRig();
  const count = (value: number) => ({ type: 'tool_uses', value });
  const { direct, ratio } = await compareBills(
    rig,
    loop(rig, 24, (request) => ({
      ...request,
      system: [{ ...request.system[0], cache_control: MARKER }],
      betas: ['context-management-2025-06-27'],
      context_management: { edits: [{ type: 'clear_tool_uses_20250919', trigger: count(4), keep: count(3) }] },
    })),
  );
  expect(ratio).toBeLessThan(1.03);
  expect(rig.overview().totals.direct / ((direct * 4) / 1e6)).toBeCloseTo(1, 1);
});

it("going back to a system prompt that was left unwritten is the client's break, and pages nobody", async () => {
  const rig = await startRig();
  const versions = [0, 1, 2, 3, 4, 5, 5, 5, 4];
  await loop(rig, versions.length, (request, turn) =>
    carefully({ ...request, system: [textBlock(`${request.system[0]!.text}${versions[turn]}`)] }),
  )(rig.send);
  expect((await rig.settled(versions.length)).break?.cause).toBe('system_changed');
});
