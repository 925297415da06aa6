import { pino } from 'pino';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { type Clock, systemClock } from '../../src/clock.ts';
import { type Settings, withDefaults } from '../../src/config/settings.ts';
import type { StoredRecord } from '../../src/conversation/records.ts';
import { openStore } from '../../src/store/open.ts';
import { MAX_RECORD_BYTES } from '../../src/store/redis/codec.ts';
import { AT, PREFIX } from '../../src/store/redis/format.ts';
import { RETENTION_MS, type Store } from '../../src/store/store.ts';
import { ask, lease, pointer, put, read, SCOPE, storeSuite } from '../store/suite.ts';
import { relayTo, startRedis } from './support/redis.ts';

const SECRET = 'made-up-secret-of-thirty-two-letters';
const TEXT: StoredRecord = { kind: 'text', bytes: Buffer.from('canary words') };
const nameOf = (key: number, scope = SCOPE) => `${PREFIX}r:${scope}:${key}`;
const bulky = (bytes: number) => ({ kind: 'line', latest: 0, outline: new Float64Array(bytes / 8) }) as StoredRecord;

/** The deadline is long unless a test is about it, so that a busy machine does not trip it. */
async function replica(redis: string, given: Partial<Settings> = {}, clock: Clock = systemClock) {
  const warnings: string[] = [];
  const logger = pino({ level: 'warn' }, { write: (line) => void warnings.push(JSON.parse(line).msg) });
  const settings = withDefaults({ redis, redisKey: SECRET, redisTimeoutMs: 10_000, ...given });
  const store = await openStore(settings, clock, logger);
  onTestFinished(() => store.close());
  return Object.assign(store, { warnings });
}

async function write(store: Store, ...puts: ReturnType<typeof put>[]) {
  store.commit(SCOPE, { puts });
  await ask(store, {});
}

const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 15_000, interval: 5 });
const recovered = (...stores: Store[]) => until(() => stores.every((store) => store.errors > 0 && !store.degraded));
/** Writes in one millisecond rank equal. */
const nextMillisecond = (start = Date.now()) => until(() => Date.now() > start);

describe('as a store', () => {
  storeSuite(async (clock) => {
    const { url } = await startRedis();
    const pair = await Promise.all([replica(url, {}, clock), replica(url, {}, clock)]);
    // Local state must not be what passes the test.
    onTestFinished(() => expect(pair.map(({ errors }) => errors)).toEqual([0, 0]));
    return pair;
  });
});

