import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { Writable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { VirtualClock } from '../../src/clock.ts';
import { withDefaults } from '../../src/config/settings.ts';
import { identify } from '../../src/conversation/identity.ts';
import { Agent, carefully } from '../../src/demo/agent.ts';
import { Engine } from '../../src/engine/engine.ts';
import { Passage } from '../../src/engine/passage.ts';
import { Cursor } from '../../src/prompt/cursor.ts';
import { transcribe, VERBATIM } from '../../src/prompt/transcribe.ts';
import { Capture, MAX_QUEUED_BYTES } from '../../src/replay/capture.ts';
import { Filler } from '../../src/replay/filler.ts';
import { scrubber } from '../../src/replay/scrub.ts';
import { headersOf, senderOf } from '../../src/replay/sender.ts';
import { MemoryStore } from '../../src/store/memory.ts';
import { scratchFolder } from '../cli/command.ts';
import { KEY, startRig } from '../support/rig.ts';
import { readCapture } from './support.ts';

const scrub = (json: string, filler = new Filler()) => transcribe(new Cursor(Buffer.from(json)), scrubber(filler));

test('no text, id or credential reaches the file, which only its owner can read', async () => {
  const capture = scratchFolder()('traffic.jsonl');
  const rig = await startRig({ capture });
  const input = { secret_key: 'secret', type: 'secret', name: 'secret', pin: 80085008, nested: [{ role: 'secret' }] };
  await rig.send(
    {
      model: 'claude-opus-5-5',
      max_tokens: 50,
      betas: ['mcp-client-2026-11-21'],
      metadata: { user_id: 'secret' },
      mcp_servers: [{ type: 'url', name: 'secret', url: 'https://secret.example', authorization_token: 'secret' }],
      secret_field: { type: 'secret' },
      stop_sequences: ['secret'],
      system: [
        { type: 'text', text: 'x-anthropic-billing-header: secret' },
        { type: 'text', text: 'a secret', cache_control: { type: 'ephemeral', ttl: '1h' } },
      ],
      tools: [{ name: 'Read', description: 'secret', input_schema: { type: 'object', properties: input } }],
      messages: [
        { role: 'user', content: 'secret' },
        {
          role: 'assistant',
          content: [
            { type: 'thinking', thinking: 'secret', signature: 'secret' },
            { type: 'tool_use', id: 'toolu_secret', name: 'Read', input },
          ],
        },
        { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'toolu_secret', content: 'secret' }] },
      ],
    },
    { 'x-claude-code-session-id': 'secret', 'x-claude-code-agent-id': 'secret', cookie: 'secret' },
  );
  await rig.close();
  expect(readFileSync(capture, 'utf8')).not.toMatch(new RegExp(`secret|80085008|${KEY}|wrkspc_|msg_`));
  expect(statSync(capture).mode & 0o777).toBe(0o600);
  const { model, system, tools, messages } = JSON.parse((await readCapture(capture)).requests[0]!.json);
  expect([model, tools[0].name, system[1].cache_control.ttl]).toEqual(['claude-opus-5-5', 'Read', '1h']);
  expect(system[0].text).toMatch(/^x-anthropic-billing-header:\w{7}$/);
  expect(messages[2].content[0].tool_use_id).toBe(messages[1].content[1].id);
});

test('filler keeps lengths and lines, changes only where the text does, and differs between processes', () => {
  const filler = new Filler();
  const [before, after] = ['10:15', '10:16'].map((time) => filler.text(`Rules 設定\n\nIt is ${time}\nEnd`).split('\n'));
  expect(before!.map(({ length }) => length)).toEqual([12, 0, 11, 3]);
  expect(before!.map((line, at) => line === after![at])).toEqual([true, true, false, true]);
  expect(new Filler().text('Rules 設定')).not.toBe(before![0]);
});

test('key order survives, even of keys that look like integers, and the spelling of escapes does not matter', () => {
  const filler = new Filler();
  const keys = (input: string) => Object.keys(JSON.parse(scrub(`{"input":${input}}`, filler)).input);
  expect(keys('{"2":0,"1":0}')).toEqual(keys('{"1":0,"2":0}').reverse());
  expect(scrub('{"text":"\\u00e9\\/"}', filler)).toBe(scrub('{ "text" : "é/" }', filler));
});

