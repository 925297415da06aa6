import { LRUCache } from 'lru-cache';
import { TTL_MS } from '../api/cache.ts';
import { inputUnits } from '../api/pricing.ts';
import type { Clock } from '../clock.ts';
import type { Settings } from '../config/settings.ts';
import { sessionHash } from '../conversation/identity.ts';
import { labelOf, recordAt, type Turn } from '../conversation/records.ts';
import type { Hash } from '../prompt/hash.ts';
import { lengthOf } from '../prompt/splice.ts';
import { lasting, type Store } from '../store/store.ts';
import type { PingRecord, Sink } from '../telemetry/record.ts';
import { lastUse, type Pause, type PingPrice, pinged, pingPrice, safeTokens, tailTtl, warmUntil } from './pause.ts';
import { asPing, type PingTransport, type Resend } from './ping-request.ts';
import { type Counters, observeEnd, pingIntervalMs, shouldPing } from './policy/index.ts';
import { type SessionNews, Sessions } from './sessions.ts';

export interface KeepAliveOptions {
  settings: Settings;
  clock: Clock;
  store: Store;
  report: Sink;
  ping?: PingTransport;
}

/** Beyond this many, the longest idle conversations are let go. */
const MAX_PAUSES = 10_000;
/** A ping that might arrive after the expiry would pay for a rewrite. */
const LATEST_MARGIN_MS = 2000;

/**
 * Pings idle conversations for as long as that is expected to pay. With keep-alive off it goes through the same
 * motions and sends nothing, which gives the advice. Only the replica that served a conversation's latest turn has a
 * pause for it that is still current, so only one pings.
 */
export class KeepAlive {
  readonly sessions: Sessions;
  readonly #options: KeepAliveOptions;
  readonly #pauses: LRUCache<Hash, Pause>;