describe('what Redis holds', () => {
  test('every key has the version and expires', async () => {
    const redis = await startRedis();
    const store = await replica(redis.url);
    const tallies = [{ key: 1, increments: { a: 1 } }];
    store.commit(SCOPE, { credential: 'c', puts: [put(1, pointer(2), 5000)], touches: [1, 2], tallies });
    await ask(store, { claims: [put(3, lease(1), 30_000)] });
    const keys = await redis.keys();
    expect(keys.map((key) => key.slice(0, PREFIX.length + 1)).sort()).toEqual(
      ['c', 'm', 'r', 'r', 't'].map((c) => PREFIX + c),
    );
    for (const key of keys) {
      const ttl = key === nameOf(3) ? 30_000 : RETENTION_MS;
      expect((await redis.command<number>('PTTL', key)) / ttl).toBeCloseTo(1, 0);
    }
  });

  test('a user who is confined to the prefix can do everything', async () => {
    const rights = ['~cachelatch:*', '&cachelatch:*', '+@all', '-@dangerous'];
    const { port } = await startRedis('--user', 'proxy', 'on', '>made/up', ...rights);
    const store = await replica(`redis://proxy:made%2Fup@127.0.0.1:${port}/2`);
    const tallies = [{ key: 1, increments: { a: 1 } }];
    const signal = { owner: 1, signal: 'written' } as const;
    store.commit(SCOPE, { credential: 'c', puts: [put(1, pointer(2))], touches: [1], tallies, signal });
    store.commit(SCOPE, { drops: [1] });
    await ask(store, { claims: [put(3, lease(1))], tallies: [1], trace: 1 });
    expect([store.errors, store.degraded]).toEqual([0, false]);
  });

  test('values that are damaged, foreign or of another version are ignored, and can be replaced', async () => {
    const redis = await startRedis();
    await write(await replica(redis.url), put(0, pointer(9)));
    const good = await redis.command('GET', nameOf(0));
    const bad = ['', 'x', good.subarray(0, 10), good.subarray(0, -3), Buffer.concat([Buffer.of(99), good.subarray(1)])];
    for (const [at, value] of bad.entries()) {
      await redis.command('SET', nameOf(at + 1), value);
      await redis.command('SET', `${PREFIX}t:${SCOPE}:${at + 1}`, value);
    }
    for (const name of [nameOf(6), `${PREFIX}t:${SCOPE}:6`]) await redis.command('LPUSH', name, 'x');

    const store = await replica(redis.url);
    const keys = [1, 2, 3, 4, 5, 6];
    const before = await ask(store, { keys, tallies: keys });
    expect([before.records.size, before.tallies]).toEqual([0, keys.map(() => ({}))]);
    const tallies = keys.map((key) => ({ key, increments: { a: 1 } }));
    store.commit(SCOPE, { touches: keys, puts: keys.map((key) => put(key, pointer(9))), tallies });
    const after = await ask(store, { keys, tallies: keys });
    expect([after.records.size, after.tallies, store.errors]).toEqual([6, keys.map(() => ({ a: 1 })), 0]);
  });

  test('text is encrypted, and is absent under another key with one warning', async () => {
    const redis = await startRedis();
    await write(await replica(redis.url), put(1, TEXT), put(2, TEXT));
    expect((await redis.command('GET', nameOf(1))).includes('canary')).toBe(false);
    for (const redisKey of [`other-${SECRET}`, undefined]) {
      const stranger = await replica(redis.url, { redisKey });
      expect((await ask(stranger, { keys: [1, 2] })).records.size).toBe(0);
      expect(stranger.warnings).toEqual([expect.stringContaining('--redis-key')]);
    }
  });

  test('text is absent if it was moved to another key or scope, or is not encrypted', async () => {
    const redis = await startRedis();
    await write(await replica(redis.url), put(1, TEXT), put(3, { ...TEXT, kind: 'texx' } as never));
    await redis.command('COPY', nameOf(1), nameOf(2));
    await redis.command('COPY', nameOf(1), nameOf(1, 'other'));
    const plain = await redis.command('GET', nameOf(3));
    plain.write('text', plain.indexOf('texx', AT.links));
    await redis.command('SET', nameOf(3), plain);
    const store = await replica(redis.url);
    expect([...(await ask(store, { keys: [1, 2, 3] })).records]).toEqual([[1, TEXT]]);
    expect((await ask(store, { credential: 'other', keys: [1] })).records.size).toBe(0);
  });

  test('text without a key, an outsize record and an outsize query never reach it', async () => {
    const redis = await startRedis();
    const store = await replica(redis.url, { redisKey: undefined });
    await write(store, put(1, TEXT), put(2, bulky(MAX_RECORD_BYTES)));
    await ask(store, { claims: [put(3, TEXT)] });
    await ask(store, { claims: Array.from({ length: 10_000 }, (_, key) => put(key, lease(1))) });
    expect([await redis.keys(`${PREFIX}r:*`), store.errors]).toEqual([[], 0]);
  });
});

