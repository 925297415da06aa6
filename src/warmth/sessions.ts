import { recordAt } from '../conversation/records.ts';
import { type Hash, mix } from '../prompt/hash.ts';
import type { Store } from '../store/store.ts';

/** An end signal names no credential, and the hourly cap covers them all, so these facts have a scope of their own. */
const SCOPE = 'sessions';
const [ENDED, SUBAGENT, SPEND] = [1, 2, 3];
const HOUR_MS = 3_600_000;
const SLICE_MS = 300_000;
const MICRODOLLARS = 1e6;

export interface SessionNews {
  /** 0 for never. */
  endedAt: number;
  subagentAt: number;
  /** Dollars spent on pings in the last hour, for all conversations. */
  hourlySpend: number;
}

const spendKey = (at: number): Hash => mix(SPEND, Math.floor(at / HOUR_MS));

/** What every replica's keep-alive needs to know of the others. */
export class Sessions {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  noteEnd(session: Hash, at: number): void {
    this.#note(mix(ENDED, session), at);
  }

  noteSubagent(session: Hash, at: number): void {
    this.#note(mix(SUBAGENT, session), at);
  }

  noteSpend(dollars: number, at: number): void {
    const increments = { [Math.floor(at / SLICE_MS)]: Math.round(dollars * MICRODOLLARS) };
    this.#store.commit(SCOPE, { tallies: [{ key: spendKey(at), increments }] });
  }

  async news(session: Hash, now: number): Promise<SessionNews> {
    const keys = [mix(ENDED, session), mix(SUBAGENT, session)];
    const query = { credential: SCOPE, keys, claims: [], tallies: [spendKey(now), spendKey(now - HOUR_MS)] };
    const { records, tallies } = await this.#store.recall(query);
    const [endedAt = 0, subagentAt = 0] = keys.map((key) => recordAt(records, key, 'moment')?.at);
    const recent = tallies
      .flatMap((slices) => Object.entries(slices))
      .filter(([slice]) => (Number(slice) + 1) * SLICE_MS > now - HOUR_MS);
    return { endedAt, subagentAt, hourlySpend: recent.reduce((sum, [, spent]) => sum + spent, 0) / MICRODOLLARS };
  }

  #note(key: Hash, at: number): void {
    this.#store.commit(SCOPE, { puts: [{ key, record: { kind: 'moment', at }, ttlMs: 4 * HOUR_MS }] });
  }
}
