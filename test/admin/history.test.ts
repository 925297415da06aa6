import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import { History } from '../../src/admin/history.ts';
import type { RequestRecord, Segment } from '../../src/telemetry/record.ts';
import { broke, lapse, ping, request, START } from './records.ts';

const PAGE = { sort: 'recent', offset: 0, limit: 25 } as const;
const MB = 1024 * 1024;

describe('conversations', () => {
  it('puts subagents and forks under their parents', () => {
    const history = new History();
    const lines: Partial<RequestRecord>[] = [
      { conversation: 'title', session: 's' },
      { conversation: 'main', session: 's' },
      { conversation: 'sub', session: 's', agent: 'explorer' },
      { conversation: 'main', session: 's' },
      { conversation: 'sub-fork', session: 's', agent: 'explorer', forkOf: 'sub' },
      { conversation: 'alone' },
      { conversation: 'fork', forkOf: 'alone' },
      { conversation: 'fork-of-fork', forkOf: 'fork' },
      { conversation: 'orphan', forkOf: 'forgotten' },
    ];
    lines.forEach((line, n) => history.add(request({ ...line, at: START + n })));
    const trees = history
      .families(PAGE)
      .families.map(({ members }) => members.map(({ id, depth }) => `${depth} ${id}`));
    expect(trees).toEqual([
      ['0 orphan'],
      ['0 alone', '1 fork', '2 fork-of-fork'],
      ['0 main', '1 title', '1 sub', '2 sub-fork'],
    ]);
  });

  it('counts real pings towards the next turn and the bill', () => {
    const history = new History();
    for (const record of [
      request(),
      ping(),
      ping(),
      request(),
      ping(),
      lapse({ pings: 1 }),
      lapse({ enabled: false }),
    ]) {
      history.add(record);
    }
    expect(history.conversation('c1')).toMatchObject({
      conversation: { pings: 3, wastedPings: 1, pingDollars: 0.375, dollars: 3.375 },
      turns: [{ pings: 0 }, { pings: 2 }],
    });
  });

  it("keeps a long one's totals, and its latest turns", () => {
    const history = new History();
    for (let turn = 1; turn <= 600; turn++) history.add(request({ turn }));
    const { conversation, turns } = history.conversation('c1')!;
    expect([conversation.dollars, turns.length, turns.at(-1)?.turn]).toEqual([900, 500, 600]);
  });

  it('holds 10,000 short ones by default', () => {
    const history = new History();
    for (let n = 0; n < 30_000; n++) {
      const id = n % 10_000;
      history.add(request({ conversation: String(id).padStart(12), session: String(id).padStart(36) }));
    }
    expect(history.overview().conversations).toBe(10_000);
  });
});

it('keeps the only break of its cause through a flood of another', () => {
  const history = new History({ maxBytes: MB });
  const rare = request({ break: broke('proxy_rewrite') });
  history.add(rare);
  for (let n = 0; n < 2000; n++) history.add(request({ break: broke('expired') }));
  expect(history.losses(PAGE).total).toBeLessThan(2000);
  expect(history.losses({ ...PAGE, cause: 'proxy_rewrite' }).losses).toMatchObject([{ id: rare.id }]);
  expect(history.loss(rare.id)).toEqual(rare);
  expect(history.overview().offenders).toMatchObject([{ cause: 'expired', count: 2000, dollars: 500 }, { count: 1 }]);
});

it('gives back names and notes in any script as they came', () => {
  const history = new History();
  const text = 'é 設定 🙂';
  const record = request({ break: broke('tools_added', { summary: text }), detail: { changes: [text] } });
  history.add(record);
  expect(history.loss(record.id)).toEqual(record);
  expect(history.conversation('c1')?.turns).toMatchObject([{ notes: { changes: [text] } }]);
});

describe('the timeline', () => {
  const timelineOf = (minutes: number[]) => {
    const history = new History();
    for (const minute of minutes) history.add(request({ at: START + minute * 60_000 }));
    const { stepMs, buckets } = history.overview().timeline;
    return { stepMs, length: buckets.length, requests: buckets.reduce((sum, { read }) => sum + read / 600, 0) };
  };

  it('widens its buckets without losing tokens, in whatever order requests end', () => {
    expect(timelineOf([])).toMatchObject({ length: 0 });
    expect(timelineOf([0, 1])).toEqual({ stepMs: 1000, length: 61, requests: 2 });
    expect(timelineOf([5, 0, 90, 1])).toEqual({ stepMs: 60_000, length: 91, requests: 4 });
  });

  it('covers a day at most', () => {
    expect(timelineOf([0, 3000, 3001, 2])).toEqual({ stepMs: 900_000, length: 96, requests: 2 });
  });
});

describe('the real heap stays within maxBytes', () => {
  setFlagsFromString('--expose-gc');
  const collect: () => void = runInNewContext('gc');
  const heap = () => (collect(), process.memoryUsage().heapUsed);
  const long = (n: number) => JSON.parse(`"${String(n).padEnd(4000, '設')}"`) as string;
  const prefix: Segment[] = Array.from({ length: 30 }, (_, n) => ({
    section: 'messages',
    path: `messages[${n}]`,
    label: 'text',
    blocks: 1,
    tokens: 100,
    cache: 'read',
  }));

  it.each<[string, (n: number) => Partial<RequestRecord>]>([
    ['one-turn conversations', (n) => ({ conversation: `c${n}` })],
    ['long conversations', (n) => ({ conversation: `c${n % 200}` })],
    ['bare breaks', (n) => ({ conversation: `c${n}`, client: `a${n}`, break: broke('expired') })],
    ['long names', (n) => ({ conversation: `c${n >> 2}`, client: long(n), model: long(n), session: long(n) })],
    ['notes', (n) => ({ conversation: `c${n % 50}`, detail: { changes: [long(n)] } })],
    [
      'breaks with diffs',
      (n) => ({
        client: `a${n}`,
        break: broke('tools_added', { summary: long(n) }),
        detail: { changes: [], prefix, diff: { before: long(n).slice(0, 300), after: '' } },
      }),
    ],
  ])('with %s', (_, fields) => {
    const maxBytes = 8 * MB;
    const before = heap();
    const history = new History({ maxBytes });
    for (let n = 0; n < 25_000; n++) {
      const dollars = { input: n / 7, output: 0.1, direct: 0.2 };
      history.add(request({ at: START + n, idleMs: n / 3, dollars, ...fields(n) }));
    }
    const used = heap() - before;
    expect(history.overview().totals.requests).toBe(25_000);
    expect(used).toBeLessThan(maxBytes);
  });
});
