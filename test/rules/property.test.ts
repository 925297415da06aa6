import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Agent, type AgentRequest, type Dice, textBlock } from '../../src/demo/agent.ts';
import { Emulator } from '../../src/emulator/emulator.ts';
import { whatModelIsTold } from '../../src/emulator/told.ts';
import { startRig } from '../support/rig.ts';

const BETAS = ['fast-mode-2026-02-01', 'context-management-2025-06-27', 'effort-2025-11-24', 'made-up-2027-01-01'];

const GROWTH: ((agent: Agent) => unknown)[] = [
  (agent) => agent.callTool(300),
  (agent) => agent.callTool(300).callTool(50),
  (agent) => agent.chat(),
  (agent) =>
    agent
      .chat()
      .messages.at(-1)!
      .content.push(...Array.from({ length: 22 }, () => textBlock(agent.dice.id()))),
  (agent) => agent.chat().messages.at(-1)!.content.push(textBlock('')),
  (agent) => agent.callTool(300).tools.push({ ...agent.newTool(), defer_loading: agent.dice.below(2) === 0 }),
  (agent) => (agent.callTool(300).system[0]!.text += '!'),
  (agent) => (agent.callTool(300).messages[0]!.content[0] = textBlock(agent.dice.prose(50))),
  (agent) => agent.messages.splice(3),
];

const step = fc.record({
  grow: fc.constantFrom(...GROWTH),
  marked: fc.uniqueArray(fc.oneof(fc.nat(6), fc.nat(200)), { maxLength: 4 }),
  longLived: fc.nat(4),
  automatic: fc.boolean(),
  scramble: fc.boolean(),
  strings: fc.boolean(),
  reminder: fc.boolean(),
  betas: fc.shuffledSubarray(BETAS),
  indent: fc.constantFrom(0, 0, 2),
  pause: fc.constantFrom(0, 0, 0, 400),
});
type Step = typeof step extends fc.Arbitrary<infer Value> ? Value : never;

function scrambled(value: unknown, dice: Dice): unknown {
  if (Array.isArray(value)) return value.map((item) => scrambled(item, dice));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(dice.shuffle(Object.entries(value)).map(([key, item]) => [key, scrambled(item, dice)]));
}

/** Markers wherever the API takes them, counted from the end, the 1h ones first. */
function mark(request: AgentRequest, { marked, longLived, automatic }: Step) {
  const blocks = [...request.tools, ...request.system, ...request.messages.flatMap(({ content }) => content)];
  const markable = blocks.filter(
    (block) => !('defer_loading' in block && block.defer_loading) && !('text' in block && !block.text),
  );
  const positions = [
    ...new Set(marked.slice(Number(automatic)).map((back) => markable.length - 1 - (back % markable.length))),
  ].sort((a, b) => a - b);
  const ttlAt = (index: number) => ({ type: 'ephemeral', ttl: index < longLived ? '1h' : '5m' }) as const;
  for (const [index, position] of positions.entries()) markable[position]!.cache_control = ttlAt(index);
  return automatic ? { cache_control: markable.at(-1)!.cache_control ?? ttlAt(positions.length) } : {};
}

function bodyOf(agent: Agent, options: Step) {
  const request = agent.request();
  if (options.scramble) request.tools = agent.dice.shuffle(request.tools);
  if (options.reminder) request.messages.at(-1)!.content.push(textBlock(agent.dice.prose(10)));
  const automatic = mark(request, options);
  const plain = (blocks: object[]) =>
    options.strings && blocks.length === 1 && Object.keys(blocks[0]!).join() === 'type,text'
      ? (blocks[0] as { text: string }).text
      : blocks;
  const messages = request.messages.map(({ role, content }) => ({ role, content: plain(content) }));
  const body = { ...request, ...automatic, system: plain(request.system), messages, stream: options.indent === 0 };
  return JSON.stringify(options.scramble ? scrambled(body, agent.dice) : body, null, options.indent);
}

it('any valid request stays valid and means the same, and its retry gets the same bytes', async () => {
  const rig = await startRig();
  const judge = new Emulator();
  let run = 0;
  const plays = fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 10 }), async (steps) => {
    const agent = new Agent(++run, { tools: 3, systemTokens: 700 });
    for (const options of steps) {
      options.grow(agent);
      await rig.idle(options.pause);
      const body = bodyOf(agent, options);
      const headers = {
        'x-api-key': `made-up-${run}`,
        'anthropic-version': '2023-06-01',
        'anthropic-beta': options.betas.join(', '),
      };
      expect(judge.handle({ headers, body }).status).toBe(200);
      rig.emulator.log.length = 0;
      for (let attempt = 0; attempt < 2; attempt++)
        await (await fetch(`${rig.url}/v1/messages`, { method: 'POST', headers, body })).text();

      expect(rig.emulator.log.map(({ status }) => status)).toEqual([200, 200]);
      const [first, retry] = rig.emulator.log.map(({ arrival }) => arrival);
      expect(whatModelIsTold(first!.raw).meaning).toBe(whatModelIsTold(body).meaning);
      expect(first!.betas).toEqual(expect.arrayContaining(options.betas));
      expect([retry!.raw.toString(), retry!.betas]).toEqual([first!.raw.toString(), first!.betas]);
    }
  });
  await fc.assert(plays, { seed: 11, numRuns: Number(process.env.RUNS ?? 50), endOnFailure: true });
  expect(rig.requests().filter(({ bypass, handsOff }) => bypass ?? handsOff)).toEqual([]);
  expect([...new Set(rig.requests().flatMap(({ rewrites }) => rewrites))].sort()).toEqual([
    'betas',
    'key-order',
    'markers',
    'tool-order',
    'ttl',
  ]);
}, 600_000);
