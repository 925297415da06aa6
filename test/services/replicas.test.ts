import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { VirtualClock } from '../../src/clock.ts';
import type { Settings } from '../../src/config/settings.ts';
import { Agent, type AgentRequest, carefully, textBlock } from '../../src/demo/agent.ts';
import { type ServerOptions, startEmulator } from '../../src/emulator/server.ts';
import { KEY, proxyBefore, sender, startRig } from '../support/rig.ts';
import { relayTo, startRedis } from './support/redis.ts';

const SESSION = { 'x-claude-code-session-id': 'session-1' };
const REPAIRING: Partial<Settings> = { repair: ['system', 'tools'], redisKey: 'made-up-secret-of-thirty-two-letters' };
type Send = (request: object, headers?: Record<string, string>) => Promise<unknown>;

/** Two proxies on one Redis before one emulator. `send` takes them in turn. */
async function startFleet(settings: Partial<Settings> = {}, emulated: ServerOptions = {}) {
  const clock = new VirtualClock();
  const [redis, api] = await Promise.all([startRedis(), startEmulator({ clock, log: true, ...emulated })]);
  onTestFinished(() => api.close());
  const relay = await relayTo(redis.port);
  const start = (redisUrl = redis.url) =>
    proxyBefore(api.url, { redis: redisUrl, redisTimeoutMs: 10_000, ...settings }, { clock });
  const replicas = [await start(), await start()];
  const { emulator } = api;
  let sent = 0;
  const send = (request: object, headers?: Record<string, string>) =>
    sender(replicas[sent++ % replicas.length]!.url).send(request, headers);
  const gauge = (name: string) =>
    Promise.all(
      replicas.map(async ({ metrics }) => Number(new RegExp(`^${name} (.*)`, 'm').exec(await metrics())![1])),
    );
  return {
    clock,
    redis,
    relay,
    emulator,
    replicas,
    start,
    send,
    errors: () => gauge('cachelatch_store_errors_total'),
    degraded: () => gauge('cachelatch_store_degraded'),
    bill: () => emulator.totals(emulator.workspaceOf(KEY)).inputUnits,
    arrived: () => emulator.log.map(({ arrival }) => JSON.parse(arrival.raw.toString()) as AgentRequest),
    breaks: () => replicas.flatMap((replica) => replica.breaks()),
    pings: () => replicas.map(({ records }) => records.filter(({ type }) => type === 'ping').length),
  };
}

const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 15_000, interval: 5 });
const orderOf = ({ tools }: AgentRequest) => tools.map(({ name }) => name).join();

type Style = (agent: Agent) => AgentRequest;
const careful: Style = (agent) => carefully(agent.request());
const unmarked: Style = (agent) => agent.request();
const shuffling: Style = (agent) => ({ ...careful(agent), tools: agent.dice.shuffle(agent.tools) });

async function play(send: Send, style: Style, turns: number, agent = new Agent(1), headers = {}) {
  for (let turn = 0; turn < turns; turn++) await send(style(agent.callTool()), headers);
  return agent;
}

async function billThroughOne(style: Style, turns: number, settings: Partial<Settings> = {}) {
  const rig = await startRig(settings);
  await play(rig.send, style, turns);
  return rig.billOf();
}

/** Keeps responses from starting until it is opened. */
function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, beforeStart: () => opened };
}

