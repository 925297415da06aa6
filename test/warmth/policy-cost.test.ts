import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { POLICIES, READ_PRICES } from '../../bench/cost/policies.ts';
import { billsOf, floorOf, simulate } from '../../bench/cost/simulate.ts';
import { type Conversation, readTrace } from '../../bench/cost/trace.ts';

const ratesAt = (read: number) => ({ read, write5m: 1.25, write1h: 2 });

/** A conversation that grows from 90,000 tokens, with these gaps in seconds. */
function conversation(gaps: number[], lastStop = 'end_turn'): Conversation {
  let at = 0;
  const requests = [0, ...gaps].map((gap, turn) => {
    at += gap;
    const input = 90_000 + 1000 * turn;
    return {
      at,
      input,
      reusable: turn ? input - 1000 : 0,
      seconds: 5,
      stop: turn < gaps.length ? 'tool_use' : lastStop,
    };
  });
  return { toolTokens: 8000, systemTokens: 2000, requests };
}

const hundred = (make: (index: number) => Conversation) => Array.from({ length: 100 }, (_, index) => make(index));
const quickTurns = (index: number) => Array<number>(9 + ((index * 17) % 41)).fill(10);

describe.each([
  ['traffic that never pauses', hundred((index) => conversation(quickTurns(index)))],
  [
    'traffic that never pauses and ends on a tool call',
    hundred((index) => conversation(quickTurns(index), 'tool_use')),
  ],
  ['one-off prompts', hundred((index) => conversation([], index % 2 ? 'end_turn' : 'tool_use'))],
])('%s', (_, conversations) => {
  test.each([0, 5, 60, 600])(
    'costs at most 2%% more with keep-alive or auto, one starting every %i s',
    async (seconds) => {
      for (const rates of READ_PRICES.map(ratesAt)) {
        const off = await simulate(conversations, POLICIES['5m TTL'], rates, seconds * 1000);
        for (const name of ['auto', 'Keep-alive', 'Keep-alive and auto'] as const) {
          const on = await simulate(conversations, POLICIES[name], rates, seconds * 1000);
          expect(on / off, `${name} at ${rates.read}x`).toBeLessThanOrEqual(1.02);
        }
      }
    },
  );
});

test('bills match a count by hand', async () => {
  const trace = [conversation([420])];
  const rates = ratesAt(0.1);
  const floor = 91_000 * 1.25 + 9000;
  expect(floorOf(trace, rates)).toBeCloseTo(floor);
  expect(await simulate(trace, POLICIES['5m TTL'], rates)).toBeCloseTo(181_000 * 1.25);
  expect(await simulate(trace, POLICIES['1h TTL'], rates)).toBeCloseTo(91_000 * 2 + 9000);
  expect(await simulate(trace, POLICIES['Fixed pings'], rates)).toBeCloseTo(floor + 9000 + 3 * 9100);
  expect(await simulate(trace, POLICIES['Clairvoyant pings'], rates)).toBeCloseTo(floor + 9000);
  expect(await simulate(trace, { ttl: '5m', mixed: 'head' }, rates)).toBeCloseTo(20_000 + 1000 + 161_000 * 1.25);
});

test('the learner does not see a pause before it is over', async () => {
  const rates = ratesAt(0.05);
  const teacher = conversation([10, 1500, 1500, 1500, 1500]);
  const pupilBill = async (startEveryMs: number) =>
    (await billsOf([teacher, conversation([])], POLICIES.auto, rates, startEveryMs))[1];
  expect(await pupilBill(1_500_000)).toBe(90_000 * rates.write5m);
  expect(await pupilBill(3_020_000)).toBe(90_000 * rates.write1h);
});

describe('trace files', () => {
  const folder = mkdtempSync(join(tmpdir(), 'cachelatch-trace-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const saved = (text: string) => {
    const file = join(folder, 'trace.jsonl');
    writeFileSync(file, text);
    return file;
  };
  const line = JSON.stringify(conversation([10]));

  test('a BOM, CRLF and blank lines read like a clean file', () => {
    expect(readTrace(saved(`\uFEFF${line}\r\n\r\n${line}\r\n`))).toEqual([conversation([10]), conversation([10])]);
  });

  test.each([
    ['\n', 'no conversations'],
    [`${line}\n${line.slice(0, 50)}`, 'line 2: not JSON'],
    ['{"requests":[{"at":0,"input":"9","reusable":0}]}', 'line 1: requests.0.input'],
    ['{"requests":[{"at":0,"input":9,"reusable":10}]}', 'reusable is more than input'],
    [JSON.stringify(conversation([10, -5])), 'not in order of time'],
  ])('a bad file is named for its fault: %#', (text, message) => {
    expect(() => readTrace(saved(text))).toThrow(message);
  });

  test.each([
    [line, 0, /\nPASS: .*\n$/],
    [JSON.stringify(conversation([9000, 9000])), 1, /\nMISS: Keep-alive at 0.1x .*\n$/],
    ['[]', 2, /^Cannot read .*line 1/],
  ])('the command ends with its verdict and exit code: %#', (text, code, output) => {
    const { status, stdout, stderr } = spawnSync(process.execPath, ['--import', 'tsx', 'bench/cost.ts', saved(text)], {
      encoding: 'utf8',
    });
    expect(stdout || stderr).toMatch(output);
    expect(status).toBe(code);
  });
});
