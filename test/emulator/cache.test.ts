import { describe, expect, test } from 'vitest';
import {
  assistant,
  call,
  HOUR,
  MINUTE,
  messageOf,
  result,
  SHORT,
  setUp,
  system,
  text,
  tool,
  user,
} from './fixtures.ts';

const marked = (marker: typeof SHORT | typeof HOUR = SHORT) => ({ messages: [user(text('a', 1000, marker))] });
const filler = (count: number) => Array.from({ length: count }, (_, index) => text(`${index}`, 10));

describe('entries', () => {
  test('are written at markers, read when unmarked later, and billed at the model’s prices', () => {
    const { tokens, emulator } = setUp();
    expect(tokens({ messages: [user(text('a'))] })).toMatchObject({ uncached: 1000, write5m: 0 });
    expect(tokens(marked())).toMatchObject({ read: 0, write5m: 1000 });
    const longer = { messages: [user(text('a'), text('b', 200, HOUR), text('c', 300, SHORT), text('d', 50))] };
    expect(tokens(longer)).toMatchObject({ read: 0, write1h: 1200, write5m: 300, uncached: 50 });
    expect(tokens({ messages: [user(text('a'), text('e', 100, SHORT))] })).toMatchObject({ read: 1000, write5m: 100 });
    const units = 1050 + 1400 * 1.25 + 1200 * 2 + 1000 * 0.05;
    expect(emulator.totals().inputUnits).toBeCloseTo(units);
    expect(emulator.totals().inputDollars).toBeCloseTo((units * 4) / 1e6, 9);
  });

  test('need the model’s minimum', () => {
    const { tokens } = setUp();
    expect(tokens({ messages: [user(text('a', 511, SHORT))] })).toMatchObject({ write5m: 0, uncached: 511 });
    expect(tokens({ messages: [user(text('a', 512, SHORT))] }).write5m).toBe(512);
    expect(tokens({ ...marked(), model: 'claude-haiku-4-5' }).write5m).toBe(0);
  });

  test('become readable when the response starts, and age from the request’s start', async () => {
    const { tokens, emulator, incoming, clock } = setUp();
    const first = emulator.begin(incoming(marked()));
    expect(emulator.begin(incoming(marked())).bill.tokens.read).toBe(0);
    await clock.advance(4 * MINUTE);
    first.publish();
    await clock.advance(MINUTE);
    expect(tokens(marked()).read).toBe(0);
    for (let turn = 0; turn < 3; turn++) {
      await clock.advance(5 * MINUTE - 1);
      expect(tokens(marked()).read).toBe(1000);
    }
    emulator.evictAll();
    expect(tokens(marked()).read).toBe(0);
  });

  test('a 1h marker reading a 5m entry renews it for five minutes only', async () => {
    const { tokens, clock } = setUp();
    tokens(marked());
    expect(tokens(marked(HOUR)).read).toBe(1000);
    await clock.advance(6 * MINUTE);
    expect(tokens(marked(HOUR))).toMatchObject({ read: 0, write1h: 1000 });
    await clock.advance(59 * MINUTE);
    expect(tokens(marked()).read).toBe(1000);
  });

  test.each([false, true])(
    'an unmarked ancestor is renewed only with refreshAncestors: %s',
    async (refreshAncestors) => {
      const { tokens, clock } = setUp({ refreshAncestors });
      const longer = { messages: [user(text('a'), text('b', 100, SHORT))] };
      tokens(marked());
      tokens(longer);
      await clock.advance(4 * MINUTE);
      tokens(longer);
      await clock.advance(4 * MINUTE);
      expect(tokens(marked()).read).toBe(refreshAncestors ? 1000 : 0);
    },
  );

  test.each([false, true])('a marker inside what was read is free, with writeBeforeHit: %s', (writeBeforeHit) => {
    const { tokens } = setUp({ writeBeforeHit });
    tokens({ messages: [user(text('a'), text('b', 100, SHORT))] });
    expect(tokens({ messages: [user(text('a', 1000, SHORT), text('b', 100, SHORT))] }).write5m).toBe(0);
    expect(tokens(marked()).read).toBe(writeBeforeHit ? 1000 : 0);
  });

  test('belong to a workspace', () => {
    const { tokens, emulator } = setUp({ workspaces: { one: 'team', two: 'team' } });
    const read = (headers: object) => tokens(marked(), '', headers).read;
    expect([read({ 'x-api-key': 'one' }), read({ 'x-api-key': 'two' }), read({})]).toEqual([0, 1000, 0]);
    expect(read({ 'x-api-key': undefined, authorization: 'Bearer made-up' })).toBe(1000);
    expect(emulator.totals('team').requests).toBe(2);
  });

  test('max_tokens 0 warms the cache and says nothing', () => {
    const { send, tokens } = setUp();
    const reply = messageOf(send({ ...marked(), max_tokens: 0 }));
    expect(reply).toMatchObject({ content: [], stop_reason: 'max_tokens', usage: { output_tokens: 0 } });
    expect(tokens(marked()).read).toBe(1000);
  });
});

