import { setTimeout as sleep } from 'node:timers/promises';
import { VirtualClock } from '../../../src/clock.ts';
import { Refusal } from '../../../src/emulator/refusal.ts';
import { toolLoop } from '../../../src/emulator/responder.ts';
import { startEmulator } from '../../../src/emulator/server.ts';
import { startProxy } from '../../../src/server.ts';
import { agent, filler, type Habit, tool } from './agents.ts';
import { launchRedis } from './redis.ts';

const MINUTE = 60_000;
const ROUND_MS = 250;

/** A proxy with an emulator and a clock of its own, so that one deployment's pauses expire no other's cache. */
async function deploy(settings: Parameters<typeof startProxy>[0] = {}) {
  const clock = new VirtualClock();
  const loop = toolLoop({ turns: Infinity, name: 'read' });
  const upstream = { failing: false };
  const emulator = await startEmulator({
    clock,
    respond(...given) {
      if (upstream.failing) throw new Refusal(529, 'Overloaded');
      return loop(...given);
    },
    // Long enough for a sibling to arrive while the prefix is still cold.
    beforeStart: () => sleep(20),
  });
  const proxy = await startProxy(
    { ...settings, logLevel: 'silent', upstream: emulator.url, port: 0, adminPort: 0 },
    { clock },
  );
  return { clock, upstream, emulator, proxy };
}

const clockInSystem: Habit = ({ system }, turn) => ({
  system: [{ type: 'text', text: `It is ${new Date(turn * MINUTE).toISOString()}.` }, ...(system as [])],
});
const shuffledTools: Habit = ({ tools = [] }, turn) => ({ tools: turn % 2 ? tools.toReversed() : tools });
const editedTool: Habit = ({ tools = [] }, turn) => ({
  tools: [...tools.slice(0, -1), { ...tool('search'), description: `Build ${turn}` }],
});
const unmarked: Habit = () => ({ cache_control: undefined, system: filler('Rules.', 20_000) });
const clearsResults: Habit = () => ({
  betas: ['context-management-2025-06-27'],
  context_management: {
    edits: [
      {
        type: 'clear_tool_uses_20250919',
        trigger: { type: 'tool_uses', value: 9 },
        keep: { type: 'tool_uses', value: 8 },
      },
    ],
  },
});

/** Several deployments, each under its own job, with agents that play until `close`. */
export async function startTraffic() {
  const redis = await launchRedis();
  const deployments = {
    cachelatch: await deploy(),
    'cachelatch-observe': await deploy({ mode: 'observe' }),
    'cachelatch-pauses': await deploy(),
    'cachelatch-keep-alive': await deploy({ keepAlive: true }),
    'cachelatch-deserted': await deploy({ keepAlive: true }),
    'cachelatch-redis': await deploy({ redis: redis.url }),
    'cachelatch-outage': await deploy(),
    'cachelatch-cramped': await deploy({ stateMb: 1 / 16 }),
  };
  const { cachelatch: main, 'cachelatch-observe': observe, 'cachelatch-pauses': pauses } = deployments;
  const {
    'cachelatch-keep-alive': keptWarm,
    'cachelatch-deserted': deserted,
    'cachelatch-outage': outage,
  } = deployments;
  const release = { bad: false };

  const pausing = ({ proxy, clock }: typeof main, client: string) => {
    const play = agent(proxy.url, client);
    let turn = 0;
    return async () => {
      await play();
      await clock.advance((++turn % 20 === 10 ? 90 : turn % 2 ? 7 : 1) * MINUTE);
    };
  };
  let batch = 0;
  const fanOut = async () => {
    const document = {
      type: 'text',
      text: filler(`Document ${++batch}.`, 6000),
      cache_control: { type: 'ephemeral' },
    } as const;
    await Promise.all(
      ['Who?', 'When?'].map((content) =>
        agent(main.proxy.url, 'fan-out', () => ({ system: [document], messages: [{ role: 'user', content }] }))(),
      ),
    );
  };
  /** A new conversation of two turns. */
  async function visit({ proxy }: typeof main, client: string, tokens: number, params: ReturnType<Habit> = {}) {
    const opening = { role: 'user' as const, content: filler(`Errand ${++batch}.`, tokens) };
    const play = agent(proxy.url, client, ({ messages }) => ({ ...params, messages: messages.with(0, opening) }));
    await play();
    await play();
  }
  /** Conversations that stop for good in the middle of a tool loop, when a ping looks most worth its price. */
  async function abandon(count: number) {
    for (let left = count; left > 0; left--) await visit(deserted, 'leaver', 80_000, { model: 'claude-fable-5' });
    await deserted.clock.advance(120 * MINUTE);
  }
  // Prometheus must see this client's counters before they rise.
  await abandon(1);
  const stranded = agent(outage.proxy.url, 'stranded');
  const steps = [
    agent(main.proxy.url, 'careful'),
    agent(main.proxy.url, 'shuffler', shuffledTools),
    agent(main.proxy.url, 'clock', clockInSystem),
    agent(main.proxy.url, 'clearer', clearsResults),
    agent(main.proxy.url, 'released', (careful, turn) =>
      release.bad && turn % 3 === 0 ? editedTool(careful, turn) : {},
    ),
    agent(main.proxy.url, 'early-adopter', () => ({ model: 'claude-not-yet-priced' })),
    agent(observe.proxy.url, 'unmarked', unmarked),
    pausing(pauses, 'thinker'),
    pausing(keptWarm, 'kept-warm'),
    agent(deployments['cachelatch-redis'].proxy.url, 'careful'),
    fanOut,
    () => visit(deployments['cachelatch-cramped'], 'crowd', 200),
    () => (outage.upstream.failing ? stranded().catch(() => {}) : stranded()),
    async () => {
      const headers = { 'x-api-key': 'made-up', 'content-type': 'application/json' };
      await (
        await fetch(`${main.proxy.url}/c/garbled/v1/messages`, { method: 'POST', headers, body: '{"model":' })
      ).text();
    },
  ];

  const stopped = new AbortController();
  const playing = (async () => {
    while (!stopped.signal.aborted) await Promise.all([sleep(ROUND_MS), ...steps.map((step) => step())]);
  })();

  async function close() {
    stopped.abort();
    await playing;
    for (const { proxy, emulator } of Object.values(deployments)) {
      await proxy.close();
      await emulator.close();
    }
    await redis.close();
  }
  return { deployments, release, outage, redis, abandon, close };
}
