import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  addCounters,
  type Counters,
  chooseTtl,
  keepAliveOutcome,
  type Observation,
  observeEnd,
  observeReply,
  observeRequest,
  type PingQuestion,
  planPings,
  type Reply,
  type Rhythm,
  shouldPing,
  upkeep,
} from '../../src/warmth/policy/index.ts';

const MINUTE = 60_000;
const rates = { read: 0.05, write5m: 1.25, write1h: 2 };
const ANSWER: Reply = { stopReason: 'end_turn' };
const calling = (tool: string): Reply => ({ stopReason: 'tool_use', pendingTools: [tool] });

/** One level of counters and the conversations that feed it. */
class Workload {
  readonly counters: Counters = {};
  now = Date.UTC(2027, 0, 1);

  learn({ rhythm, increments }: Observation): Rhythm {
    addCounters(this.counters, increments);
    return JSON.parse(JSON.stringify(rhythm));
  }

  /** A conversation of 90,000 tokens with these gaps, in minutes, between its turns. */
  talk(gaps: number[], reply = ANSWER, reusableTokens = 90_000): Rhythm {
    let rhythm: Rhythm | undefined;
    for (const gap of [0, ...gaps]) {
      this.now += gap * MINUTE;
      const arrival = { startedAt: this.now, cachedTokens: 90_000, reusableTokens: rhythm ? reusableTokens : 0 };
      rhythm = this.learn(observeReply(this.learn(observeRequest(rhythm, arrival)), reply));
    }
    return rhythm as Rhythm;
  }

  history(count: number, gaps: number[], reply = ANSWER, reusableTokens?: number): this {
    for (let index = 0; index < count; index++) {
      this.talk(gaps, reply, reusableTokens);
      this.now += 10 * MINUTE;
      addCounters(this.counters, upkeep(this.counters, this.now));
    }
    return this;
  }

  /** Pings sent if the conversation never returns, asking before each one as a scheduler does. */
  pings(rhythm: Rhythm, overrides: Partial<PingQuestion> = {}): number {
    const question = { levels: [this.counters], rhythm, rates, ttl: '5m' as const, ...overrides };
    let pingsSent = 0;
    while (shouldPing({ ...question, pingsSent, now: rhythm.startedAt + (pingsSent + 1) * 285_000 })) pingsSent++;
    return pingsSent;
  }

  pingsAfter(gaps: number[], reply = ANSWER, overrides: Partial<PingQuestion> = {}): number {
    return this.pings(this.talk(gaps, reply), overrides);
  }
}

describe('keep-alive on a fresh prior', () => {
  test.each([0.1, 0.05, 0.025])('bridges seven minutes and gives up for less than a rewrite, reads at %f', (read) => {
    for (const gaps of [[0], [0, 7, 0, 0], [0, 7, 0, 0, 7, 0, 0]]) {
      const pings = new Workload().pingsAfter(gaps, ANSWER, { rates: { ...rates, read } });
      expect(pings).toBeGreaterThanOrEqual(1);
      expect(pings * read).toBeLessThan(1.25 - read);
    }
  });

  test('waits longer for a job than for a person', () => {
    expect(new Workload().pingsAfter([0], calling('Bash'))).toBeGreaterThan(new Workload().pingsAfter([0]));
  });

  test.each([ANSWER, calling('extract'), calling('Bash')])('never pings a lone first request: %j', (reply) => {
    expect(new Workload().pingsAfter([], reply)).toBe(0);
  });

  test('covers a parent whose subagent is at work, up to the price of a rewrite', () => {
    const workload = new Workload().history(50, [0, 0]);
    expect(workload.pingsAfter([0], calling('Task'), { subagentActive: true })).toBe(21);
    expect(workload.pingsAfter([], calling('Task'), { subagentActive: true })).toBe(21);
  });

  test('covers a reply that is still streaming', () => {
    const workload = new Workload().history(50, [0, 0]);
    const arrival = { startedAt: workload.now, cachedTokens: 90_000, reusableTokens: 90_000 };
    const streaming = workload.learn(observeRequest(workload.talk([0]), arrival));
    expect(workload.pings(streaming)).toBeGreaterThan(0);
    expect(workload.pings(workload.learn(observeReply(streaming, ANSWER)))).toBe(0);
  });

  test('stops at the end signal', () => {
    const workload = new Workload();
    expect(workload.pings(workload.learn(observeEnd(workload.talk([0]), workload.now)), { subagentActive: true })).toBe(
      0,
    );
  });

  test('does not ping when little would be saved, or each ping is dear', () => {
    expect(new Workload().pingsAfter([0], ANSWER, { safeTokens: 75_000 })).toBe(0);
    expect(new Workload().pingsAfter([0], ANSWER, { uncachedTokens: 40_000 })).toBe(0);
  });

  test('does not ping a conversation that breaks its prefix on every turn', () => {
    const workload = new Workload();
    expect(workload.pings(workload.talk([0, 0], ANSWER, 3000))).toBe(0);
  });
});

