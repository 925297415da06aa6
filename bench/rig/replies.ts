import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { sseFrame } from '../../src/emulator/stream-events.ts';
import { type Ask, MODEL } from './conversation.ts';
import type { Trip } from './wire.ts';

export const beginStream = (response: ServerResponse) =>
  response.writeHead(200, { 'content-type': 'text/event-stream' });

export function opening({ read, written }: Ask) {
  const usage = {
    input_tokens: 3,
    cache_read_input_tokens: read,
    cache_creation_input_tokens: written,
    cache_creation: { ephemeral_5m_input_tokens: written, ephemeral_1h_input_tokens: 0 },
    output_tokens: 1,
  };
  const message = { id: `msg_${randomUUID()}`, type: 'message', role: 'assistant', model: MODEL, content: [], usage };
  return (
    sseFrame({ type: 'message_start', message }) +
    sseFrame({ type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } })
  );
}

export const delta = (text: string) =>
  sseFrame({ type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } });

export const CLOSING = [
  { type: 'content_block_stop', index: 0 },
  { type: 'message_delta', delta: { stop_reason: 'end_turn', stop_sequence: null }, usage: { output_tokens: 50 } },
  { type: 'message_stop' },
]
  .map(sseFrame)
  .join('');

const WORDS = delta('a few more words');

/** A short reply, in one write. */
export const answered = (ask: Ask): Trip => ({
  body: [ask.body],
  respond: (response) => beginStream(response).end(opening(ask) + WORDS + CLOSING),
});

/**
 * Each event is written only when the client has the one before, so that no relay gets two in one read. `pace` is told
 * how long an event took to arrive, and says whether to send another.
 */
export function inLockstep(ask: Ask, pace: (ms: number) => boolean | Promise<boolean>): Trip {
  let upstream: ServerResponse;
  let [owed, sentAt] = [0, 0];
  const write = (frames: string) => {
    [owed, sentAt] = [frames.length, performance.now()];
    upstream.write(frames);
  };
  const proceed = async () => {
    if (await pace(performance.now() - sentAt)) write(WORDS);
    else upstream.end(CLOSING);
  };
  return {
    body: [ask.body],
    respond(response) {
      upstream = beginStream(response);
      write(opening(ask));
    },
    read: (response) => response.on('data', (chunk) => (owed -= chunk.length) === 0 && void proceed()),
  };
}