describe('lookback', () => {
  test.each([
    [19, 1000],
    [20, 0],
  ])('a marker %i blocks on reads %i', (count, read) => {
    const { tokens } = setUp();
    tokens(marked());
    expect(tokens({ cache_control: SHORT, messages: [user(text('a'), ...filler(count))] }).read).toBe(read);
  });

  test.each([true, false])('parallel tool calls with collapseRuns: %s', (collapseRuns) => {
    const { tokens } = setUp({ collapseRuns });
    const ids = 'abcdefghijkl'.split('');
    tokens(marked());
    const messages = [user(text('a')), assistant(...ids.map((id) => call(id))), user(...ids.map((id) => result(id)))];
    expect(tokens({ cache_control: SHORT, messages }).read).toBe(collapseRuns ? 1000 : 0);
  });
});

describe('a change', () => {
  const head = [text('system', 1000, SHORT)];
  const turns = (input: object) => [user(text('a')), assistant(call('1', 'read', input)), user(result('1'))];
  const last = tool('write', { cache_control: SHORT });
  const base = { tools: [tool('read'), last], system: head, cache_control: SHORT, messages: turns({ a: 1, b: 2 }) };
  const { input_schema, description } = tool('read');
  const respelled = { type: 'object', properties: { b: { type: 'number' }, a: { type: 'string' } } };

  test.each<[string, string, object, string?]>([
    ['model', 'tools', { model: 'claude-sonnet-5-5' }],
    ['tool order', 'tools', { tools: [tool('write'), tool('read', { cache_control: SHORT })] }],
    ['schema key order', 'tools', { tools: [tool('read', { input_schema: respelled }), last] }],
    ['other key order', 'nothing', { tools: [{ input_schema, description, name: 'read' }, last] }],
    ['a deferred tool', 'nothing', { tools: [tool('late', { defer_loading: true }), ...base.tools] }],
    ['attribution', 'nothing', { system: [{ type: 'text', text: 'x-anthropic-billing-header: v=1;' }, ...head] }],
    ['an unkeyed beta', 'nothing', {}, 'interleaved-thinking-2025-05-14'],
    ['stated defaults', 'nothing', { stream: true, tool_choice: { type: 'auto' }, output_config: { effort: 'high' } }],
    ['an appended system message', 'nothing', { messages: [...base.messages, system(text('news', 10))] }],
    ['system text', 'system', { system: [text('other', 1000, SHORT)] }],
    ['web search', 'system', { tools: [{ type: 'web_search_20250305', name: 'web_search' }, ...base.tools] }],
    ['the fast-mode beta', 'system', {}, 'fast-mode-2026-02-01'],
    ['the context-management beta', 'system', {}, 'context-management-2025-06-27'],
    ['tool_choice', 'messages', { tool_choice: { type: 'none' } }],
    ['thinking', 'messages', { thinking: { type: 'adaptive' } }],
    ['effort', 'messages', { output_config: { effort: 'low' } }],
    ['input key order', 'messages', { messages: turns({ b: 2, a: 1 }) }],
    ['a first image', 'messages', { messages: [...base.messages, user({ type: 'image', source: { data: 'AA' } })] }],
  ])('of %s loses %s', (_name, lost, change, betas) => {
    const { tokens } = setUp();
    const tools = tokens({ tools: base.tools }).write5m;
    const all = tokens(base);
    const expected = { tools: 0, system: tools, messages: tools + 1000, nothing: all.read + all.write5m }[lost];
    expect(tools).toBeGreaterThan(1200);
    expect(tokens({ ...base, ...change }, betas).read).toBe(expected);
  });

  test.each([
    ['everywhere', 2000],
    ['messages', 2000],
    ['nowhere', 1000],
  ] as const)('from block to string content, equal %s, reads %i', (stringEqualsBlock, read) => {
    const { tokens } = setUp({ stringEqualsBlock });
    tokens({ ...marked(), system: head });
    const messages = [{ role: 'user', content: text('a').text }];
    expect(tokens({ system: head, cache_control: SHORT, messages }).read).toBe(read);
    expect(tokens({ ...marked(), system: head[0]?.text }).read).toBe(stringEqualsBlock === 'everywhere' ? 2000 : 0);
  });
});

