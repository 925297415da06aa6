import { EventEmitter, once } from 'node:events';
import Anthropic from '@anthropic-ai/sdk';
import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { expect, onTestFinished, test, vi } from 'vitest';
import { emulateCommand } from '../../src/cli/emulate.ts';
import { VirtualClock } from '../../src/clock.ts';
import { Refusal } from '../../src/emulator/refusal.ts';
import { toolLoop } from '../../src/emulator/responder.ts';
import { type ServerOptions, startEmulator } from '../../src/emulator/server.ts';
import { MODEL, SHORT, text } from './fixtures.ts';

async function start(options: ServerOptions = {}) {
  const running = await startEmulator({ log: true, ...options });
  onTestFinished(() => running.close());
  return { ...running, client: new Anthropic({ baseURL: running.url, apiKey: 'made-up', maxRetries: 0 }) };
}

const prompt = {
  model: MODEL,
  messages: [{ role: 'user' as const, content: `${text('a').text}` }],
  cache_control: SHORT,
};
const params = { ...prompt, max_tokens: 1000 };

test('a stream accumulates to the message that was composed', async () => {
  const content = [
    { type: 'text', text: `${'é😀\n'.repeat(30)}` },
    { type: 'tool_use', name: 'a', input: { q: '"'.repeat(50) } },
  ];
  const { client, emulator } = await start({ respond: () => ({ content }) });
  const streamed = await client.beta.messages.stream({ ...params, thinking: { type: 'adaptive' } }).finalMessage();
  expect(streamed).toMatchObject({ content: [{ type: 'thinking' }, ...content], stop_reason: 'tool_use' });
  expect(streamed).toMatchObject(emulator.log[0]?.body ?? expect.unreachable());
});

test.each([false, true])('the tool runner goes round on a thread, with stream: %s', async (stream) => {
  const { client, emulator } = await start({ respond: toolLoop({ turns: 3 }), strictSignatures: true });
  const run = vi.fn(() => 'contents');
  const inputSchema = { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] } as const;
  const tools = [betaTool({ name: 'read', description: 'Reads a file', inputSchema, run })];
  const final = await client.beta.messages
    .toolRunner({ ...params, tools, thinking: { type: 'adaptive' }, stream })
    .runUntilDone();
  expect(final.stop_reason).toBe('end_turn');
  expect(run).toHaveBeenCalledTimes(3);
  expect(emulator.log.map(({ arrival }) => arrival.request?.thread?.type)).toEqual([
    'create',
    'continue',
    'continue',
    'continue',
  ]);
  expect(emulator.log.map(({ bill }) => bill.tokens.read > 1000)).toEqual([false, true, true, true]);
});

test('the SDK replays an expired thread, and its thinking still matches', async () => {
  const clock = new VirtualClock();
  const { client, emulator } = await start({ clock, respond: toolLoop({ turns: 2 }) });
  const run = () => clock.advance(emulator.log.length === 2 ? 400_000 : 0).then(() => 'done');
  const tools = [betaTool({ name: 'slow', description: 'Takes long', inputSchema: { type: 'object' }, run })];
  await client.beta.messages.toolRunner({ ...params, tools, thinking: { type: 'adaptive' } });
  expect(emulator.log.map(({ status }) => status)).toEqual([200, 200, 404, 200]);
});

test('requests sent during a cold prefill all write', async () => {
  const clock = new VirtualClock();
  const { client, emulator } = await start({ clock, prefillMs: 2000 });
  const wave = async (arrived: number) => {
    const replies = Promise.all([client.messages.create(params), client.messages.create(params)]);
    await vi.waitUntil(() => emulator.log.length === arrived, 10_000);
    await clock.advance(2000);
    return (await replies).map(({ usage }) => usage.cache_read_input_tokens);
  };
  expect([await wave(2), await wave(4)]).toEqual([
    [0, 0],
    [1000, 1000],
  ]);
});

test('a stream can be held, failed and cut', async () => {
  const gate = new EventEmitter();
  const { client } = await start({
    async beforeEvent({ type }) {
      if (type === 'content_block_stop') throw (await once(gate, 'fail'))[0];
    },
  });
  const failing = async (error: Error) => {
    const stream = client.messages.stream(params);
    await stream.emitted('text');
    gate.emit('fail', error);
    return stream.finalMessage().catch((failure: unknown) => failure);
  };
  expect(String(await failing(new Refusal(529, 'Overloaded')))).toContain('overloaded_error');
  expect(await failing(new Error('cut'))).toBeInstanceOf(Anthropic.APIConnectionError);
});

test('the other routes, and errors in the API’s envelope', async () => {
  const { client, url, emulator } = await start();
  expect((await client.messages.countTokens(prompt)).input_tokens).toBe(1000);
  const { data, response, request_id } = await client.messages.create(params).withResponse();
  expect(data.usage.cache_read_input_tokens).toBe(0);
  expect(request_id).toMatch(/^req_/);
  expect(response.headers.get('anthropic-workspace-id')).toBe(emulator.workspaceOf('made-up'));
  expect((await client.models.list()).data.map(({ id }) => id)).toContain(MODEL);
  expect((await fetch(`${url}/api/hello`, { method: 'HEAD' })).status).toBe(200);
  await expect(client.messages.create({ ...params, messages: [] })).rejects.toThrow(Anthropic.BadRequestError);
  expect(await (await fetch(`${url}/v2`)).json()).toMatchObject({ type: 'error', error: { type: 'not_found_error' } });
});

test('the command names a taken port and a bad flag', async () => {
  const { port } = new URL((await start()).url);
  const run = (...flags: string[]) =>
    emulateCommand()
      .exitOverride()
      .configureOutput({ writeErr() {} })
      .parseAsync(flags, { from: 'user' });
  await expect(run('--port', port)).rejects.toThrow(`cannot listen on 127.0.0.1:${port}: the port is already in use`);
  await expect(run('--port', '70000')).rejects.toThrow('--port');
  await expect(run('--tool-call', 'Bash=[1]')).rejects.toThrow('NAME=JSON');
});
