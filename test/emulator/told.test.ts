import { expect, test } from 'vitest';
import type { MessagesRequest } from '../../src/emulator/request.ts';
import { whatModelIsTold } from '../../src/emulator/told.ts';
import { assistant, call, MODEL, SHORT, system, text, tool, user } from './fixtures.ts';

const base: MessagesRequest = {
  model: MODEL,
  system: 'rules',
  tools: [tool('a'), tool('b')],
  messages: [{ role: 'user', content: 'hi' }, assistant(call('1', 'a', { x: 1, cache_control: 2 }))],
};
const meaning = (change: Partial<MessagesRequest>) => whatModelIsTold(JSON.stringify({ ...base, ...change })).meaning;

test('meaning ignores markers, order and string form, and nothing else', () => {
  const hi = user({ text: 'hi', type: 'text', cache_control: SHORT });
  const respelled = {
    cache_control: SHORT,
    system: [{ type: 'text', text: 'rules' }],
    tools: [tool('b'), tool('a', { cache_control: SHORT })],
    messages: [hi, assistant(call('1', 'a', { cache_control: 2, x: 1 }))],
  };
  expect(meaning(respelled)).toBe(meaning({}));
  const changes = [
    { system: 'rules ' },
    { tools: [tool('a')] },
    { max_tokens: 1 },
    { messages: [hi, assistant(call('1', 'a', { x: 1 }))] },
  ];
  for (const change of changes) expect(meaning(change)).not.toBe(meaning({}));
});

test('tools in force follow additions and removals', () => {
  const changes = system(
    { type: 'text', text: 'news' },
    { type: 'tool_removal', tool: { type: 'tool_reference', name: 'a' } },
    { type: 'tool_addition', tool: { type: 'tool_definition', definition: tool('c', { cache_control: SHORT }) } },
  );
  const tools = [tool('a'), tool('b'), tool('late', { defer_loading: true })];
  const told = whatModelIsTold({ ...base, tools, messages: [user(text('hi')), changes] });
  expect(told).toMatchObject({ system: ['rules'], systemMessages: ['news'] });
  expect(told.tools).toEqual({ b: tool('b'), c: tool('c') });
});