test('a turn-scoped message is skipped by the automatic marker and costs nothing once cleared', () => {
  const { tokens } = setUp();
  const beta = 'mid-conversation-system-clear-at-2026-08-21';
  const messages = [user(text('a')), { ...system(text('note', 70)), clear_at: 'next_user_message' }];
  expect(tokens({ cache_control: SHORT, messages }, beta)).toMatchObject({ write5m: 1000, uncached: 70 });
  messages.push(assistant(text('b', 10)), user(text('c', 10)));
  expect(tokens({ cache_control: SHORT, messages }, beta)).toMatchObject({ read: 1000, write5m: 20, uncached: 0 });
});

describe('context editing', () => {
  const rounds = ['1', '2', '3', '4'].flatMap((id) => [
    assistant(call(id, id === '1' ? 'memory' : 'read', { path: 'x'.repeat(400) })),
    user(result(id, { content: [text(id)], cache_control: id === '1' ? SHORT : null })),
  ]);
  const edited = (edit: object) => ({
    cache_control: SHORT,
    messages: [user(text('a', 1000, SHORT)), ...rounds],
    context_management: { edits: [{ type: 'clear_tool_uses_20250919', ...edit }] },
  });
  const beta = 'context-management-2025-06-27';
  const trigger = { type: 'tool_uses', value: 3 };
  const keep = { type: 'tool_uses', value: 1 };

  test.each<[object, number | undefined]>([
    [{}, undefined],
    [{ trigger }, 1],
    [{ trigger: { type: 'tool_uses', value: 4 } }, undefined],
    [{ trigger: { type: 'input_tokens', value: 5000 }, keep }, 3],
    [{ trigger, keep, exclude_tools: ['memory'] }, 2],
    [{ trigger, clear_at_least: { type: 'input_tokens', value: 1050 } }, undefined],
    [{ trigger, clear_at_least: { type: 'input_tokens', value: 1050 }, clear_tool_inputs: ['memory'] }, 1],
  ])('%j clears %s', (edit, count) => {
    const applied = messageOf(setUp().send(edited(edit), beta)).context_management?.applied_edits;
    expect(applied).toMatchObject(count ? [{ cleared_tool_uses: count }] : []);
  });

  test('changes the key from the first cleared result', () => {
    const { tokens } = setUp();
    const whole = tokens(edited({}), beta).write5m;
    const later = tokens(edited({ trigger, keep, exclude_tools: ['memory'] }), beta);
    expect(later.read).toBeGreaterThan(2000);
    expect(later.read + later.write5m).toBeLessThan(whole - 1900);
    expect(tokens(edited({ trigger }), beta).read).toBe(1000);
  });
});
