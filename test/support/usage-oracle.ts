import assert from 'node:assert/strict';
import { Reply } from '../../src/api/reply.ts';
import { Dice } from '../../src/demo/agent.ts';
import { tapFor } from '../../src/proxy/usage-tap.ts';
import { Bodies } from './bodies.ts';
import { parsed } from './index-oracle.ts';
import { chunked, mutate, pick, some, spell } from './spelling.ts';

const DECOY = '\ndata: {"type":"message_delta","usage":{"output_tokens":999999}}\n';

export async function tapped(chunks: Buffer[], headers = { 'content-type': 'text/event-stream' }): Promise<Reply> {
  const reply = new Reply();
  const tap = tapFor(headers, reply, () => {})!;
  for (const chunk of chunks) tap.write(chunk);
  await tap.end();
  return reply;
}

function summaryOf({ id, model, started, complete, error, stopReason, pendingTool, total, prompt }: Reply) {
  return { id, model, started, complete, error, stopReason, pendingTool, total, prompt };
}

/** Throws unless the tap reads a generated stream, however it is cut up, as it was meant. Returns the streams read. */
export async function checkUsage(seed: number, mutants: number): Promise<number> {
  const dice = new Dice(seed);
  const bodies = new Bodies(dice);
  const count = () => dice.below(100_000);
  const tokens = { read: count(), write5m: count(), write1h: count(), uncached: count(), output: count() };
  const usage = {
    input_tokens: tokens.uncached,
    cache_read_input_tokens: tokens.read,
    cache_creation_input_tokens: tokens.write5m + tokens.write1h,
    cache_creation: { ephemeral_5m_input_tokens: tokens.write5m, ephemeral_1h_input_tokens: tokens.write1h },
  };
  const isLate = dice.below(3) === 0;
  const events = [
    {
      type: 'message_start',
      message: { id: 'msg_設', model: 'm', usage: { ...(isLate ? {} : usage), output_tokens: 1 } },
    },
    ...some(dice, 6, () =>
      pick(dice, [
        { type: 'ping' },
        { type: 'message_of_the_future', usage: { output_tokens: 5 } },
        {
          type: 'content_block_start',
          content_block: { type: 'tool_use', name: '読む', input: { type: 'message_stop' } },
        },
        { type: 'content_block_delta', delta: { type: 'text_delta', text: pick(dice, [DECOY, bodies.text()]) } },
      ]),
    ),
    {
      type: 'message_delta',
      delta: { stop_reason: 'end_turn' },
      usage: { ...(isLate ? usage : pick(dice, [usage, {}, { input_tokens: null }])), output_tokens: tokens.output },
    },
    { type: 'message_stop' },
  ];
  const [newline, gap] = [pick(dice, ['\n', '\n', '\r\n', '\r']), pick(dice, [' ', ''])];
  const frames = events.map((event) => {
    const json = spell(event, dice, { spaces: dice.below(2) === 0, shuffledKeys: true }).replaceAll(/[\r\n]/g, ' ');
    return [`event:${gap}${event.type}`, `data:${gap}${json}`, '', ''].join(newline);
  });
  const stream = Buffer.from(frames.join(''));
  const reply = await tapped(chunked(stream, dice));
  assert.deepEqual([reply.total, reply.id, reply.complete], [tokens, 'msg_設', true]);

  for (let left = mutants; left > 0; left--) {
    const damaged = mutate(stream, dice);
    const read = summaryOf(await tapped(chunked(damaged, dice)));
    assert.deepEqual(read, summaryOf(await tapped([damaged])), 'the chunking changed what was read');
    // Mixed line endings are the one thing that the tap does not follow.
    const lines = damaged.toString().split(/\r?\n/);
    if (lines.some((line) => line.includes('\r'))) continue;
    const expected = new Reply();
    for (const line of lines) if (line.startsWith('data:')) expected.event(parsed(line.slice(5)));
    assert.deepEqual(read, summaryOf(expected), 'the tap disagrees with parsing every event');
  }
  return 1 + mutants;
}