test('any JSON keeps its shape when scrubbed, and its value when transcribed', () => {
  const shape = (value: unknown): unknown =>
    typeof value === 'object' && value ? Object.values(value).map(shape) : typeof value;
  const check = (value: unknown) => {
    const json = JSON.stringify({ input: value, ['k'.repeat(2000)]: 1 });
    expect(shape(JSON.parse(scrub(json)))).toEqual(shape(JSON.parse(json)));
    expect(transcribe(new Cursor(Buffer.from(JSON.stringify(JSON.parse(json), undefined, 1))), VERBATIM)).toBe(json);
  };
  fc.assert(fc.property(fc.jsonValue({ stringUnit: 'binary' }), check), { seed: 1 });
});

test.each([
  { authorization: 'Bearer sk-ant-oat01-made-up', 'x-claude-code-request-class': 'compaction' },
  { authorization: 'AWS4-HMAC-SHA256 Credential=MADEUP/x', 'x-claude-code-context-compacted': 'auto' },
  { 'x-api-key': KEY },
])('the engine learns the same of a pseudonym as of %j', (headers) => {
  const { credential: _, ...traits } = identify(headers, '', 'agent');
  expect(identify(headersOf(senderOf(headers, 'agent', new Filler())), '', 'agent')).toMatchObject(traits);
});

test('the file grows with the conversation, not with its square', async () => {
  const capture = scratchFolder()('traffic.jsonl');
  const rig = await startRig({ capture });
  const agent = new Agent(1);
  for (let turn = 0; turn < 40; turn++) await rig.send(carefully(agent.callTool().request()));
  await rig.close();
  // Each result is written twice: with its marker, and without.
  expect(statSync(capture).size).toBeLessThan(2.5 * JSON.stringify(agent.request()).length);
  const { requests } = await readCapture(capture);
  expect(requests.map(({ json }) => JSON.parse(json).messages.length)).toEqual(requests.map((_, turn) => 3 + 2 * turn));
  expect(requests).toHaveLength(40);
});

test('a restart adds to the file after a cut-off line, and a malformed request spoils nothing', async () => {
  const capture = scratchFolder()('traffic.jsonl');
  const request = carefully(new Agent(1).request());
  for (const _run of [1, 2]) {
    const rig = await startRig({ capture });
    const malformed = { method: 'POST', headers: { 'x-api-key': KEY }, body: JSON.stringify(request).slice(0, -1) };
    expect((await fetch(`${rig.url}/v1/messages`, malformed)).status).toBe(400);
    await rig.send(request);
    await rig.close();
    appendFileSync(capture, '{"capture":1,"run":"cut');
  }
  const { requests, omissions } = await readCapture(capture);
  expect(requests).toHaveLength(2);
  expect(omissions).toMatchObject({ skipped: 2, incomplete: 0, damagedLines: 1, firstDamagedLine: 4, cutOffLine: 8 });
});

test('refuses to add to a file that is no capture, or cannot be opened', async () => {
  const path = scratchFolder();
  writeFileSync(path('notes.txt'), 'my notes');
  await expect(startRig({ capture: path('notes.txt') })).rejects.toThrow('something other than a capture');
  expect(readFileSync(path('notes.txt'), 'utf8')).toBe('my notes');
  await expect(startRig({ capture: path('absent/a') })).rejects.toThrow(`${path('absent/a')}: no such file`);
});

test.each([
  ['stalls', () => {}, 'the disk is not keeping up'],
  ['is full', (done: (error: Error) => void) => done(Object.assign(new Error(), { code: 'ENOSPC' })), 'ENOSPC'],
])('a disk that %s costs one warning and bounded memory', async (_name, write, warning) => {
  const clock = new VirtualClock();
  const settings = withDefaults({ upstream: 'http://127.0.0.1:1' });
  const engine = new Engine({ settings, clock, store: new MemoryStore(2 ** 20, clock), report() {} });
  const disk = new Writable({ write: (_chunk, _encoding, done) => write(done) });
  const warnings: string[] = [];
  const capture = new Capture(disk, clock, (message) => warnings.push(message));
  for (let sent = 0; sent < 50; sent++) {
    capture.begin(Buffer.from(`{"system":"${String(sent).padEnd(2 ** 20, 'x')}"}`), {}, new Passage(engine, 'agent'))();
    await nextTurn();
  }
  expect(disk.writableLength).toBeLessThan(MAX_QUEUED_BYTES + 2 ** 21);
  expect(warnings).toEqual([expect.stringContaining(warning)]);
});