describe('what keep-alive learns', () => {
  test('pings through an empty stretch to reach a regular return, and no further', () => {
    expect(new Workload().history(20, [0, 28, 28, 28]).pingsAfter([0])).toBe(6);
  });

  test('gives up where pauses are too long to bridge, unless the entry lasts an hour', () => {
    const workload = new Workload().history(30, [0, 110, 110, 110]);
    const rhythm = workload.talk([0]);
    expect(workload.pings(rhythm)).toBe(0);
    expect(workload.pings(rhythm, { ttl: '1h' })).toBe(1);
  });

  test('gives up where a return reuses next to nothing', () => {
    expect(new Workload().history(50, [7, 7, 7], ANSWER, 1000).pingsAfter([0])).toBe(0);
  });

  test('keeps situations apart', () => {
    const workload = new Workload().history(30, [0, 0]).history(30, [0, 12, 12], calling('Bash'));
    expect(workload.pingsAfter([0])).toBe(0);
    expect(workload.pingsAfter([0], calling('Bash'))).toBe(2);
  });

  test("a conversation's own pauses count against a workload that has none", () => {
    const levels = [new Workload().history(100, [0, 0]).counters];
    expect(new Workload().pingsAfter([0], ANSWER, { levels })).toBe(0);
    expect(new Workload().pingsAfter([7, 7, 7], ANSWER, { levels })).toBe(1);
  });

  test('a pause that has only just begun is no evidence of an ending', () => {
    const workload = new Workload();
    const rhythm = workload.talk([0]);
    const question = { levels: [workload.counters], rhythm, rates, ttl: '5m' as const, pingsSent: 0 };
    workload.now += 5 * MINUTE;
    const before = planPings({ ...question, now: workload.now });
    for (let index = 0; index < 200; index++) workload.talk([0]);
    expect(before).toBeGreaterThan(0);
    expect(planPings({ ...question, now: workload.now + MINUTE })).toBe(before);
    expect(planPings({ ...question, now: workload.now + 30 * MINUTE })).toBe(0);
  });

  test('waits longer where endings are signalled', () => {
    const [silent, signalled] = [new Workload(), new Workload()];
    silent.history(20, [0]);
    for (let index = 0; index < 20; index++) signalled.learn(observeEnd(signalled.talk([0]), signalled.now));
    expect(silent.pingsAfter([0])).toBe(0);
    expect(signalled.pingsAfter([0])).toBeGreaterThan(new Workload().pingsAfter([0]));
  });

  test('a new workload borrows from its scope, and overrules it once it has evidence', () => {
    const scope = new Workload().history(200, [0, 28, 28]).counters;
    const [fresh, batch] = [new Workload(), new Workload().history(40, [0, 0])];
    expect(fresh.pingsAfter([0], ANSWER, { levels: [fresh.counters, scope] })).toBe(6);
    expect(batch.pingsAfter([0], ANSWER, { levels: [batch.counters, scope] })).toBe(0);
  });

  test('evidence that is in every level counts once', () => {
    const workload = new Workload().history(2, [0]);
    const rhythm = workload.talk([0]);
    expect(workload.pings(rhythm)).toBeGreaterThan(0);
    expect(workload.pings(rhythm, { levels: Array(4).fill(workload.counters) })).toBe(workload.pings(rhythm));
  });

  test('a first request is pinged only where its own workload continues them', () => {
    const chats = new Workload().history(30, [7, 7]);
    expect(chats.pingsAfter([])).toBeGreaterThan(0);
    const titles = new Workload();
    expect(titles.pingsAfter([], ANSWER, { levels: [titles.counters, chats.counters] })).toBe(0);
  });
});