  constructor(options: KeepAliveOptions) {
    this.#options = options;
    this.sessions = new Sessions(options.store);
    this.#pauses = new LRUCache({
      max: MAX_PAUSES,
      maxSize: options.settings.keepAliveMb * 2 ** 20,
      sizeCalculation: ({ resend }) => (resend ? lengthOf(resend.body) : 1),
      dispose: (pause, _key, reason) => {
        pause.stopTimer?.();
        pause.resend = undefined;
        if (reason === 'evict') this.reportLapse(pause.turn, pause.client);
      },
    });
  }

  watch(pause: Pause): void {
    this.#pauses.set(pause.turn.conversation, pause);
    if (this.#isCurrent(pause)) this.#schedule(pause);
    else pause.resend = undefined;
  }

  /** The conversation has a newer request, or will never have one. */
  forget(conversation: Hash): void {
    this.#pauses.delete(conversation);
  }

  endSession(sessionId: string): void {
    const session = sessionHash(sessionId);
    this.sessions.noteEnd(session, this.#options.clock.now());
    for (const pause of [...this.#pauses.values()].filter((each) => each.session === session)) this.#end(pause);
  }

  close(): void {
    for (const { turn, client } of this.#pauses.values()) this.reportLapse(turn, client);
    this.#pauses.clear();
  }

  #isCurrent(pause: Pause): boolean {
    return this.#pauses.peek(pause.turn.conversation) === pause;
  }

  #at(pause: Pause, when: number, task: (tallies: Counters[], news: SessionNews) => void | Promise<void>): void {
    const { clock, store } = this.#options;
    pause.stopTimer = clock.after(when - clock.now(), async () => {
      const { credential, tallies, session, turn } = pause;
      const query = { credential, keys: [turn.conversation], claims: [], tallies };
      const [{ records, tallies: levels }, news] = await Promise.all([
        store.recall(query),
        this.sessions.news(session, clock.now()),
      ]);
      if (!this.#isCurrent(pause)) return;
      const latest = recordAt(records, recordAt(records, turn.conversation, 'line')?.latest, 'turn');
      if (latest?.id !== turn.id) this.forget(turn.conversation);
      else if (news.endedAt >= turn.startedAt) this.#end(pause);
      else await task(levels, news);
    });
  }

  #schedule(pause: Pause): void {
    this.#at(pause, lastUse(pause.turn) + pingIntervalMs(tailTtl(pause.turn)), async (levels, news) => {
      const price = pingPrice(pause);
      const goesOn = this.#isWorthIt(pause, price, levels, news) && (await this.#ping(pause, price));
      if (!this.#isCurrent(pause)) return;
      if (goesOn) return this.#schedule(pause);
      pause.resend = undefined;
      if (pause.turn.pings) this.#at(pause, warmUntil(pause.turn), () => this.#lapse(pause));
      else this.forget(pause.turn.conversation);
    });
  }

  #isWorthIt(
    { turn }: Pause,
    { rates, units, cappedPerToken }: PingPrice,
    levels: Counters[],
    news: SessionNews,
  ): boolean {
    const { settings, clock, store } = this.#options;
    // Cut off from the others, a replica cannot tell whether one of them has served a later turn.
    if (store.degraded) return false;
    const now = clock.now();
    const { rhythm } = turn;
    const cost = units * cappedPerToken;
    const isCapped =
      turn.pingSpend + cost > settings.keepAliveCap || news.hourlySpend + cost > settings.keepAliveHourlyCap;
    if (!rhythm || isCapped || now > warmUntil(turn) - LATEST_MARGIN_MS) return false;
    return shouldPing({
      levels,
      rhythm,
      rates,
      now,
      ttl: tailTtl(turn),
      pingsSent: turn.pings?.count ?? 0,
      uncachedTokens: turn.promptTokens - turn.cachedTokens,
      safeTokens: safeTokens(turn),
      subagentActive: rhythm.situation !== 'person' && news.subagentAt > Math.max(turn.startedAt, now - TTL_MS['5m']),
    });
  }

  /** Returns whether the cache was found, and is now good for another TTL. */
  async #ping(pause: Pause, price: PingPrice): Promise<boolean> {
    const { clock, store, settings } = this.#options;
    const { perToken, cappedPerToken, units: expected } = price;
    const at = clock.now();
    // Counted beforehand, so that pings which fall due together cannot all pass the hourly cap.
    this.sessions.noteSpend(expected * cappedPerToken, at);
    const sent = pause.resend && (await this.#send(pause, pause.resend, price, at));
    const units = sent ? (sent.tokens ? inputUnits(sent.tokens, price.rates) : 0) : expected;
    if (units !== expected) this.sessions.noteSpend((units - expected) * cappedPerToken, at);
    if (sent?.result === 'error' || !this.#isCurrent(pause)) return false;
    pause.turn = pinged(pause.turn, at, perToken && units * perToken, units * cappedPerToken, settings.keepAlive);
    store.commit(pause.scope, { puts: [lasting(pause.turn.key, pause.turn)] });
    return sent?.result !== 'miss';
  }

  async #send(
    { turn, client }: Pause,
    resend: Resend,
    { rates, perToken }: PingPrice,
    at: number,
  ): Promise<PingRecord> {
    const { ping, report, settings } = this.#options;
    const { status, reply } = (await ping?.(asPing(resend)).catch(() => undefined)) ?? {};
    const tokens = status === 200 && reply?.started ? reply.total : undefined;
    const isHit = tokens && turn.cachedTokens - tokens.read < settings.breakThreshold;
    const record: PingRecord = {
      type: 'ping',
      at,
      client,
      model: turn.head.model,
      conversation: labelOf(turn.conversation),
      result: tokens ? (isHit ? 'hit' : 'miss') : 'error',
      status,
      tokens,
      dollars: tokens && perToken && inputUnits(tokens, rates) * perToken,
    };
    report(record);
    return record;
  }

  #end(pause: Pause): void {
    const { store, clock } = this.#options;
    const { scope, tallies, turn } = pause;
    this.#lapse(pause);
    if (!turn.rhythm) return;
    const { rhythm, increments } = observeEnd(turn.rhythm, clock.now());
    pause.turn = { ...turn, rhythm, pings: undefined };
    store.commit(scope, {
      puts: [lasting(turn.key, pause.turn)],
      tallies: tallies.map((key) => ({ key, increments })),
    });
  }

  #lapse(pause: Pause): void {
    this.forget(pause.turn.conversation);
    this.reportLapse(pause.turn, pause.client);
  }

  /** Counts a turn's pings as wasted. */
  reportLapse({ pings, head, conversation }: Turn, client: string): void {
    const { report, clock, settings } = this.#options;
    if (!pings) return;
    const { count, dollars } = pings;
    report({
      type: 'lapse',
      at: clock.now(),
      client,
      model: head.model,
      conversation: labelOf(conversation),
      enabled: settings.keepAlive,
      pings: count,
      dollars,
    });
  }
}