describe('two replicas act as one proxy', () => {
  test.each([
    ['a shuffling', shuffling],
    ['an unmarked', unmarked],
  ])('%s client pays what it pays through one', async (_, style) => {
    const fleet = await startFleet();
    await play(fleet.send, style, 10);
    expect(fleet.bill()).toBe(await billThroughOne(style, 10));
    expect(fleet.bill()).toBeLessThan(0.4 * (await billThroughOne(style, 10, { mode: 'observe' })));
    expect([fleet.breaks(), await fleet.errors()]).toEqual([[], [0, 0]]);
  });

  test('the first writer wins the tool order, before any reply', async () => {
    const { open, beforeStart } = gate();
    const fleet = await startFleet({ disable: ['hold'] }, { beforeStart });
    const agent = new Agent(1);
    const requests = Array.from({ length: 6 }, () => shuffling(agent));
    const replies = Promise.all(requests.map((request) => fleet.send(request)));
    await until(() => fleet.emulator.log.length === 6);
    open();
    await replies;
    expect(new Set(requests.map(orderOf)).size).toBe(6);
    expect(new Set(fleet.arrived().map(orderOf)).size).toBe(1);
  });

  test('a break is attributed once, by the replica that did not serve its parent', async () => {
    const fleet = await startFleet();
    const agent = await play(fleet.send, careful, 3);
    agent.tools.push(agent.newTool('deploy'));
    await play(fleet.send, careful, 3, agent);
    expect(fleet.replicas.map((replica) => replica.breaks())).toEqual([[], ['tools_added']]);
    expect((await fleet.replicas[1]!.settled(2)).break?.summary).toContain('deploy');
  });

  test('a sibling waits for a leader at the other replica, and reads what it wrote', async () => {
    const { open, beforeStart } = gate();
    const fleet = await startFleet({}, { beforeStart });
    fleet.replicas[1] = await fleet.start(fleet.relay.url);
    const agent = new Agent(1, { systemTokens: 8000 });
    const ask = (task: string) =>
      fleet.send({ ...careful(agent), messages: [{ role: 'user', content: [textBlock(task)] }] });
    const leader = ask('Review the parser.');
    await until(() => fleet.emulator.log.length === 1);
    const sibling = ask('Review the lexer.');
    await until(() => fleet.relay.sent().includes('"recall"'));
    open();
    const [{ usage: written }, { usage: read }] = await Promise.all([leader, sibling]);
    expect((await fleet.replicas[1].settled(1)).hold?.ending).toBe('written');
    expect(written.cache_creation_input_tokens).toBeGreaterThan(8000);
    expect(read.cache_read_input_tokens).toBe(written.cache_creation_input_tokens);
  });

  test('restarting every proxy loses nothing', async () => {
    const fleet = await startFleet();
    const agent = await play(fleet.send, shuffling, 4);
    await Promise.all(fleet.replicas.map((replica) => replica.close()));
    fleet.replicas.splice(0, 2, await fleet.start(), await fleet.start());
    await play(fleet.send, shuffling, 4, agent);
    expect(fleet.bill()).toBe(await billThroughOne(shuffling, 8));
  });

  test('a request makes one round trip before it is forwarded', async () => {
    const sentBefore: string[] = [];
    const fleet = await startFleet({}, { beforeStart: () => void sentBefore.push(fleet.relay.sent().slice(from)) });
    const { send } = sender((await fleet.start(fleet.relay.url)).url);
    const agent = new Agent(1);
    let from = 0;
    for (let turn = 0; turn < 4; turn++) {
      from = fleet.relay.sent().length;
      await send(shuffling(agent.callTool()), SESSION);
      await until(() => fleet.relay.sent().includes('"publish"', from));
    }
    // A heartbeat has no steps, and nothing waits for it.
    const commands = sentBefore.map((sent) =>
      sent.split(/\*\d+\r\n(?=\$\d+\r\n[A-Z]+\r\n)/).filter((each) => each && !each.includes(',[]]\r\n')),
    );
    expect(commands).toEqual(Array(4).fill([expect.stringMatching(/^\$7\r\nEVALSHA.*"recall"/s)]));
  });

  test('no prompt text or credential is sent to Redis', async () => {
    const fleet = await startFleet({ keepAlive: true, showDiffs: true, diagnostics: true });
    const replica = await fleet.start(fleet.relay.url);
    const { send } = sender(replica.url, 'sk-ant-api03-canary');
    const agent = new Agent(1);
    agent.dice.prose = (tokens) => `${agent.dice.id()} `.padEnd(4 * tokens, 'canary ');
    agent.tools = [agent.newTool('search'), agent.newTool('edit')];
    agent.tools[0]!.input_schema.properties = { canary: { type: 'string' } };
    agent.system = [textBlock(agent.dice.prose(5000))];
    const extras = { metadata: { user_id: 'canary' }, stop_sequences: ['canary'] };
    const headers = { 'x-claude-code-session-id': 'canary-session' };
    await play((request) => send({ ...request, ...extras }, headers), shuffling, 3, agent);
    agent.system.push(textBlock('canary again'));
    await send(careful(agent.chat()), headers);
    await replica.close();
    expect(fleet.relay.sent()).toContain('search');
    expect(fleet.relay.sent()).not.toContain('canary');
  });
});

