import { describe, expect, it } from 'vitest';
import { Agent, type AgentRequest, carefully, Dice, textBlock } from '../../src/demo/agent.ts';
import { Refusal } from '../../src/emulator/refusal.ts';
import type { Break } from '../../src/telemetry/record.ts';
import { MARKER } from '../support/bills.ts';
import { type Rig, sender, startRig } from '../support/rig.ts';

const SESSION = { 'x-claude-code-session-id': 'session-a' };
const IMAGE = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'aGk=' } };

interface Scene {
  before?: (agent: Agent) => unknown;
  change?: (agent: Agent, rig: Rig) => unknown;
  shape?: (request: AgentRequest) => object;
  headers?: Record<string, string>;
}

/** Five clean turns, the change, and two more. */
async function play({ before, change, shape = (request) => carefully(request), headers }: Scene, settings = {}) {
  const rig = await startRig({ mode: 'observe', ...settings });
  const agent = new Agent(1).callTool();
  before?.(agent);
  for (let turn = 0; turn < 5; turn++) await rig.send(carefully(agent.callTool(1200).request()));
  await change?.(agent, rig);
  for (let turn = 0; turn < 2; turn++) await rig.send(shape(agent.callTool().request()), headers);
  return rig;
}

const inSystem = (from: string, to: string): Scene => ({
  before: (agent) => (agent.system[0]!.text = `Héllo. ${from} ${agent.system[0]!.text}`),
  change: (agent) => (agent.system[0]!.text = agent.system[0]!.text.replace(from, to)),
});
const withFields = (fields: object): Scene => ({ shape: (request) => ({ ...carefully(request), ...fields }) });
const result = (agent: Agent) => agent.messages[2]!.content[0]!;

describe('one break, with its cause and place:', () => {
  it.each<[string, Scene, Partial<Break>]>([
    [
      'another model',
      withFields({ model: 'claude-sonnet-5-5' }),
      { cause: 'model_changed', from: 'claude-opus-5-5', to: 'claude-sonnet-5-5' },
    ],
    [
      'a tool added',
      { change: (agent) => agent.tools.splice(2, 0, agent.newTool('fetch')) },
      { cause: 'tools_added', tools: ['fetch'], path: 'tools[2]' },
    ],
    [
      'a tool removed',
      { before: (agent) => agent.tools.push(agent.newTool('fetch')), change: (agent) => agent.tools.pop() },
      { cause: 'tools_removed', tools: ['fetch'] },
    ],
    [
      'a tool edited',
      { change: (agent) => Object.assign(agent.tools[1]!.input_schema, { required: ['target'] }) },
      { cause: 'tools_edited', path: 'tools[1].input_schema.required' },
    ],
    [
      'a schema property called cache_control edited',
      {
        before: (agent) => (agent.tools[1]!.input_schema.properties = { cache_control: { type: 'string' } }),
        change: (agent) => (agent.tools[1]!.input_schema.properties = { cache_control: { type: 'number' } }),
      },
      { cause: 'tools_edited', path: 'tools[1].input_schema.properties.cache_control.type' },
    ],
    [
      'schema keys moved',
      {
        change: ({ tools: [tool] }) =>
          (tool!.input_schema = { properties: tool!.input_schema.properties, type: 'object' }),
      },
      { cause: 'tools_edited', kind: 'key_order' },
    ],
    ['tools reordered', { change: (agent) => agent.tools.reverse() }, { cause: 'tools_reordered', path: 'tools[0]' }],
    [
      'a clock',
      inSystem('It is 10:41:07.', 'It is 10:42:19.'),
      { cause: 'system_changed', path: 'system[0].text', offset: 18, kind: 'clock' },
    ],
    ['a date', inSystem('Today is January 2, 2027.', 'Today is January 3, 2027.'), { kind: 'date' }],
    ['an id', inSystem('Run 7f3a9c21-44be.', 'Run 0c19d2aa-91f0.'), { kind: 'id' }],
    ['a number', inSystem('You have 12 credits.', 'You have 9 credits.'), { kind: 'number' }],
    ['words', inSystem('Be kind at 10:41.', 'Be firm at 10:41.'), { kind: 'text' }],
    [
      'a system block added',
      { change: (agent) => agent.system.unshift(textBlock('New.')) },
      { cause: 'system_changed', kind: 'block_added' },
    ],
    [
      'a result cleared',
      { change: (agent) => Object.assign(result(agent), { content: '' }) },
      { cause: 'history_changed', kind: 'result_cleared', path: 'messages[2].content[0].content' },
    ],
    [
      'an image dropped',
      {
        before: (agent) => Object.assign(result(agent), { content: [IMAGE] }),
        change: (agent) => Object.assign(result(agent), { content: '[image]' }),
      },
      { kind: 'image_dropped' },
    ],
    [
      'thinking stripped',
      {
        before: (agent) =>
          agent.messages[1]!.content.unshift({ type: 'thinking', thinking: 'So.', signature: 'c2ln' } as never),
        change: (agent) => agent.messages[1]!.content.shift(),
      },
      { kind: 'thinking_stripped', path: 'messages[1].content[0]' },
    ],
    [
      'a window that slid',
      { change: (agent) => agent.messages.splice(1, 4) },
      { cause: 'history_changed', kind: 'window_slid' },
    ],
    [
      'effort',
      withFields({ output_config: { effort: 'low' } }),
      { cause: 'params_changed', path: 'output_config.effort', to: 'low' },
    ],
    [
      'a beta',
      { headers: { 'anthropic-beta': 'context-management-2025-06-27' } },
      { cause: 'betas_changed', to: 'context-management-2025-06-27' },
    ],
    ['a longer TTL', { shape: (request) => carefully(request, '1h') }, { cause: 'ttl_changed' }],
    ['a pause', { change: (_, rig) => rig.idle(301) }, { cause: 'expired', summary: 'idle for 301s with a 5m TTL' }],
    [
      'a long turn',
      { change: (agent) => Array.from({ length: 7 }, () => agent.callTool(10)) },
      { cause: 'lookback_exceeded' },
    ],
    ['no markers', { shape: (request) => request }, { cause: 'markers_missing' }],
    ['an eviction', { change: (_, rig) => rig.emulator.evictAll() }, { cause: 'unexplained' }],
    [
      'the earliest of several changes',
      {
        change: (agent) => (agent.system[0]!.text += '!'),
        ...withFields({ tool_choice: { type: 'none' }, service_tier: 'auto' }),
      },
      {
        cause: 'system_changed',
        also: [expect.objectContaining({ path: 'tool_choice' }), expect.objectContaining({ path: 'service_tier' })],
      },
    ],
  ])('%s', async (_, scene, expected) => {
    const rig = await play(scene);
    expect(rig.requests().flatMap((record) => record.break ?? [])).toMatchObject([expected]);
  });
});

