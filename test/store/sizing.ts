// Measures what the Redis store costs, for docs/replicas.md. It needs redis-server on the PATH.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { VirtualClock } from '../../src/clock.ts';
import { withDefaults } from '../../src/config/settings.ts';
import { Agent, carefully, Dice } from '../../src/demo/agent.ts';
import { Emulator } from '../../src/emulator/emulator.ts';
import { streamEvents } from '../../src/emulator/stream-events.ts';
import { Engine } from '../../src/engine/engine.ts';
import { Passage } from '../../src/engine/passage.ts';
import { MemoryStore } from '../../src/store/memory.ts';
import { openStore } from '../../src/store/open.ts';
import { type Changes, type Query, RETENTION_MS, type Store } from '../../src/store/store.ts';
import { launchRedis } from '../services/support/redis.ts';

const [CONVERSATIONS, TOOLS, BLOCKS_A_TURN, MEASURED_TURNS] = [50, 30, 3, 20];
const LENGTHS = [100, 300];
const settings = withDefaults({ upstream: 'http://127.0.0.1:1', redisTimeoutMs: 10_000 });
const clock = new VirtualClock();

type Call = (store: Store) => unknown;

class Recorder extends MemoryStore {
  calls: Call[] = [];

  override recall(query: Query) {
    this.calls.push((store) => store.recall(query));
    return super.recall(query);
  }

  override commit(scope: string, changes: Changes) {
    this.calls.push((store) => store.commit(scope, changes));
    super.commit(scope, changes);
  }
}

const recorder = new Recorder(2 ** 28, clock);

/** The engine's calls to its store, by turn and conversation. */
async function record(): Promise<Call[][][]> {
  const engine = new Engine({ settings, clock, store: recorder, report() {} });
  const emulator = new Emulator({ clock });
  const agents = Array.from({ length: CONVERSATIONS }, (_, at) => {
    const agent = Object.assign(new Agent(0, { tools: TOOLS }), { dice: new Dice(at + 1) });
    agent.messages[0]!.content = [{ type: 'text', text: agent.dice.prose(100) }];
    return agent;
  });
  const turns: Call[][][] = [];
  while (turns.length * BLOCKS_A_TURN < Math.max(...LENGTHS)) {
    const requests: Call[][] = [];
    for (const [at, agent] of agents.entries()) {
      const headers = { 'x-api-key': 'made-up', 'anthropic-version': '2023-06-01', 'x-session-id': `s${at}` };
      const body = Buffer.from(JSON.stringify({ ...carefully(agent.callTool(20).request()), stream: true }));
      const passage = new Passage(engine, 'sizing');
      requests.push((recorder.calls = []));
      const outgoing = await passage.prepare(body, headers);
      const exchange = emulator.handle({ headers, body: Buffer.concat(outgoing.body ?? [body]) });
      if (!exchange.ok) throw new Error(exchange.body.error.message);
      for (const event of streamEvents(exchange.body)) {
        passage.reply.event(event);
        passage.advance();
      }
      passage.settle('ok');
    }
    turns.push(requests);
  }
  return turns;
}

/** Each call gets a turn of the event loop, as it does while a reply streams. */
async function replay(turns: Call[][][], stores: Store[], from: number, to: number, atOnce: number) {
  for (let turn = from; turn < to; turn++) {
    const waiting = [...turns[turn]!.entries()];
    const work = async () => {
      for (let next = waiting.pop(); next; next = waiting.pop()) {
        for (const call of next[1]) await Promise.all([call(stores[(turn + next[0]) % stores.length]!), nextTurn()]);
      }
    };
    await Promise.all(Array.from({ length: atOnce }, work));
    await Promise.all(stores.map((store) => store.recall({ credential: '', keys: [], claims: [], tallies: [] })));
  }
}

const BYTES_BY_LIFE = `
local lasting, fleeting = 0, 0
for _, key in ipairs(redis.call('KEYS', '*')) do
  local bytes = redis.call('MEMORY', 'USAGE', key)
  if redis.call('TTL', key) > 3600 then lasting = lasting + bytes else fleeting = fleeting + bytes end
end
return { lasting, fleeting }`;

async function measure(turns: Call[][][], atOnce: number) {
  const redis = await launchRedis();
  const open = () => openStore({ ...settings, redis: redis.url }, clock, pino({ level: 'silent' }));
  const stores = [await open(), await open()];
  const counters = async () => {
    const info = String(await redis.command('INFO', 'everything'));
    const field = (name: string) => Number(new RegExp(`^${name}[:=]([\\d.]+)`, 'm').exec(info)![1]);
    const { user, system } = process.cpuUsage();
    return {
      'replica µs': user + system,
      'Redis µs': 1e6 * (field('used_cpu_user') + field('used_cpu_sys')),
      scripts: field('cmdstat_evalsha:calls'),
      commands: field('total_commands_processed'),
      'bytes in': field('total_net_input_bytes'),
      'bytes out': field('total_net_output_bytes'),
    };
  };
  const rows = [];
  try {
    let played = 0;
    for (const blocks of LENGTHS) {
      const end = Math.round(blocks / BLOCKS_A_TURN);
      await replay(turns, stores, played, end - MEASURED_TURNS, atOnce);
      const before: Record<string, number> = await counters();
      await replay(turns, stores, end - MEASURED_TURNS, (played = end), atOnce);
      const costs = Object.entries(await counters()).map(([name, value]) => [
        name,
        Number(((value - before[name]!) / MEASURED_TURNS / CONVERSATIONS).toPrecision(3)),
      ]);
      const [lasting, fleeting] = await redis.command<[number, number]>('EVAL', BYTES_BY_LIFE, '0');
      rows.push({
        blocks,
        'at once': atOnce,
        ...Object.fromEntries(costs),
        'short-lived bytes': Math.round(fleeting / CONVERSATIONS / end),
        'bytes a conversation': Math.round(lasting / CONVERSATIONS),
      });
    }
    if (stores.some(({ errors }) => errors > 0)) throw new Error('Redis failed during the run');
  } finally {
    await Promise.all(stores.map((store) => store.close()));
    await redis.close();
  }
  return rows;
}

/** Fills a replica's memory with copies of what the engine left, each in its own scope, and empties Redis. */
async function measureRestore() {
  const redis = await launchRedis();
  const store = await openStore({ ...settings, redis: redis.url }, clock, pino({ level: 'silent' }));
  const puts = recorder.slots().map(({ key, value }) => ({ key, record: value, ttlMs: RETENTION_MS }));
  const ask = () => store.recall({ credential: '', keys: [], claims: [], tallies: [] });
  try {
    for (let copy = 0; store.bytes < 100 * 2 ** 20; copy++) {
      store.commit(`scope${copy}`, { puts });
      await ask();
    }
    await redis.command('FLUSHALL');
    const start = performance.now();
    await ask();
    while (store.degraded) await sleep(10);
    const seconds = ((performance.now() - start) / 1000).toFixed(1);
    console.log(`Restored ${await redis.command<number>('DBSIZE')} keys from 100 MB of local state in ${seconds} s`);
  } finally {
    await store.close();
    await redis.close();
  }
}

const turns = await record();
// The first run warms up the compiler.
await measure(turns, CONVERSATIONS);
console.log('For each request, but for the last column:');
console.table([...(await measure(turns, 1)), ...(await measure(turns, CONVERSATIONS))]);
await measureRestore();
