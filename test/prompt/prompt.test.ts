import { expect, test } from 'vitest';
import { VirtualClock } from '../../src/clock.ts';
import { Agent } from '../../src/demo/agent.ts';
import { MAX_DEPTH, MAX_ESCAPED_QUOTES, MAX_NEW_WORDS, MAX_VALUES } from '../../src/prompt/cursor.ts';
import { readOptions } from '../../src/prompt/params.ts';
import { pathAt } from '../../src/prompt/paths.ts';
import { readPrompt } from '../../src/prompt/prompt.ts';
import { MAX_BLOCKS, RunCache } from '../../src/prompt/runs.ts';

const MARKER = { type: 'ephemeral' };

const read = (body: object | string, runs = new RunCache(2 ** 20), salt = 1) =>
  readPrompt(Buffer.from(typeof body === 'string' ? body : JSON.stringify(body)), runs, salt);
const saying = (content: string) => `{"messages":[{"role":"user","content":${content}}]}`;
const blockOf = (block: object) => read(saying(JSON.stringify([block]))).blocks[0]!;
const text = (words: string) => ({ type: 'text', text: words });
const inline = (definition: object) => ({ type: 'tool_addition', tool: { type: 'tool_definition', definition } });

test.each([
  ['a repeated top-level key', '{"messages":[],"m\\u0065ssages":[]}'],
  ['a repeated role', '{"messages":[{"role":"user","role":"assistant","content":"a"}]}'],
  ['a repeated clear_at', '{"messages":[{"role":"system","clear_at":"never","clear_at":"next_user_message"}]}'],
  ['a repeated type', saying('[{"type":"","type":"text","text":"a"}]')],
  ['a repeated text', saying('[{"type":"text","text":"","text":"a"}]')],
  ['a repeated marker', saying('[{"type":"text","text":"a","cache_control":null,"cache_control":null}]')],
  ['a repeated defer_loading', '{"messages":[],"tools":[{"defer_loading":true,"defer_loading":false}]}'],
  ['an unknown TTL', saying('[{"type":"text","text":"a","cache_control":{"ttl":"1d"}}]')],
  ['a byte order mark', '\ufeff{"messages":[]}'],
  ['a trailing comma', '{"messages":[],}'],
  ['a second document', '{"messages":[]}{}'],
  ['NaN', '{"messages":[],"temperature":NaN}'],
  ['a leading zero', '{"messages":[],"max_tokens":01}'],
])('%s is malformed', (_name, body) => {
  expect(() => read(body)).toThrow(expect.objectContaining({ reason: 'malformed' }));
});

test('every truncation is malformed, with a warm cache too', () => {
  const body = JSON.stringify(new Agent(1, { tools: 2, systemTokens: 10 }).callTool(10).request());
  const runs = new RunCache(2 ** 20);
  read(body, runs);
  for (let end = 0; end < body.length; end++) expect(() => read(body.slice(0, end), runs)).toThrow(/^expected/);
});

test.each([
  [`nested more than ${MAX_DEPTH} deep`, () => saying(`[{"input":${'['.repeat(1e6)}${']'.repeat(1e6)}}]`)],
  [`nested more than ${MAX_DEPTH} deep`, () => `{"metadata":${'{"a":'.repeat(1e5)}`],
  [`more than ${MAX_VALUES} values`, () => `{"metadata":[${'1,'.repeat(MAX_VALUES)}1]}`],
  [`more than ${MAX_ESCAPED_QUOTES} escaped quotes`, () => saying(JSON.stringify('"'.repeat(MAX_ESCAPED_QUOTES + 1)))],
  [
    `more than ${MAX_NEW_WORDS} different keys`,
    () => `{"metadata":{${Array.from({ length: MAX_NEW_WORDS + 1 }, (_, at) => `"k${at}":1`).join()}}}`,
  ],
  [`more than ${MAX_BLOCKS} blocks`, () => saying(`[${'{},'.repeat(1e6)}{}]`)],
  [`more than ${MAX_BLOCKS} blocks`, () => `{"messages":[${'{"role":"user"},'.repeat(MAX_BLOCKS + 1)}`],
])('a body with %s is too complex', (message, body) => {
  expect(() => read(body())).toThrow(expect.objectContaining({ reason: 'too_complex', message }));
});

