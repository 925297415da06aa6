import { expect, test } from 'vitest';
import { errorOf, MINUTE, messageOf, SHORT, setUp, text, user } from './fixtures.ts';

const BETA = 'message-threads-2026-08-12';

function created() {
  const rig = setUp();
  const first = {
    thread: { type: 'create' },
    system: [text('s', 1000, SHORT)],
    messages: [user(text('a', 100, SHORT))],
  };
  const { id } = messageOf(rig.send(first, BETA));
  return { ...rig, next: { thread: { type: 'continue', previous_message_id: id } } };
}

test('markers on system last for the thread, and those on stored messages do not', () => {
  const { send, tokens, next } = created();
  const marking = (count: number) => ({ ...next, messages: [user(...Array(count).fill(text('b', 10, SHORT)))] });
  expect(errorOf(send(marking(4), BETA))).toContain('thread_unsupported_request');
  expect(tokens(marking(3), BETA).read).toBe(1100);
});

test.each<[string, object, string?, object?]>([
  ['cache_control thread_fingerprint_mismatch', { cache_control: SHORT }],
  ['anthropic-beta thread_fingerprint_mismatch', {}, `${BETA},other`],
  ['400 system', { system: null }],
  ['404', {}, BETA, { 'x-api-key': 'another' }],
])('%s', (expected, change, betas = BETA, headers = {}) => {
  const { send, next } = created();
  expect(errorOf(send({ ...next, ...change }, betas, headers))).toContain(expected);
  expect(send(next, BETA).status).toBe(200);
});

test('a response is continued once, and an abandoned try does not count', () => {
  const { send, emulator, incoming, next } = created();
  const pending = emulator.begin(incoming(next, BETA));
  expect(errorOf(send(next, BETA))).toContain('thread_continue_in_flight');
  pending.finish(false);
  expect(send(next, BETA).status).toBe(200);
  expect(errorOf(send(next, BETA))).toContain('thread_already_continued');
});

test('a thread expires after five idle minutes', async () => {
  const { send, clock, next } = created();
  await clock.advance(5 * MINUTE);
  expect(errorOf(send(next, BETA))).toMatch(/^404 .*thread_not_found/);
});
