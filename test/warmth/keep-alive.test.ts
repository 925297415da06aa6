import { EventEmitter, once } from 'node:events';
import { describe, expect, it } from 'vitest';
import type { Settings } from '../../src/config/settings.ts';
import { Agent, type AgentRequest, carefully } from '../../src/demo/agent.ts';
import { Refusal } from '../../src/emulator/refusal.ts';
import { markersOf } from '../support/bills.ts';
import { type Rig, sender, startRig } from '../support/rig.ts';

const SESSION = { 'x-claude-code-session-id': 'session-a' };
const pings = (rig: Rig) => rig.emulator.log.filter(({ arrival }) => arrival.request?.max_tokens === 0);
const totals = (rig: Rig) => rig.overview().totals;

interface Setup {
  settings?: Partial<Settings>;
  emulated?: Parameters<typeof startRig>[1];
  shape?: (request: AgentRequest) => object;
  headers?: Record<string, string>;
}

async function twoTurns({
  settings,
  emulated,
  shape = (request) => carefully(request),
  headers = SESSION,
}: Setup = {}) {
  const rig = await startRig({ keepAlive: true, ...settings }, emulated);
  const agent = new Agent(1, { systemTokens: 20_000 });
  const turn = () => rig.send(shape(agent.callTool().request()), headers);
  await turn();
  await turn();
  return { rig, agent, turn };
}

describe('keep-alive', () => {
  it('bridges a pause with exactly what went upstream, and counts what that saved', async () => {
    const { rig, turn } = await twoTurns({ shape: (request) => request });
    const sent = rig.emulator.log.at(-1)!.arrival;
    await rig.idle(420);
    const [ping, ...more] = pings(rig).map(({ arrival }) => arrival);
    expect(more).toEqual([]);
    expect(ping!.at - sent.at).toBe(285_000);
    expect(ping!.raw.toString()).toBe(
      sent.raw.toString().replace('"max_tokens":1024', '"max_tokens":0').replace('"stream":true', '"stream":false'),
    );

    const { usage } = await turn();
    expect(rig.breaks()).toEqual([]);
    const read = usage.cache_read_input_tokens!;
    expect(totals(rig).features).toMatchObject([
      {
        feature: 'keep-alive',
        enabled: true,
        saved: expect.closeTo((read * 4.8) / 1e6, 6),
        cost: expect.closeTo((read * 0.2) / 1e6, 6),
      },
    ]);
    expect(totals(rig).bill.total).toBeCloseTo(
      rig.emulator.totals().inputDollars + rig.emulator.totals().outputDollars,
      9,
    );
  });

  it('gives up on an abandoned conversation for less than a rewrite, and counts the pings as wasted', async () => {
    const { rig } = await twoTurns();
    await rig.idle(6 * 3600);
    expect(pings(rig).length).toBeGreaterThan(1);
    expect(pings(rig).length * 0.05).toBeLessThan(1.2);
    expect(totals(rig).wastedPings).toEqual({
      count: pings(rig).length,
      dollars: expect.closeTo(totals(rig).bill.keepAlive, 9),
    });
  });

  it('stops after a miss', async () => {
    const { rig } = await twoTurns();
    rig.emulator.evictAll();
    await rig.idle(3600);
    expect(totals(rig).pings).toEqual({ miss: 1 });
  });

  it.each([429, 500])('stops after a %i', async (status) => {
    const respond = ({ max_tokens }: { max_tokens: number }) => {
      if (max_tokens === 0) throw new Refusal(status, 'Not now.');
      return undefined;
    };
    const { rig } = await twoTurns({ emulated: { beforeStart: ({ arrival }) => respond(arrival.request!) } });
    await rig.idle(3600);
    expect(totals(rig).pings).toEqual({ error: 1 });
  });

  it('counts from the newest request', async () => {
    const { rig, turn } = await twoTurns();
    for (let pause = 0; pause < 3; pause++) await rig.idle(200).then(turn);
    expect(pings(rig)).toEqual([]);
  });

  it.each([{ keepAliveCap: 0.012 }, { keepAliveHourlyCap: 0.012 }])('keeps to %o', async (settings) => {
    const { rig } = await twoTurns({ settings });
    await rig.idle(3000);
    expect(pings(rig)).toHaveLength(2);
    expect(totals(rig).bill.keepAlive).toBeLessThanOrEqual(0.012);
  });

  it("stops at Claude Code's SessionEnd payload for that session alone", async () => {
    const { rig } = await twoTurns();
    const end = (session_id: string) =>
      fetch(`${rig.adminUrl}/sessions/end`, {
        method: 'POST',
        body: JSON.stringify({ session_id, hook_event_name: 'SessionEnd', reason: 'exit' }),
      });
    await end('session-b');
    await rig.idle(290);
    await end('session-a');
    await rig.idle(3600);
    expect(pings(rig)).toHaveLength(1);
    expect(totals(rig).wastedPings.count).toBe(1);
  });

  it('covers a parent for as long as its subagent works, and not the subagent once it has answered', async () => {
    const respond = (_: unknown, { headers }: { headers: Record<string, unknown> }) =>
      headers['x-claude-code-agent-id'] ? undefined : { content: [{ type: 'tool_use', name: 'delegate', input: {} }] };
    const rig = await startRig({ keepAlive: true }, { respond });
    const [parent, subagent] = [new Agent(1), new Agent(2)];
    await rig.send(carefully(parent.request()), SESSION);
    for (let turn = 0; turn < 15; turn++, await rig.idle(200)) {
      await rig.send(carefully(subagent.callTool(10).request()), { ...SESSION, 'x-claude-code-agent-id': 'agent-1' });
    }
    await rig.send(carefully(parent.callTool().request()), SESSION);
    await rig.idle(280);
    expect(rig.breaks()).toEqual([]);
    expect(pings(rig).map(({ arrival }) => arrival.headers['x-claude-code-agent-id'])).toEqual(
      Array(10).fill(undefined),
    );
  });

  it('covers a response that outlasts the TTL', async () => {
    const gate = new EventEmitter();
    let stalls = false;
    const beforeEvent = async ({ type }: { type: string }) => {
      if (stalls && type === 'message_delta') await once(gate, 'open');
    };
    const { rig, agent, turn } = await twoTurns({ emulated: { beforeEvent } });
    stalls = true;
    const stream = rig.client.beta.messages.stream(carefully(agent.callTool().request()), { headers: SESSION });
    await stream.emitted('text');
    await rig.idle(700);
    stalls = false;
    gate.emit('open');
    await stream.finalMessage();
    await turn();
    expect(totals(rig).pings).toEqual({ hit: 2 });
    expect(rig.breaks()).toEqual([]);
  });

  const withFields = (fields: object): Setup => ({ shape: (request) => ({ ...carefully(request), ...fields }) });
  it.each<[string, Setup]>([
    ['when it is off', { settings: { keepAlive: false } }],
    [
      'a thread',
      { ...withFields({ thread: { type: 'create' } }), headers: { 'anthropic-beta': 'message-threads-2026-08-12' } },
    ],
    ['manual thinking', withFields({ max_tokens: 4000, thinking: { type: 'enabled', budget_tokens: 2000 } })],
    ['a forced tool', withFields({ tool_choice: { type: 'any' } })],
    [
      'an output format',
      withFields({ output_config: { format: { type: 'json_schema', schema: { type: 'object' } } } }),
    ],
    [
      'a subscription token',
      { headers: { authorization: 'Bearer sk-ant-oat01-made-up', 'anthropic-beta': 'oauth-2025-04-20' } },
    ],
    ['a side request', { headers: { 'x-claude-code-request-class': 'auxiliary' } }],
  ])('never pings for %s', async (_, setup) => {
    const { rig } = await twoTurns(setup);
    await rig.idle(3600);
    expect(rig.emulator.log).toHaveLength(2);
  });

  it('never pings for one-off prompts', async () => {
    const rig = await startRig({ keepAlive: true });
    for (let seed = 0; seed < 5; seed++) await rig.send(carefully(new Agent(seed).request()));
    await rig.idle(3600);
    expect(pings(rig)).toEqual([]);
  });

  it('while off, advises the net saving that it gives while on', async () => {
    const [advised, real] = await Promise.all(
      [false, true].map(async (keepAlive) => {
        const { rig, turn } = await twoTurns({ settings: { keepAlive } });
        for (const pause of [420, 20, 700, 290]) await rig.idle(pause).then(turn);
        await rig.idle(6 * 3600);
        return totals(rig).features.find(({ feature }) => feature === 'keep-alive')!;
      }),
    );
    expect(real!.net).toBeGreaterThan(0);
    expect(advised).toMatchObject({
      enabled: false,
      saved: expect.closeTo(real!.saved, 4),
      cost: expect.closeTo(real!.cost, 4),
    });
  });
});

