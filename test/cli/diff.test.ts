import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ModelCatalog } from '../../src/api/models.ts';
import { cachedTokens } from '../../src/api/pricing.ts';
import { compareRequests } from '../../src/attribution/compare.ts';
import { readSavedRequest } from '../../src/attribution/compare-input.ts';
import { VirtualClock } from '../../src/clock.ts';
import { Agent, carefully, textBlock } from '../../src/demo/agent.ts';
import { Emulator } from '../../src/emulator/emulator.ts';
import { KEY } from '../support/rig.ts';
import { cachelatch, scratchFolder } from './command.ts';

const models = new ModelCatalog();
const read = (text: string | Buffer) => readSavedRequest(Buffer.from(text));
const agent = () => new Agent(1).callTool().callTool();
const first = () => carefully(agent().request());
const next = (change: (agent: Agent) => unknown = () => {}) => {
  const later = agent().callTool();
  change(later);
  return carefully(later.request());
};
const compare = (a: object, b: object, idleMs = 0) =>
  compareRequests(read(JSON.stringify(a)), read(JSON.stringify(b)), models, idleMs);
const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } };

test.each<[string | undefined, object, number?]>([
  [undefined, next()],
  ['model_changed', next((b) => (b.model = 'claude-sonnet-5-5'))],
  ['tools_reordered', next((b) => b.tools.reverse())],
  ['tools_added', next((b) => b.tools.push(b.newTool()))],
  ['tools_removed', next((b) => b.tools.pop())],
  ['tools_edited', next((b) => (b.tools[1]!.description += '!'))],
  ['system_changed', next((b) => (b.system[0]!.text += '!'))],
  ['history_changed', next((b) => (b.messages[0]!.content = [textBlock('other')]))],
  ['history_changed', carefully(new Agent(1).callTool().request())],
  ['params_changed', { ...next(), tool_choice: { type: 'none' } }],
  ['params_changed', next((b) => b.messages.at(-1)!.content.push(image as never))],
  ['betas_changed', { ...next(), betas: ['fast-mode-2026-02-01'] }],
  ['ttl_changed', carefully(next(), '1h')],
  ['markers_missing', agent().callTool().request()],
  ['lookback_exceeded', next((b) => Array.from({ length: 10 }, () => b.callTool(10)))],
  ['expired', next(), 300_000],
])('%s: reads what the emulator reads', async (cause, b, idleMs = 0) => {
  const clock = new VirtualClock();
  const emulator = new Emulator({ clock });
  const bill = ({ betas = [], ...body }: { betas?: string[] }) =>
    emulator.handle({ headers: { 'x-api-key': KEY, 'anthropic-beta': betas.join() }, body: JSON.stringify(body) }).bill;
  const cached = cachedTokens(bill(first() as object).tokens);
  await clock.advance(idleMs);
  const comparison = compare(first(), b, idleMs);
  expect(comparison.reason?.cause).toBe(cause);
  expect(comparison.result).toBe(cause ? 'miss' : 'hit');
  expect(comparison.readTokens / comparison.cachedTokens).toBeCloseTo(bill(b).tokens.read / cached, 1);
});

test('prices a loss at a write less a read, and leaves an unknown model unpriced', () => {
  const { lostTokens, dollars } = compare(
    first(),
    next((b) => b.tools.reverse()),
  );
  expect(dollars).toBeCloseTo((lostTokens * (5 - 0.2)) / 1e6, 9);
  expect(compare(first(), { ...next(), model: 'claude-new' }).dollars).toBeUndefined();
});

test('says when A caches nothing', () => {
  expect(compare(agent().request(), next())).toMatchObject({ result: 'uncached', reason: { cause: 'no_markers' } });
  const small = carefully(new Agent(1, { tools: 0, systemTokens: 20 }).request());
  expect(compare(small, small)).toMatchObject({ result: 'uncached', reason: { cause: 'below_minimum' } });
});

test('layout, a BOM, CRLF and the spelling of escapes make no difference', () => {
  const b = { ...next(), context_management: { edits: [] } };
  const a = { ...first(), context_management: { edits: [] } };
  const saved = `\ufeff${JSON.stringify(b, undefined, '\t')}\n`
    .replaceAll('\n', '\r\n')
    .replaceAll('/', '\\/')
    .replaceAll(/[<ï設定✓]/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`);
  expect(compareRequests(read(JSON.stringify(a)), read(saved), models)).toEqual({ ...compare(a, b), result: 'hit' });
});

test('keys that look like integers keep their order', () => {
  const withKeys = (keys: string) => read(JSON.stringify(first()).replace('"pattern":"*"', keys));
  const { reason } = compareRequests(withKeys('"2":0,"1":0'), withKeys('"1":0,"2":0'), models);
  expect(reason).toMatchObject({ cause: 'history_changed', kind: 'key_order' });
});

test.each([
  [' \n', 'it is empty'],
  ['{\n"model": "m",\n}', 'not valid JSON on line 3'],
  [Buffer.from('\ufeff{}', 'utf16le'), 'expected UTF-8'],
  ['{"model":"m"}', 'not a Messages request: expected a messages array'],
  ['{"messages":[]}', 'expected a model'],
  ['{"model":"m","messages":[],"thread":{"type":"continue"}}', 'continues a thread'],
])('names what is wrong with %j', (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test('exits with 0 for a hit, 1 for a miss and 2 for trouble', async () => {
  const path = scratchFolder();
  const at = (time: string) => JSON.stringify(next((b) => (b.system[0]!.text += ` It is ${time}.`)));
  writeFileSync(path('a.json'), at('10:15'));
  writeFileSync(path('b.json'), at('10:16'));
  const [hit, miss, json, absent, usage] = await Promise.all([
    cachelatch(['diff', path('a.json'), path('a.json')]),
    cachelatch(['diff', path('a.json'), path('b.json')]),
    cachelatch(['diff', '--json', path('a.json'), path('b.json')]),
    cachelatch(['diff', path('a.json'), path('c.json')]),
    cachelatch(['diff', path('a.json')]),
  ]);
  expect([hit, miss, json, absent, usage].map(({ code }) => code)).toEqual([0, 1, 1, 2, 2]);
  expect(hit.stdout).toMatch(/^Hit\. /);
  expect(miss.stdout).toMatch(/system\[0\]\.text changed at byte \d+ \(clock\)\n.*10:15.*\n.*10:16.*\n +Fix: Freeze/);
  expect(JSON.parse(json.stdout)).toMatchObject({ result: 'miss', reason: { path: 'system[0].text', kind: 'clock' } });
  expect(absent.stderr).toBe(`cachelatch: cannot read ${path('c.json')}: no such file or directory\n`);
});
