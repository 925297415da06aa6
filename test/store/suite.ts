import { expect, test, vi } from 'vitest';
import { VirtualClock } from '../../src/clock.ts';
import type { Lease, Line, Pointer, StoredRecord, Trace } from '../../src/conversation/records.ts';
import { type Put, type Query, RETENTION_MS, type Store } from '../../src/store/store.ts';

export const SCOPE = 'scope';
const BIG = 2 ** 52 - 1;

export const pointer = (conversation: number): Pointer => ({ kind: 'pointer', conversation });
export const lease = (owner: number, weak = false): Lease => ({ kind: 'lease', owner, whole: 1, weak });
export const put = (key: number, record: StoredRecord, ttlMs = RETENTION_MS): Put => ({ key, record, ttlMs });
export const ask = (store: Store, query: Partial<Query>) =>
  store.recall({ credential: SCOPE, keys: [], claims: [], tallies: [], ...query });
export const read = async (store: Store, key: number) =>
  (await ask(store, { keys: [key], fleetingKeys: [key] })).records.get(key);

const line = (latest: number): Line => ({
  kind: 'line',
  latest,
  previous: undefined,
  forkOf: BIG,
  repaired: undefined,
  outline: Float64Array.of(1, BIG, 0.5),
});

/** Two views of one store: the same object for memory, and two replicas for Redis. */
export type OpenPair = (clock: VirtualClock) => Promise<[writer: Store, reader: Store]>;

