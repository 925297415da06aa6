import { expect, test } from 'vitest';
import { answers, closing, frame, message, opening, PLAIN, relayTo, SSE, sampleOf } from '../support/scripted.ts';

const split = (short: number, long: number) => ({
  cache_creation_input_tokens: short + long,
  cache_creation: { ephemeral_5m_input_tokens: short, ephemeral_1h_input_tokens: long },
});
const USAGE = { input_tokens: 100, cache_read_input_tokens: 10_000, ...split(1000, 2000), output_tokens: 50 };
/** At Opus 5.5's prices, in millionths of a dollar. */
const [INPUT, OUTPUT] = [100 * 4 + 10_000 * 0.2 + 1000 * 5 + 2000 * 8, 50 * 20];
const dollars = (input: number, output: number) => ({
  input: expect.closeTo(input / 1e6, 9),
  output: expect.closeTo(output / 1e6, 9),
});

async function billed(events: string) {
  const { send, settled, metrics } = await relayTo((response) => response.writeHead(200, SSE).end(events));
  await send(PLAIN);
  return { record: await settled(1), metrics: await metrics() };
}

test.each([
  ['in both events', USAGE, USAGE],
  [
    'in message_start',
    { ...USAGE, output_tokens: 1 },
    { output_tokens: 50, input_tokens: null, cache_read_input_tokens: null },
  ],
  ['in message_delta', { input_tokens: 0, output_tokens: 0 }, USAGE],
  [
    "with the server's own writes added at the end",
    { ...USAGE, ...split(0, 2000) },
    { cache_creation_input_tokens: 3000 },
  ],
])('usage that comes %s is counted once, and priced by TTL', async (_name, usage, delta) => {
  const { record, metrics } = await billed(opening({ usage }) + closing(delta));
  expect(record.dollars).toMatchObject(dollars(INPUT, OUTPUT));
  const counted = ['none', 'read', 'write_5m', 'write_1h'].map((cache) =>
    sampleOf(metrics, 'input_tokens_total', `cache="${cache}"`),
  );
  expect([...counted, sampleOf(metrics, 'output_tokens_total')]).toEqual([100, 10_000, 1000, 2000, 50]);
  expect(sampleOf(metrics, 'spend_dollars_total')).toBeCloseTo((INPUT + OUTPUT) / 1e6, 9);
});

const pass = (type: string, model?: string) => ({ type, model, input_tokens: 1000, output_tokens: 10 });

test.each<[string, object, object, number, number]>([
  ['fast mode', {}, { speed: 'fast' }, 2 * INPUT, 2 * OUTPUT],
  ['fast mode in the US', {}, { speed: 'fast', inference_geo: 'us' }, 2.2 * INPUT, 2.2 * OUTPUT],
  ['compaction', {}, { iterations: [pass('compaction'), { ...USAGE, type: 'message' }] }, INPUT + 4000, OUTPUT + 200],
  [
    'an advisor',
    {},
    { iterations: [{ ...USAGE, type: 'message' }, pass('advisor_message', 'claude-fable-5-2')] },
    INPUT + 8000,
    OUTPUT + 400,
  ],
  [
    'a fallback',
    {},
    { iterations: [pass('message', 'claude-fable-5-2'), pass('fallback_message', 'claude-opus-5')] },
    13_000,
    650,
  ],
  ['a dated model', { model: 'claude-haiku-4-5-20251001' }, {}, 100 + 1000 + 1250 + 4000, 250],
  [
    'a prompt at the long tier',
    { model: 'claude-haiku-5-5' },
    { cache_read_input_tokens: 96_900 },
    10 + 969 + 125 + 400,
    25,
  ],
  [
    'a prompt past the long tier',
    { model: 'claude-haiku-5-5' },
    { cache_read_input_tokens: 97_000 },
    50 + 4850 + 625 + 2000,
    125,
  ],
])('%s is priced', async (_name, fields, usage, input, output) => {
  const { call, settled } = await relayTo(answers(200, message({ ...fields, usage: { ...USAGE, ...usage } })));
  await call();
  expect((await settled(1)).dollars).toMatchObject(dollars(input, output));
});

test('a stream that falls back midway is priced as the model that served it', async () => {
  const content_block = { type: 'fallback', from: { model: 'claude-fable-5-2' }, to: { model: 'claude-opus-5-5' } };
  const fallback = frame({ type: 'content_block_start', index: 0, content_block });
  const { record } = await billed(opening({ model: 'claude-fable-5-2' }) + fallback + closing(USAGE));
  expect(record.dollars).toMatchObject(dollars(INPUT, OUTPUT));
});

test('an unknown model is counted in tokens and unpriced, until the config prices it', async () => {
  const script = answers(200, message({ model: 'in-house', usage: USAGE }));
  const bare = await relayTo(script);
  await bare.call();
  expect((await bare.settled(1)).dollars).toBeUndefined();
  const metrics = await bare.metrics();
  expect([sampleOf(metrics, 'unpriced_tokens_total'), sampleOf(metrics, 'spend_dollars_total')]).toEqual([13_150, 0]);

  const prices = { input: 4, write5m: 5, write1h: 8, read: 0.2, output: 20 };
  const priced = await relayTo(script, { models: { 'in-house': { prices } } });
  await priced.call();
  expect((await priced.settled(1)).dollars).toMatchObject(dollars(INPUT, OUTPUT));
});

test('nonsense for usage counts as none', async () => {
  const { call, settled } = await relayTo(
    answers(
      200,
      message({ usage: { input_tokens: -5, output_tokens: '7', cache_read_input_tokens: 1e300, iterations: 'x' } }),
    ),
  );
  await call();
  expect((await settled(1)).tokens).toEqual({ read: 0, write5m: 0, write1h: 0, uncached: 0, output: 0 });
});