test('a repeated history is served from the run cache, but not across credentials or after an edit', () => {
  const agent = new Agent(1).callTool().callTool();
  const runs = new RunCache(2 ** 20);
  const first = read(agent.request(), runs);
  const opening = first.headCount;
  expect(read(agent.callTool().request(), runs).blocks[opening]).toBe(first.blocks[opening]);
  expect(read(agent.request(), runs, 2).blocks[opening]).not.toBe(first.blocks[opening]);
  const edited = JSON.stringify(agent.request()).replace('"depth":"2"', '"depth":"3"');
  expect(read(edited, runs).blocks[opening + 2]!.hash).not.toBe(first.blocks[opening + 2]!.hash);
});

test('with more live conversations than fit, some stay indexed, and neither a new one nor a late one is kept out', async () => {
  const clock = new VirtualClock();
  const runs = new RunCache(2 ** 18, clock);
  const [late, ...bodies] = Array.from({ length: 41 }, (_, seed) => {
    const agent = new Agent(seed, { tools: 1, systemTokens: 10 });
    for (let turn = 0; turn < 20; turn++) agent.callTool(100);
    return agent.request();
  });
  const round = (requests: object[]) => requests.flatMap((request) => read(request, runs).blocks);
  const reusedShare = (requests: object[]) => {
    const before = new Set(round(requests));
    return round(requests).filter((block) => before.has(block)).length / before.size;
  };
  expect(reusedShare(bodies)).toBeGreaterThan(0.15);
  expect(reusedShare([late!])).toBeGreaterThan(0.9);
  await clock.advance(120_000);
  expect(reusedShare([bodies[0]!])).toBeGreaterThan(0.9);
});

test('a string is one text block, and markers are no part of a fingerprint', () => {
  const { hash } = blockOf(text('a'));
  expect(read(saying('"a"')).blocks[0]).toMatchObject({ hash, bare: true, markable: true });
  expect(blockOf({ ...text('a'), cache_control: MARKER }).hash).toBe(hash);
  expect(read({ messages: [{ role: 'assistant', content: 'a' }] }).blocks[0]!.hash).not.toBe(hash);
});

test('integers that a double cannot tell apart have different fingerprints', () => {
  const hashOf = (n: string) => read(saying(`[{"type":"tool_use","input":{"n":${n}}}]`)).blocks[0]!.hash;
  expect(hashOf('9007199254740993')).not.toBe(hashOf('9007199254740992'));
});

test.each<[string, (inner: object) => object]>([
  ['a result', (inner) => ({ type: 'tool_result', content: [inner] })],
  ['a document', (inner) => ({ type: 'document', source: { type: 'content', content: [inner] } })],
  ['a search result', (inner) => ({ type: 'tool_result', content: [{ type: 'search_result', content: [inner] }] })],
  ['a fetched page', (inner) => ({ type: 'web_fetch_tool_result', content: { content: inner } })],
  ['an inline tool', inline],
])('a marker inside %s is counted, and left out of the fingerprint', (_name, around) => {
  const marked = blockOf(around({ ...text('a'), cache_control: MARKER }));
  expect(marked.nestedMarkers).toEqual([{ ttl: '5m', fields: MARKER }]);
  expect(marked.hash).toBe(blockOf(around(text('a'))).hash);
});

test.each<[string, (data: object) => object]>([
  ['input', (input) => ({ type: 'tool_use', input })],
  ['input_schema', (properties) => inline({ input_schema: { properties } })],
  ['input_examples', (example) => inline({ input_examples: [example] })],
  ['configs', (configs) => inline({ type: 'mcp_toolset', configs })],
  ['trigger', (trigger) => ({ type: 'fallback', trigger })],
])('inside %s, cache_control is user data', (_name, around) => {
  const [one, other] = [MARKER, 'no-store'].map((value) => blockOf(around({ cache_control: value })));
  expect(one!.nestedMarkers).toBeUndefined();
  expect(one!.hash).not.toBe(other!.hash);
});

