import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import type { Block } from '../../src/emulator/request.ts';
import { assistant, errorOf, HOUR, result, SHORT, setUp, system, text, tool, user } from './fixtures.ts';

const hi = user(text('hi', 10));
const note = system(text('note', 10));
const marks = (...markers: Block['cache_control'][]) => ({ system: markers.map((marker) => text('s', 10, marker)) });
const changing = (type: string, changed: object, more = {}) => ({
  tools: [tool('read')],
  messages: [hi, system({ type, tool: changed, ...more })],
});
const inline = (definition: Block) => ({ type: 'tool_definition', definition });
const effort = { role: 'system', content: [], output_config: { effort: 'low' } };
const INLINE = 'inline-tools-2026-09-15';
const BY_NAME = 'mid-conversation-tool-changes-2026-07-01';
const EFFORT = 'mid-conversation-output-config-2026-07-01';

test.each<[string, object, string?]>([
  ['accepted', marks(HOUR, HOUR, SHORT, SHORT, null)],
  ['A maximum of 4 blocks with cache_control may be provided. Found 5.', marks(SHORT, SHORT, SHORT, SHORT, SHORT)],
  ['Found 5.', { ...marks(SHORT, SHORT, SHORT, SHORT), cache_control: SHORT }],
  ["system.1.cache_control.ttl: a ttl='1h' cache_control block must not come after", marks(SHORT, HOUR)],
  ['must not come after', { ...marks(SHORT), cache_control: HOUR }],
  ['conflicts', { messages: [user(text('a', 10, HOUR))], cache_control: SHORT }],
  ['accepted', { messages: [user(text('a', 10, SHORT))], cache_control: SHORT }],
  ['messages.0.content.0.cache_control.ttl', { messages: [user(text('a', 10, { ...SHORT, ttl: '2h' as '1h' }))] }],
  ['empty text blocks', { messages: [user({ type: 'text', text: '', cache_control: SHORT })] }],
  ['thinking blocks', { messages: [hi, assistant({ type: 'thinking', cache_control: SHORT }), hi] }],
  ['defer_loading', { tools: [tool('a', { defer_loading: true, cache_control: SHORT })] }],
  ['accepted', { messages: [user(result('1', { content: [text('a', 10, SHORT)] }))] }],
  [
    'within `tool_result.content`',
    { messages: [user(result('1', { content: [text('a', 10, SHORT)], cache_control: SHORT }))] },
  ],
  ['globally scoped', marks(SHORT, { ...SHORT, scope: 'global' }), 'prompt-caching-scope-2026-01-05'],
  [
    'with clear_at',
    { messages: [hi, { ...system(text('a', 10, SHORT)), clear_at: 'next_user_message' }] },
    'mid-conversation-system-clear-at-2026-08-21',
  ],
  [
    'not both',
    changing('tool_addition', inline(tool('a', { cache_control: SHORT })), { cache_control: SHORT }),
    INLINE,
  ],
  ['context_management: Extra inputs are not permitted', { context_management: { edits: [] } }],
  ['thread: Extra inputs', { thread: { type: 'create' } }],
  ['speed: Extra inputs', { speed: 'fast' }],
  ['output_config: Extra inputs', { messages: [hi, effort] }],
  ['max_tokens: Field required', { max_tokens: undefined }],
  ['with stream', { max_tokens: 0, stream: true }],
  ['with thinking', { max_tokens: 0, thinking: { type: 'enabled', budget_tokens: 1024 } }],
  ['with output_config.format', { max_tokens: 0, output_config: { format: { type: 'json_schema' } } }],
  ['forced tool_choice', { max_tokens: 0, tool_choice: { type: 'any' } }],
  ['accepted', { max_tokens: 0, thinking: { type: 'adaptive' } }],
  ['must follow a user', { messages: [note, hi] }],
  ['must follow a user', { messages: [hi, assistant(text('a', 10)), note] }],
  ['must be last or', { messages: [hi, note, hi] }],
  ['accepted', { messages: [effort, hi, note, note, assistant(text('a', 10)), effort, hi] }, EFFORT],
  ['not supported on this model', { model: 'claude-sonnet-4-6', messages: [hi, note] }],
  ['supports per-turn effort', { model: 'claude-opus-4-8', messages: [hi, effort] }, EFFORT],
  ['Extra inputs', changing('tool_removal', { type: 'tool_reference', name: 'read' })],
  ['accepted', changing('tool_removal', { type: 'tool_reference', name: 'read' }), BY_NAME],
  ['tool_reference_unresolved', changing('tool_removal', { type: 'tool_reference', name: 'gone' }), BY_NAME],
  ['definition: Extra inputs', changing('tool_addition', inline(tool('a'))), BY_NAME],
  ['accepted', changing('tool_addition', inline(tool('read', { description: 'new' }))), INLINE],
  ['tool_name_conflict', changing('tool_addition', inline({ type: 'bash_20250124', name: 'read' })), INLINE],
  [
    'available_tools_limit_exceeded',
    changing('tool_addition', inline(tool('a', { description: 'x'.repeat(2 ** 22) }))),
    INLINE,
  ],
  ['must be unique', { tools: [tool('a'), tool('a')] }],
  ['400 messages.0.content.0', { messages: [{ role: 'user', content: [null] }] }],
])('%#: %s', (expected, body, betas) => {
  expect(errorOf(setUp().send(body, betas))).toContain(expected);
});

test('a rejected or unknown beta is named, and a refusal is not billed', () => {
  const { send, emulator } = setUp({ knownBetas: ['a', 'b'] });
  expect(errorOf(send({}, 'a, c'))).toContain('Unexpected value(s) `c` for the `anthropic-beta` header.');
  expect(send({}, 'a,b').status).toBe(200);
  emulator.rejectedBetas.add('b');
  expect(errorOf(send({}, 'a,b'))).toContain('`b`');
  expect(emulator.totals().requests).toBe(1);
});

test('credentials, versions and malformed JSON', () => {
  const { send, emulator, incoming } = setUp();
  expect(send({}, '', { 'x-api-key': undefined }).body).toMatchObject({ error: { type: 'authentication_error' } });
  expect(send({ temperature: 0 }, '', { 'anthropic-version': '2026-10-21' }).status).toBe(400);
  expect(send({ temperature: 0 }, '', { 'anthropic-version': '2023-06-01' }).status).toBe(200);
  expect(errorOf(emulator.handle({ ...incoming({}), body: '{"model":' }))).toContain(
    '400 The request body is not valid JSON',
  );
});

test.each([
  ['gzip', gzipSync],
  ['deflate', deflateSync],
  ['br', brotliCompressSync],
])('%s bodies', (encoding, compress) => {
  const { emulator, incoming } = setUp();
  const { headers, body } = incoming({}, '', { 'content-encoding': encoding });
  expect(emulator.handle({ headers, body: compress(body) }).status).toBe(200);
  expect(errorOf(emulator.handle({ headers, body }))).toContain('request_body_encoding_invalid');
});