/** What every store must do. */
export function storeSuite(openPair: OpenPair) {
  async function open() {
    const clock = new VirtualClock();
    const [writer, reader] = await openPair(clock);
    const commit: (...args: Parameters<Store['commit']>) => Promise<void> = async (scope, changes) => {
      writer.commit(scope, changes);
      await ask(writer, {});
    };
    return { clock, writer, reader, commit };
  }

  test('returns records as they were given, whatever their kind and fields', async () => {
    const { reader, commit } = await open();
    const novel = { kind: 'novel', bytes: Buffer.from([0, 255]), deep: [{ no: undefined, n: -BIG, name: '設定' }] };
    const records = [line(9), { kind: 'text', bytes: Buffer.from('words') }, novel] as StoredRecord[];
    await commit(SCOPE, { puts: records.map((record, at) => put(BIG - at, record)) });
    for (const [at, record] of records.entries()) expect(await read(reader, BIG - at)).toStrictEqual(record);
  });

  test('shows a commit to the very next recall, and not to the one before', async () => {
    const { writer } = await open();
    const before = read(writer, 1);
    writer.commit(SCOPE, { puts: [put(1, pointer(2))] });
    expect(await Promise.all([before, read(writer, 1)])).toEqual([undefined, pointer(2)]);
  });

  test('follows links all the way, past loops and dead ends', async () => {
    const { reader, commit } = await open();
    const puts = [put(1, pointer(BIG)), put(BIG, line(3)), put(3, pointer(1)), put(4, pointer(5)), put(6, pointer(1))];
    await commit(SCOPE, { puts });
    const { records } = await ask(reader, { keys: [1, 1, 4, 7] });
    expect(new Set(records.keys())).toEqual(new Set([1, BIG, 3, 4]));
  });

  test('keeps scopes apart until a credential is tied to one', async () => {
    const { reader, commit } = await open();
    await commit('workspace', { puts: [put(1, pointer(2))], tallies: [{ key: 1, increments: { a: 1 } }] });
    const query = { keys: [1], tallies: [1] };
    expect(await ask(reader, query)).toEqual({ scope: SCOPE, records: new Map(), tallies: [{}] });
    await commit('workspace', { credential: SCOPE });
    const records = new Map([[1, pointer(2)]]);
    expect(await ask(reader, query)).toEqual({ scope: 'workspace', records, tallies: [{ a: 1 }] });
  });

  test('gives a claim to exactly one of many', async () => {
    const { writer, reader } = await open();
    const answers = await Promise.all(
      Array.from({ length: 40 }, (_, owner) => ask(owner % 2 ? writer : reader, { claims: [put(1, lease(owner))] })),
    );
    const seen = answers.map(({ records }) => records.get(1));
    expect(seen.filter(Boolean)).toEqual(Array(39).fill(lease(seen.indexOf(undefined))));
  });

  test('lets a claim replace a weak lease and nothing else', async () => {
    const { writer, reader, commit } = await open();
    await commit(SCOPE, { puts: [put(1, lease(7, true)), put(2, pointer(9))] });
    const { records } = await ask(reader, { claims: [put(1, lease(8)), put(2, lease(8))] });
    expect([records.get(1), records.get(2)]).toEqual([lease(7, true), pointer(9)]);
    expect([await read(writer, 1), await read(writer, 2)]).toEqual([lease(8), pointer(9)]);
  });

  test('takes a claim in the scope that the credential is tied to', async () => {
    const { writer, reader, commit } = await open();
    const text: StoredRecord = { kind: 'text', bytes: Buffer.from('words') };
    await commit('workspace', { credential: SCOPE });
    await ask(reader, { claims: [put(1, text)] });
    await ask(reader, {});
    expect((await ask(writer, { credential: 'workspace', keys: [1] })).records.get(1)).toEqual(text);
  });

  test('drops before it puts', async () => {
    const { reader, commit } = await open();
    await commit(SCOPE, { puts: [put(1, pointer(8)), put(2, pointer(8))] });
    expect(await read(reader, 1)).toEqual(pointer(8));
    await commit(SCOPE, { drops: [1, 2], puts: [put(2, pointer(9))] });
    expect([await read(reader, 1), await read(reader, 2)]).toEqual([undefined, pointer(9)]);
  });

  test('forgets a record at its time unless it is touched, and frees its key', async () => {
    const { clock, reader, commit } = await open();
    await commit(SCOPE, { puts: [put(1, lease(7), 30_000), put(2, pointer(9), 30_000)] });
    await clock.advance(29_999);
    await commit(SCOPE, { touches: [2, 3] });
    expect(await read(reader, 1)).toEqual(lease(7));
    await clock.advance(1);
    expect((await ask(reader, { keys: [3], claims: [put(1, lease(8))] })).records.size).toBe(0);
    expect([await read(reader, 1), await read(reader, 2)]).toEqual([lease(8), pointer(9)]);
    await clock.advance(RETENTION_MS);
    expect(await read(reader, 2)).toBeUndefined();
  });

  test('adds tallies from every side, and deletes counters that reach zero', async () => {
    const { reader, commit } = await open();
    const add = (key: number, increments: Record<string, number>) => ({ tallies: [{ key, increments }] });
    await commit(SCOPE, add(1, { a: 2, 'b:1': 1, large: 2 ** 40, '7': -1 }));
    await commit(SCOPE, add(2, { a: 1 }));
    reader.commit(SCOPE, add(1, { a: 3, 'b:1': -1, large: 1 }));
    reader.commit(SCOPE, add(2, { a: -1 }));
    const { tallies } = await ask(reader, { tallies: [1, 2, 3] });
    expect(tallies).toStrictEqual([{ a: 5, large: 2 ** 40 + 1, '7': -1 }, {}, {}]);
  });

  test('finds a trace from any scope', async () => {
    const { reader, commit } = await open();
    const record: Trace = { kind: 'trace', scope: 'other', history: 1, blockCount: 2, cachedTokens: 3, startedAt: 4 };
    await commit('other', { trace: { key: 5, record, ttlMs: 60_000 } });
    expect(await ask(reader, { keys: [5], trace: 5 })).toMatchObject({ records: new Map(), trace: record });
    expect((await ask(reader, { trace: 6 })).trace).toBeUndefined();
  });

  test('signals each listener once, a late one too, and not one that has left', async () => {
    const { reader, commit } = await open();
    const [early, left, other, late] = [vi.fn(), vi.fn(), vi.fn(), vi.fn()];
    reader.onSignal(BIG, early);
    reader.onSignal(BIG, left)();
    reader.onSignal(2, other);
    await commit(SCOPE, { signal: { owner: BIG, signal: 'declined' } });
    await vi.waitUntil(() => early.mock.calls.length, 10_000);
    await commit(SCOPE, { signal: { owner: BIG, signal: 'written' } });
    reader.onSignal(BIG, late);
    await vi.waitUntil(() => late.mock.calls.length, 10_000);
    expect([early, left, other, late].map(({ mock }) => mock.calls)).toEqual([[['declined']], [], [], [['written']]]);
  });
}