test.each([
  ['empty', '""', false],
  ['spaces', '" \\n\\t"', false],
  ['escaped wide spaces', '"\\u3000\\u2003"', false],
  ['many blank lines', JSON.stringify(` ${'\n'.repeat(600)}`), false],
  ['indented', '"\\n  a"', true],
  ['escaped', '"\\u8a2d"', true],
  ['CJK', '"設"', true],
])('text is markable only if it is not blank: %s', (_name, json, markable) => {
  expect(read(saying(json)).blocks[0]!.markable).toBe(markable);
});

test('an inline tool is unmarkable only when it is deferred', () => {
  expect(blockOf(inline({ defer_loading: true })).markable).toBe(false);
  expect(blockOf(inline({ defer_loading: false, description: 'defer_loading' })).markable).toBe(true);
});

test('only a message that clears is unmarkable, and its directive comes after its content', () => {
  const clearing = (clear_at?: string | null) => read({ messages: [{ role: 'system', content: 'a', clear_at }] });
  for (const never of ['never', null]) expect(clearing(never).blocks).toEqual(clearing().blocks);
  const { blocks, starts } = clearing('next_user_message');
  expect(blocks).toMatchObject([{ markable: false }, { markable: false, type: 'directive' }]);
  expect(starts[1]).toBeGreaterThan(starts[0]!);
});

test('only unique things are anchors', () => {
  expect(blockOf({ type: 'compaction', content: 'a', signature: null }).anchor).toBe(0);
  expect(blockOf(text('Done.')).anchor).toBe(0);
  const anchors = [text('a'.repeat(200)), { type: 'tool_use', id: 'a' }, { type: 'tool_result', tool_use_id: 'a' }];
  expect(new Set([0, ...anchors.map((block) => blockOf(block).anchor)]).size).toBe(4);
});

test('base64 is media and weighs little; a plain-text document and a search result are text', () => {
  const data = 'a'.repeat(400_000);
  const image = { type: 'image', source: { data, type: 'base64' } };
  const mixed = blockOf({ type: 'document', source: { type: 'content', content: [text(data), image] } });
  const plain = blockOf({ type: 'document', source: { type: 'text', data } });
  const found = blockOf({ type: 'search_result', source: 'url', content: [text('a')] });
  expect([blockOf(image), mixed, plain, found].map(({ hasMedia }) => hasMedia)).toEqual([true, true, false, false]);
  expect(blockOf(image).weight).toBeLessThan(4000);
  expect(Math.min(plain.weight, mixed.weight)).toBeGreaterThan(100_000);
});

test('deferred tools and the attribution block are outside the prefix, and paths still name what was sent', () => {
  const prompt = read({
    messages: [{ role: 'user', content: [text('a'), text('b')] }],
    tools: [{ name: 'late', defer_loading: true }, { name: 'read' }],
    system: [text('x-anthropic-billing-header: cch=12345;'), text('s')],
  });
  expect(prompt).toMatchObject({ attributed: true, checksummed: true, strayMarker: false });
  expect(prompt.blocks.map((_, position) => pathAt(prompt, position))).toEqual([
    'tools[1]',
    'system[1]',
    'messages[0].content[0]',
    'messages[0].content[1]',
  ]);
});

test('parameters that may hold text are kept as hashes', () => {
  const output_config = { effort: 'high', format: { schema: { title: 'CANARY' } } };
  const { params } = readOptions(
    read({ messages: [], output_config, mcp_servers: [{ authorization_token: 'CANARY' }] }),
  );
  const digest = expect.stringMatching(/^#[\da-z]+$/);
  expect(params).toEqual({ 'output_config.effort': 'high', 'output_config.format': digest, mcp_servers: digest });
});

test('a tool with nothing in it takes no marker', () => {
  const { blocks } = read({ messages: [], tools: [{}, { cache_control: null }, { name: 'read' }] });
  expect(blocks.map(({ markable }) => markable)).toEqual([false, false, true]);
});