describe('repairs', () => {
  /** Its system prompt has a clock, and it gains a tool midway. */
  const drifting: Style = (agent) => {
    const turn = agent.messages.length;
    if (turn === 9) agent.tools.push(agent.newTool('deploy'));
    const request = agent.request();
    request.system[0]!.text = `You are canary. The time is 10:${10 + turn}.\n${request.system[0]!.text}`;
    return carefully(request);
  };

  test.each([
    ['streamed', (url: string, request: object) => sender(url).send(request)],
    [
      'whole',
      (url: string, request: object) => sender(url).client.messages.create(request as never, { timeout: 9000 }),
    ],
  ])('go on at the other replica straight after a %s reply, however far the first is from Redis', async (_, send) => {
    const fleet = await startFleet(REPAIRING);
    const far = await fleet.start((await relayTo(fleet.redis.port, 50)).url);
    await until(async () => (await far.metrics()).includes('\ncachelatch_store_degraded 0'));
    const agent = new Agent(1);
    for (const { url } of [far, fleet.replicas[0]!, far, fleet.replicas[0]!])
      await send(url, drifting(agent.callTool()));

    expect(new Set(fleet.arrived().map(({ system }) => JSON.stringify(system))).size).toBe(1);
    expect(fleet.bill()).toBe(await billThroughOne(drifting, 4, REPAIRING));
  });

  test('cost what they cost through one proxy, though Redis restarts empty, and their text is encrypted', async () => {
    const fleet = await startFleet(REPAIRING);
    fleet.replicas[0] = await fleet.start(fleet.relay.url);
    const agent = await play(fleet.send, drifting, 6);
    await fleet.redis.kill().then(fleet.redis.start);
    await until(async () => !(await fleet.errors()).includes(0) && !(await fleet.degraded()).includes(1));
    fleet.replicas[1] = await fleet.start();
    await play(fleet.send, drifting, 4, agent);

    expect(new Set(fleet.arrived().map(({ system, tools }) => JSON.stringify([system, tools]))).size).toBe(1);
    expect(fleet.bill()).toBe(await billThroughOne(drifting, 10, REPAIRING));
    expect(fleet.bill()).toBeLessThan(0.5 * (await billThroughOne(drifting, 10)));
    expect(fleet.relay.sent()).not.toMatch(/canary|The time is/);
  });
});

describe('keep-alive', () => {
  async function idleFleet() {
    const fleet = await startFleet({ keepAlive: true });
    await play(fleet.send, careful, 4, new Agent(1, { systemTokens: 20_000 }), SESSION);
    await fleet.replicas[1]!.settled(2);
    await fleet.clock.advance(300_000);
    return fleet;
  }

  test('only the replica that served the latest turn pings', async () => {
    const fleet = await idleFleet();
    await fleet.clock.advance(300_000);
    expect([fleet.pings(), fleet.emulator.log.length]).toEqual([[0, 2], 6]);
  });

  test("an end signal at one replica stops the other's pings", async () => {
    const fleet = await idleFleet();
    const body = JSON.stringify({ session_id: 'session-1' });
    await fetch(`${fleet.replicas[0]!.adminUrl}/sessions/end`, { method: 'POST', body });
    await until(async () => (await fleet.redis.keys('*:r:sessions:*')).length);
    await fleet.clock.advance(300_000);
    expect([fleet.pings(), fleet.emulator.log.length]).toEqual([[0, 1], 5]);
  });
});

describe('a fault in Redis', () => {
  test('one that begins while a request is upstream does not keep the end of its reply from the client', async () => {
    const fleet = await startFleet({ redisTimeoutMs: 300 }, { beforeStart: () => void fleet.redis.freeze() });
    expect((await fleet.send(careful(new Agent(1).chat()))).stop_reason).not.toBeNull();
    expect((await fleet.degraded())[0]).toBe(1);
  });

  test.each(['frozen', 'killed'])('%s, it fails no request and costs no latch, then or after', async (fault) => {
    const fleet = await startFleet({ redisTimeoutMs: 300 });
    const agent = await play(fleet.send, shuffling, 4);
    await (fault === 'frozen' ? fleet.redis.freeze() : fleet.redis.kill());
    await play(fleet.send, shuffling, 4, agent);
    expect(await fleet.degraded()).toEqual([1, 1]);
    expect(await fleet.errors()).not.toContain(0);

    await (fault === 'frozen' ? fleet.redis.thaw() : fleet.redis.start());
    await until(async () => !(await fleet.degraded()).includes(1));
    // Only Redis can tell these what happened during the outage.
    const before = fleet.replicas.splice(0, 2, await fleet.start(), await fleet.start());
    await play(fleet.send, shuffling, 4, agent);
    expect(fleet.bill()).toBe(await billThroughOne(shuffling, 12));
    const records = [...before, ...fleet.replicas].flatMap((replica) => replica.requests());
    expect(records.map(({ outcome, bypass }) => bypass ?? outcome)).toEqual(Array(12).fill('ok'));
    expect(records.flatMap((record) => record.break ?? [])).toEqual([]);
  });
});
