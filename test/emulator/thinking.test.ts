import { expect, test } from 'vitest';
import type { EmulatorOptions } from '../../src/emulator/options.ts';
import type { Block, Turn } from '../../src/emulator/request.ts';
import { assistant, errorOf, messageOf, SHORT, setUp, text, tool, user } from './fixtures.ts';

const BOUND = 'The block is bound to a different conversation';
const BETA = 'thinking-binding-controls-2026-08-01';

function threeTurns(options?: EmulatorOptions) {
  const { send } = setUp(options);
  const messages: Turn[] = [user({ type: 'text', text: 'first' })];
  const body = { system: 'rules', tools: [tool('a'), tool('b')], thinking: { type: 'adaptive' }, messages };
  for (const label of ['2', '3', '4']) {
    messages.push(assistant(...(messageOf(send(body)).content as unknown as Block[])), user(text(label, 10)));
  }
  return { send, body, messages };
}

const withoutThinking =
  (...at: number[]) =>
  (messages: Turn[]) => ({
    messages: messages.map((turn, index) => (at.includes(index) ? { ...turn, content: turn.content?.slice(1) } : turn)),
  });

test.each<[string, string, (messages: Turn[]) => object]>([
  ['tool order', 'accepted', () => ({ tools: [tool('b'), tool('a')] })],
  ['a marked system block', 'accepted', () => ({ system: [{ text: 'rules ', type: 'text', cache_control: SHORT }] })],
  ['string content', 'accepted', (messages) => ({ messages: messages.with(0, { role: 'user', content: 'first' }) })],
  [
    'an unused deferred tool',
    'accepted',
    () => ({ tools: [tool('a'), tool('b'), tool('c', { defer_loading: true })] }),
  ],
  ['the oldest thinking dropped', 'accepted', withoutThinking(1)],
  ['the newest thinking dropped', 'accepted', withoutThinking(5)],
  ['an edit on a model that does not bind', 'accepted', () => ({ system: 'other', model: 'claude-opus-5' })],
  ['a gap in the thinking', 'messages.5.content.0: Invalid `signature` in `thinking` block.', withoutThinking(3)],
  ['system', BOUND, () => ({ system: 'other' })],
  ['a tool removed', BOUND, () => ({ tools: [tool('a')] })],
  ['a message edited', 'messages.3.content.0', (messages) => ({ messages: messages.with(2, user(text('x', 10))) })],
])('%s: %s', (_name, expected, change) => {
  const { send, body, messages } = threeTurns();
  expect(errorOf(send({ ...body, ...change(messages) }))).toContain(expected);
});

test('drop_block drops and reports, and the thinking that follows stays valid', () => {
  const { send, body, messages } = threeTurns();
  messages[2] = user(text('edited', 10));
  const dropping = {
    ...body,
    thinking: { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'drop_block' } },
  };
  const dropped = [3, 5].map((at) => ({
    type: 'thinking_dropped',
    path: `messages.${at}.content.0`,
    reason: 'prefix_binding_mismatch',
  }));
  const reply = messageOf(send(dropping, BETA));
  expect(reply.input_transformations).toEqual(dropped);
  messages.push(assistant(...(reply.content as unknown as Block[])), user(text('5', 10)));
  expect(messageOf(send(dropping, BETA)).input_transformations).toEqual(dropped);
});

test('a mismatch can be let through', () => {
  const { send, body } = threeTurns({ thinkingMismatch: 'allow' });
  const reply = messageOf(send({ ...body, system: 'other' }, BETA));
  expect(reply.input_transformations?.map(({ type }) => type)).toEqual(Array(3).fill('thinking_mismatch_allowed'));
});

test.each([
  [false, 200],
  [true, 400],
])('a foreign signature with strictSignatures %s gets %i', (strictSignatures, status) => {
  const messages = [
    user(text('a')),
    assistant({ type: 'thinking', thinking: '', signature: 'filler' }),
    user(text('b')),
  ];
  expect(setUp({ strictSignatures }).send({ messages }).status).toBe(status);
});