describe('--ttl auto', () => {
  /** A person who thinks for ten minutes between turns, and a subagent that never pauses. */
  async function workday(ttl: Settings['ttl']) {
    const rig = await startRig({ ttl });
    const tails = { person: '', subagent: '' };
    for (let conversation = 0; conversation < 4; conversation++) {
      const [person, subagent] = [new Agent(1), new Agent(2)];
      for (const agent of [person, subagent]) agent.messages = new Agent(10 + conversation).messages;
      for (let turn = 0; turn < 5; turn++) {
        await rig.send(carefully(subagent.callTool().request()), {
          ...SESSION,
          'x-claude-code-agent-id': `agent-${conversation}`,
        });
        tails.subagent = markersOf(rig).at(-1).slice(-2);
      }
      for (let turn = 0; turn < 5; turn++, await rig.idle(600)) {
        await rig.send(carefully(person.chat().request()), SESSION);
        tails.person = markersOf(rig).at(-1).slice(-2);
      }
    }
    return {
      tails,
      bill: totals(rig).bill.input,
      effect: totals(rig).features.find(({ feature }) => feature === 'ttl-auto')!,
    };
  }

  it('gives people 1h and keeps subagents on 5m, saving at least what it advised', async () => {
    const [off, on] = [await workday('latch'), await workday('auto')];
    expect(off.tails).toEqual({ person: '5m', subagent: '5m' });
    expect(on.tails).toEqual({ person: '1h', subagent: '5m' });
    const saved = off.bill - on.bill;
    expect(saved).toBeGreaterThan(0.25 * off.bill);
    // The estimate follows one conversation at a time, so it leaves out the head that the next one would find warm.
    for (const { effect } of [off, on])
      expect(effect.net / saved).toSatisfy((share: number) => share > 0.5 && share <= 1);
  });

  it('costs nothing on traffic that never pauses', async () => {
    const rig = await startRig({ ttl: 'auto' });
    const direct = sender(rig.apiUrl, 'sk-ant-api03-direct');
    for (const { send } of [rig, direct]) {
      for (const agent of [new Agent(1), new Agent(2), new Agent(3)]) {
        for (let turn = 0; turn < 5; turn++, await rig.idle(10)) await send(carefully(agent.callTool().request()));
      }
    }
    expect(rig.billOf()).toBe(rig.billOf('sk-ant-api03-direct'));
  });
});