describe('no break for', () => {
  it.each<[string, Scene]>([
    ['a rewind', { change: (agent) => agent.messages.splice(5) }],
    ['a rewind after a long pause', { change: (agent, rig) => rig.idle(900).then(() => agent.messages.splice(5)) }],
    [
      'a sibling with the same boilerplate',
      {
        change: (agent) =>
          (agent.messages = [{ role: 'user', content: [textBlock('Other.'), ...agent.messages[0]!.content] }]),
      },
    ],
    ['a change to max_tokens or metadata', withFields({ max_tokens: 7, metadata: { user_id: 'u' } })],
    [
      'an edit whose loss is under the threshold',
      { change: (agent) => Object.assign(agent.messages.at(-1)!.content[0]!, { content: 'Done.' }) },
    ],
  ])('%s', async (_, scene) => {
    expect((await play(scene)).breaks()).toEqual([]);
  });

  it('few-shot siblings whose examples follow a preamble of their own', async () => {
    const rig = await startRig({ mode: 'observe' });
    const shots = new Agent(1).callTool().callTool().chat().messages.slice(1);
    for (let index = 0; index < 3; index++) {
      const agent = new Agent(1);
      agent.messages = [
        { role: 'user', content: [textBlock(new Dice(index).prose(3000))] },
        ...shots.slice(0, -1),
        { role: 'user', content: [textBlock(`Q${index}`)] },
      ];
      await rig.send(carefully(agent.request()));
    }
    expect(rig.requests().map(({ relation }) => relation)).toEqual(['new', 'new', 'new']);
  });

  it('agents that open with the same words', async () => {
    const rig = await startRig({ mode: 'observe' });
    const agents = [1, 2].map((seed) =>
      Object.assign(new Agent(seed), { messages: [{ role: 'user', content: [textBlock('Begin.')] }] }),
    );
    for (const agent of agents) await rig.send(carefully(agent.request()));
    for (const agent of agents) await rig.send(carefully(agent.callTool().request()));
    expect(rig.breaks()).toEqual([]);
    expect(new Set(rig.requests().map(({ conversation }) => conversation)).size).toBe(2);
  });
});

