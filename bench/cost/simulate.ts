import { TTL_MS, type Ttl } from '../../src/api/cache.ts';
import type { Rates } from '../../src/api/pricing.ts';
import { VirtualClock } from '../../src/clock.ts';
import {
  addCounters,
  type Counters,
  chooseTtl,
  type Observation,
  observeEnd,
  observeReply,
  observeRequest,
  pingIntervalMs,
  type Rhythm,
  shouldPing,
  upkeep,
} from '../../src/warmth/policy/index.ts';
import type { Conversation, TracedRequest } from './trace.ts';

/** A baseline that settles on a number of pings in advance. Only baselines are shown the next request. */
export interface Schedule {
  everyMs: number;
  pings(request: TracedRequest, next: TracedRequest | undefined, rates: Rates): number;
}

export interface Policy {
  ttl: Ttl | 'auto';
  keepAlive?: 'learned' | Schedule;
  /** The proxy is told of a conversation's end as soon as its last reply is complete. */
  endSignal?: boolean;
  /** Under a 5m tail, 1h on the tools and system prompt, or on everything that a cold request writes. */
  mixed?: 'head' | 'cold-writes';
}

/** A trace has no common clock, so conversations start in file order, this far apart, and overlap. */
export const START_EVERY_MS = 600_000;

/** One conversation's cache entries and what they have cost, in units of one plain input token. */
class Account {
  bill = 0;
  ttl: Ttl = '5m';
  /** Leading tokens held for an hour. */
  longTokens = 0;
  usedAt = -Infinity;
  readonly #rates: Rates;

  constructor(rates: Rates) {
    this.#rates = rates;
  }

  isWarm(now: number, ttl: Ttl = this.ttl): boolean {
    return now - this.usedAt <= TTL_MS[ttl];
  }

  readable(now: number, reusable: number): number {
    if (this.isWarm(now)) return reusable;
    return this.isWarm(now, '1h') ? Math.min(reusable, this.longTokens) : 0;
  }

  charge(now: number, { input, read, longUpTo }: { input: number; read: number; longUpTo: number }): void {
    const long = Math.max(0, Math.min(input, longUpTo) - read);
    this.bill += read * this.#rates.read + long * this.#rates.write1h + (input - read - long) * this.#rates.write5m;
    this.longTokens = long > 0 ? read + long : Math.min(read, this.longTokens);
    this.usedAt = now;
  }
}

/** The bill under a cache that never expires, at 5m prices. */
export const floorOf = (conversations: readonly Conversation[], rates: Rates): number =>
  conversations
    .flatMap(({ requests }) => requests.map(({ input, reusable }, turn) => ({ input, read: turn ? reusable : 0 })))
    .reduce((sum, { input, read }) => sum + read * rates.read + (input - read) * rates.write5m, 0);

/** Each conversation's input bill. Events reach the policy in order of time, so it knows only what a proxy would. */
export async function billsOf(
  conversations: readonly Conversation[],
  policy: Policy,
  rates: Rates,
  startEveryMs: number = START_EVERY_MS,
): Promise<number[]> {
  const clock = new VirtualClock();
  const workload: Counters = {};
  const levels = [workload];
  const accounts: Account[] = [];

  function play({ requests, toolTokens, systemTokens }: Conversation): void {
    const account = new Account(rates);
    accounts.push(account);
    let rhythm: Rhythm;
    const learn = (observation: Observation): void => {
      rhythm = observation.rhythm;
      addCounters(workload, observation.increments);
    };

    function pay(request: TracedRequest, isFirst: boolean): void {
      const now = clock.now();
      const isCold = !account.isWarm(now);
      const reusableTokens = isFirst ? 0 : request.reusable;
      const read = account.readable(now, reusableTokens);
      if (isCold) {
        addCounters(workload, upkeep(workload, now));
        const keepAlive = policy.keepAlive === 'learned';
        account.ttl = policy.ttl === 'auto' ? chooseTtl({ levels, rates, keepAlive, clientTtl: '5m' }) : policy.ttl;
      }
      const allLong = account.ttl === '1h' || (isCold && policy.mixed === 'cold-writes');
      const longUpTo = allLong ? Infinity : policy.mixed ? toolTokens + systemTokens : 0;
      account.charge(now, { input: request.input, read, longUpTo });
      learn(
        observeRequest(isFirst ? undefined : rhythm, { startedAt: now, cachedTokens: request.input, reusableTokens }),
      );
    }

    function idle(request: TracedRequest, next: TracedRequest | undefined, gapMs: number, pingsSent: number): void {
      const { keepAlive } = policy;
      if (!keepAlive) return;
      const everyMs = keepAlive === 'learned' ? pingIntervalMs(account.ttl) : keepAlive.everyMs;
      // The next request cancels the timer.
      if ((pingsSent + 1) * everyMs > gapMs) return;
      clock.after(everyMs, () => {
        const now = clock.now();
        const safeTokens = account.ttl === '5m' ? account.longTokens : 0;
        const wanted =
          keepAlive === 'learned'
            ? shouldPing({ levels, rhythm, rates, now, pingsSent, safeTokens, ttl: account.ttl })
            : pingsSent < keepAlive.pings(request, next, rates);
        if (!wanted) return;
        account.charge(now, { input: request.input, read: request.input, longUpTo: 0 });
        idle(request, next, gapMs, pingsSent + 1);
      });
    }

    function send(turn: number): void {
      const [request, next] = [requests[turn], requests[turn + 1]];
      if (!request) return;
      const gapMs = next ? (next.at - request.at) * 1000 : Infinity;
      pay(request, turn === 0);
      clock.after(Math.min((request.seconds ?? 0) * 1000, gapMs), () => {
        learn(observeReply(rhythm, { stopReason: request.stop }));
        if (!next && policy.endSignal) learn(observeEnd(rhythm, clock.now()));
      });
      idle(request, next, gapMs, 0);
      if (next) clock.after(gapMs, () => send(turn + 1));
    }

    send(0);
  }

  for (const conversation of conversations) {
    play(conversation);
    await clock.advance(startEveryMs);
  }
  await clock.advance(Infinity);
  return accounts.map(({ bill }) => bill);
}

export const simulate = async (...run: Parameters<typeof billsOf>): Promise<number> =>
  (await billsOf(...run)).reduce((sum, bill) => sum + bill, 0);