describe('when Redis fails', () => {
  test.each([
    ['is wrong', ['--requirepass', 'another'], /WRONGPASS/],
    ['is quoted back', ['--rename-command', 'HELLO', ''], /unknown command/],
  ])('a password that %s stays out of the log', async (_, args, reason) => {
    const { port } = await startRedis(...args);
    const store = await replica(`redis://:canary%2Fword@127.0.0.1:${port}`);
    await until(() => store.errors > 2);
    expect(store.warnings).toEqual([expect.stringMatching(reason)]);
    expect(store.warnings[0]).not.toContain('canary');
  });

  test.each([
    ['is full', ['--maxmemory', '1'], /OOM/],
    ['forbids scripts', ['--user', 'default', 'on', 'nopass', '~*', '&*', '+@all', '-@scripting'], /NOPERM/],
  ])('one that %s is named in the log, and local state serves', async (_, args, reason) => {
    const store = await replica((await startRedis(...args)).url);
    await write(store, put(1, pointer(2)));
    await until(() => store.errors > 2);
    expect([await read(store, 1), store.degraded]).toEqual([pointer(2), true]);
    expect(store.warnings).toEqual([expect.stringMatching(reason)]);
  });

  test.each(['dead', 'frozen'])('a replica starts while it is %s, and shares its state later', async (state) => {
    const redis = await startRedis();
    await (state === 'dead' ? redis.kill() : redis.freeze());
    const store = await replica(redis.url);
    await write(store, put(1, pointer(2)));
    expect([await read(store, 1), store.degraded]).toEqual([pointer(2), true]);
    await (state === 'dead' ? redis.start() : redis.thaw());
    await until(() => !store.degraded);
    expect(await read(await replica(redis.url), 1)).toEqual(pointer(2));
  });

  test('one recall waits for a frozen Redis, and the rest are answered from what was read before', async () => {
    const redis = await startRedis();
    const [writer, store] = [await replica(redis.url), await replica(redis.url, { redisTimeoutMs: 200 })];
    writer.commit('workspace', { credential: SCOPE, puts: [put(1, pointer(2)), put(3, pointer(2))] });
    await ask(writer, {});
    await ask(store, { keys: [1, 3] });
    writer.commit('workspace', { drops: [3] });
    await Promise.all([ask(writer, {}), nextMillisecond()]);
    await ask(store, { keys: [3] });

    redis.freeze();
    expect(await read(store, 1)).toEqual(pointer(2));
    expect([store.degraded, store.errors]).toEqual([true, 1]);
    const atOnce = ask(store, { keys: [1, 3], claims: [put(4, lease(5))] }).then(({ records }) => [...records.keys()]);
    expect(await Promise.race([atOnce, new Promise(setImmediate)])).toEqual([1]);
    redis.thaw();
    await recovered(store);
    await ask(store, {});
    expect(await read(writer, 4)).toEqual(lease(5));
  });

  test('a stall of our own is not held against it', async () => {
    const store = await replica((await startRedis()).url, { redisTimeoutMs: 200 });
    for (let turns = 0; turns < 3; turns++) {
      const asking = ask(store, {});
      for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
      await asking;
    }
    expect(store.errors).toBe(0);
  });

  test('writes do not pile up behind a frozen Redis, and none is lost', async () => {
    const redis = await startRedis();
    const store = await replica(redis.url);
    redis.freeze();
    for (let key = 1; key <= 40; key++) store.commit(SCOPE, { puts: [put(key, bulky(2 ** 20))] });
    await until(() => store.warnings.length);
    expect(store.warnings[0]).toContain('too many writes are unanswered');
    redis.thaw();
    await recovered(store);
    expect(await redis.keys(`${PREFIX}r:*`)).toHaveLength(40);
  });

  test('a connection that stays silent is replaced', async () => {
    const redis = await startRedis();
    const store = await replica(redis.url, { redisTimeoutMs: 100 });
    redis.freeze();
    await write(store, put(1, pointer(2)));
    await until(() => store.warnings.some((warning) => warning.includes('no answer')));
    redis.thaw();
    await recovered(store);
    expect(await read(await replica(redis.url), 1)).toEqual(pointer(2));
  });

  test('after a partition the later write to each key stands, drops included', async () => {
    const redis = await startRedis();
    const relay = await relayTo(redis.port);
    const [cutOff, other] = [await replica(relay.url), await replica(redis.url)];
    await write(cutOff, ...[1, 2, 3, 4, 5].map((key) => put(key, pointer(10))));
    await nextMillisecond();
    await ask(cutOff, {});
    relay.cut();
    other.commit(SCOPE, { drops: [5] });
    await write(other, put(1, pointer(11)));
    await nextMillisecond();
    cutOff.commit(SCOPE, { drops: [3, 4], puts: [put(1, pointer(12)), put(2, pointer(12))] });
    await nextMillisecond();
    await write(other, put(2, pointer(13)), put(4, pointer(13)));
    relay.mend();
    await recovered(cutOff);
    const { records } = await ask(other, { keys: [1, 2, 3, 4, 5] });
    expect(Object.fromEntries(records)).toEqual({ 1: pointer(12), 2: pointer(13), 4: pointer(13) });
  });

  test('a replica whose clock is behind can replace what it has read', async () => {
    const { url } = await startRedis();
    const [ahead, behind] = [await replica(url), await replica(url)];
    const skew = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
    ahead.commit(SCOPE, { puts: [put(1, pointer(2))] });
    skew.mockRestore();
    await ask(ahead, {});
    await read(behind, 1);
    await write(behind, put(1, pointer(3)));
    expect(await read(ahead, 1)).toEqual(pointer(3));
  });

  test.each(['restarts empty', 'restarts from an old snapshot', 'is flushed', 'forgets the script'])(
    'replicas put back what they have when it %s',
    async (fault) => {
      const redis = await startRedis();
      const [gone, store] = [await replica(redis.url), await replica(redis.url)];
      await write(store, put(1, pointer(10)));
      if (fault.includes('snapshot')) await redis.command('SAVE');
      await write(gone, put(2, TEXT));
      await gone.close();
      await read(store, 2);
      store.commit(SCOPE, { credential: 'c', tallies: [{ key: 1, increments: { a: 1 } }] });
      await write(store, put(1, pointer(2)));

      if (fault.includes('restarts')) await redis.kill().then(redis.start);
      else await (fault === 'is flushed' ? redis.command('FLUSHALL') : redis.command('SCRIPT', 'FLUSH'));
      const query = { credential: 'c', keys: [1], tallies: [1] };
      const whole = { scope: SCOPE, records: new Map().set(1, pointer(2)).set(2, TEXT), tallies: [{ a: 1 }] };
      expect(await ask(store, query)).toEqual(whole);
      await recovered(store);
      expect(await ask(await replica(redis.url), query)).toEqual(whole);
    },
  );
});