it('prices a break at what was paid over a read, and draws it', async () => {
  const rig = await play({ change: (agent) => Object.assign(result(agent), { content: '' }) });
  const [before, broken] = rig.requests().slice(4);
  const { read, write5m } = broken!.tokens!;
  const lost = Math.min(before!.tokens!.read + before!.tokens!.write5m - read, write5m);
  expect(broken!.break).toMatchObject({ tokens: lost, dollars: expect.closeTo((lost * (5 - 0.2)) / 1e6, 9) });
  const prefix = broken!.detail!.prefix!;
  expect(prefix.reduce((sum, { tokens }) => sum + tokens, 0)).toBe(read + write5m);
  expect(prefix.filter(({ diverges }) => diverges)).toMatchObject([
    { path: 'messages[2].content[0]', cache: 'written' },
  ]);
  expect(await rig.metrics()).toContain(
    'cachelatch_cache_breaks_total{client="anthropic-sdk",model="claude-opus-5-5",cause="history_changed"} 1',
  );
});

it('shows the changed text only under --show-diffs, and never logs it', async () => {
  const scene = inSystem('CANARY one', 'CANARY two');
  expect(JSON.stringify((await play(scene)).records)).not.toContain('CANARY');
  const rig = await play(scene, { showDiffs: true });
  expect(rig.requests()[5]?.detail?.diff).toEqual({
    before: expect.stringContaining('CANARY one'),
    after: expect.stringContaining('CANARY two'),
  });
  expect(rig.logs().join()).not.toContain('CANARY');
});

it('follows a session to another credential, and through a compaction', async () => {
  const rig = await startRig();
  const agent = new Agent(1);
  await rig.send(carefully(agent.callTool(4000).request()), SESSION);
  const other = sender(rig.url, 'sk-ant-api03-other');
  await other.send(carefully(agent.callTool().request()), SESSION);
  agent.messages = [{ role: 'user', content: [textBlock('A summary.')] }];
  await other.send(carefully(agent.request()), { ...SESSION, 'x-claude-code-context-compacted': 'auto' });
  expect(rig.breaks()).toEqual(['credential_changed', 'compacted']);
});

it('keeps the main line, and its breaks, past a side question', async () => {
  const rig = await startRig({ mode: 'observe' });
  const agent = new Agent(1).callTool();
  await rig.send(carefully(agent.request()));
  await rig.send(carefully(Object.assign(new Agent(2), agent.request()).chat().request()));
  agent.callTool().system[0]!.text += '!';
  await rig.send(carefully(agent.request()));
  expect(rig.breaks()).toEqual(['system_changed']);
  expect(rig.requests()[2]?.conversation).toBe(rig.requests()[0]?.conversation);
});

it('blames the proxy when the client would have hit', async () => {
  let refusals = 0;
  const respond = () => {
    if (refusals-- > 0) throw new Refusal(400, 'No.');
    return undefined;
  };
  const rig = await startRig({}, { respond });
  const agent = new Agent(1);
  await rig.send(carefully(agent.request()));
  agent.tools.reverse();
  agent.messages = new Agent(2).messages;
  await rig.send(carefully(agent.request()));
  refusals = 1;
  await rig.send(carefully(agent.callTool().request()));
  expect(rig.requests().at(-1)).toMatchObject({ bypass: 'rewrite_refused', break: { cause: 'proxy_rewrite' } });
});

describe('a prefix that came again but was never cached:', () => {
  const question = (blocks: object[], model = 'claude-opus-5-5') => ({
    model,
    max_tokens: 9,
    messages: [{ role: 'user', content: blocks }],
  });
  const document = (tokens: number) => textBlock(new Dice(1).prose(tokens));

  it.each<[string, (index: number) => object]>([
    ['no_markers', (index) => question([document(3000), textBlock(`Q${index}`)])],
    ['volatile_marker', (index) => ({ ...question([document(3000), textBlock(`Q${index}`)]), cache_control: MARKER })],
    [
      'below_minimum',
      (index) => question([{ ...document(3000), cache_control: MARKER }, textBlock(`Q${index}`)], 'claude-haiku-4-5'),
    ],
    [
      'fork_diverged',
      (index) =>
        index
          ? { ...new Agent(1).callTool().chat().request(), tools: [] }
          : carefully(new Agent(1).callTool().request()),
    ],
  ])('%s', async (cause, request) => {
    const rig = await startRig({ mode: 'observe' });
    for (const index of [0, 1]) await rig.send(request(index));
    expect(rig.requests().map(({ missed }) => missed?.cause)).toEqual([undefined, cause]);
    expect(rig.requests()[1]?.missed?.tokens).toBeGreaterThan(2900);
    expect(rig.breaks()).toEqual([]);
  });
});