describe('counters', () => {
  test('stay small and follow a change of habit', () => {
    const workload = new Workload().history(3000, [0, 28, 28]);
    expect(Object.keys(workload.counters).length).toBeLessThan(40);
    expect(Object.values(workload.counters).every(Number.isSafeInteger)).toBe(true);
    expect(workload.history(8000, [0, 0]).pingsAfter([0])).toBe(0);
  });

  test('upkeep applied by two replicas at once is put right by the next', () => {
    const workload = new Workload();
    workload.talk([0]);
    const later = workload.now + 120 * MINUTE;
    const increments = upkeep(workload.counters, later);
    const once = addCounters({ ...workload.counters }, increments);
    const twice = addCounters({ ...once }, increments);
    expect(twice).not.toEqual(once);
    expect(addCounters(twice, upkeep(twice, later))).toEqual(once);
  });

  test('no history, even with lost or repeated increments, makes pings cost more than a rewrite', () => {
    const gaps = fc.array(fc.integer({ min: 0, max: 300 }), { maxLength: 6 });
    fc.assert(
      fc.property(fc.array(gaps, { maxLength: 10 }), gaps, fc.constantFrom(1, -1, 3), (past, own, factor) => {
        const workload = new Workload();
        for (const each of past) workload.talk(each);
        const skewed = Object.entries(workload.counters).map(([key, count], index) => [
          key,
          index % 2 ? count : count * factor,
        ]);
        expect(workload.pingsAfter(own, ANSWER, { levels: [Object.fromEntries(skewed)] }) * 0.05).toBeLessThan(1.2);
      }),
      { seed: 1 },
    );
  });
});

describe('chooseTtl', () => {
  const people = new Workload().history(20, [0, 8, 0, 12, 0, 7]).counters;
  const robots = new Workload().history(20, [0, 0, 0]).counters;
  const question = { rates, keepAlive: false, clientTtl: '5m' as const };

  test.each(['5m', '1h'] as const)("keeps the client's %s until there is evidence", (clientTtl) => {
    expect(chooseTtl({ ...question, levels: [{}, {}], clientTtl })).toBe(clientTtl);
  });

  test('gives 1h to people who think between turns, unless pings are cheaper', () => {
    expect(chooseTtl({ ...question, levels: [people] })).toBe('1h');
    expect(chooseTtl({ ...question, levels: [people], keepAlive: true })).toBe('5m');
  });

  test('gives 1h beside keep-alive where pauses are many and long', () => {
    const levels = [new Workload().history(10, [45, 45, 45, 45]).counters];
    expect(chooseTtl({ ...question, levels, keepAlive: true })).toBe('1h');
  });

  test('gives 5m where nothing pauses, or pauses outlast an hour', () => {
    expect(chooseTtl({ ...question, levels: [robots], clientTtl: '1h' })).toBe('5m');
    expect(chooseTtl({ ...question, levels: [new Workload().history(10, [90, 90]).counters], clientTtl: '1h' })).toBe(
      '5m',
    );
  });

  test('a new workload follows its scope, but a subagent does not', () => {
    expect(chooseTtl({ ...question, levels: [{}, people] })).toBe('1h');
    expect(chooseTtl({ ...question, levels: [{}, people], isSubagent: true })).toBe('5m');
  });
});

test.each([
  ['a quick return', 2 * MINUTE, { pings: 0, spent: 0, saved: 0 }],
  ['a return between the ping and expiry', 290_000, { pings: 1, spent: 4500, saved: 0 }],
  ['a bridged pause', 7 * MINUTE, { pings: 1, spent: 4500, saved: 96_000 }],
  ['the last moment that is bridged', 1_155_000, { pings: 3, spent: 13_500, saved: 96_000 }],
  ['a return too late', 1_156_000, { pings: 3, spent: 13_500, saved: 0 }],
  ['no return', undefined, { pings: 3, spent: 13_500, saved: 0 }],
])('the outcome of three planned pings: %s', (_, gapMs, expected) => {
  const prefix = { rhythm: new Workload().talk([0]), rates, ttl: '5m' as const };
  expect(keepAliveOutcome(prefix, 3, gapMs ? { gapMs, reusableTokens: 80_000 } : undefined)).toEqual(expected);
});
