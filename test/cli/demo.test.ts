import { expect, test, vi } from 'vitest';
import { compareBills, type Showing } from '../../src/demo/compare.ts';
import { REPERTOIRE } from '../../src/demo/scripts.ts';
import { REPAIRS } from '../../src/telemetry/record.ts';
import { startRig } from '../support/rig.ts';
import { cachelatch, start } from './command.ts';

const share = ({ direct, proxied }: Showing) => proxied.inputUnits / direct.inputUnits;

async function showingsWith(settings: Parameters<typeof compareBills>[0]) {
  const { showings } = await compareBills(settings);
  return Object.fromEntries(showings.map((showing) => [showing.script.name, showing]));
}

test('the default rules fix five agents, harm none, and name the breaks of the rest', async () => {
  const showings = await showingsWith({});
  for (const name of ['shuffler', 'forgetful', 'respeller', 'flapper']) {
    expect(share(showings[name]!), name).toBeLessThan(0.5);
  }
  expect(showings.swarm!.totals.holds.written).toBeGreaterThan(0);
  for (const showing of Object.values(showings)) expect(share(showing)).toBeLessThanOrEqual(1);
  expect(share(showings.careful!)).toBe(1);
  const causes = Object.values(showings).flatMap(({ script, totals }) =>
    totals.breaks.map(({ cause }) => `${script.name} ${cause}`),
  );
  expect(causes).toEqual([
    'clock-watcher system_changed',
    'late-loader tools_added',
    'trimmer history_changed',
    'thinker expired',
    'hoarder expired',
  ]);
});

test('keep-alive saves the agent that pauses, with its pings on the bill', async () => {
  const { thinker } = await showingsWith({ keepAlive: true });
  expect(share(thinker!)).toBeLessThan(0.7);
  expect(thinker!.proxied.requests - thinker!.direct.requests).toBe(thinker!.totals.pings.hit);
});

test('each repair has an agent that it saves', async () => {
  const showings = await showingsWith({ repair: [...REPAIRS] });
  const agents = { system: 'clock-watcher', tools: 'late-loader', history: 'trimmer', 'cold-clear': 'hoarder' };
  for (const repair of REPAIRS) {
    const showing = showings[agents[repair]]!;
    expect(Object.keys(showing.totals.rewrites)).toContain(`repair-${repair}`);
    expect(share(showing), repair).toBeLessThan(0.6);
  }
});

test("prints both bills and each break's fix, whatever the user's variables", async () => {
  const bystander = await startRig();
  const { code, stdout, stderr } = await cachelatch(['demo'], {
    ANTHROPIC_BASE_URL: bystander.apiUrl,
    ANTHROPIC_CUSTOM_HEADERS: 'x-api-key: one-key-for-all',
    ANTHROPIC_LOG: 'debug',
    CACHELATCH_UPSTREAM: bystander.apiUrl,
    CACHELATCH_MODE: 'observe',
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/shuffler .* \$\d\.\d\d +\$0\.\d\d +-\d\d%/);
  expect(stdout).toMatch(/system_changed ×11 in clock-watcher.*\n.*\(clock\)\n +Fix: Freeze/);
  expect(bystander.emulator.log).toEqual([]);
});

test('--target plays every agent at a running proxy until it is stopped', async () => {
  const rig = await startRig();
  const demo = start(['demo', '--target', rig.url]);
  await vi.waitFor(
    () => expect(new Set(rig.requests().map(({ client }) => client)).size).toBe(REPERTOIRE.length),
    20_000,
  );
  demo.child.kill();
  expect(await demo.ended).toMatchObject({ code: 0, stderr: '' });
});

test('--watch keeps a proxy busy with traffic that breaks', async () => {
  const demo = start(['demo', '--watch']);
  const [url] = await demo.printed(/http:\S+/);
  const metrics = async () => (await fetch(new URL('/metrics', url))).text();
  const broke = /^cachelatch_cache_breaks_total\{.*system_changed.*\} [1-9]/m;
  await vi.waitFor(async () => expect(await metrics()).toMatch(broke), { timeout: 20_000, interval: 250 });
  demo.child.kill('SIGINT');
  expect(await demo.ended).toMatchObject({ code: 0, stderr: '' });
});

test.each([
  [['--repair', 'sytem'], '--repair: expected one of'],
  [['--target', 'localhost'], '--target: expected an http'],
])('refuses %j in one line', async (args, message) => {
  const { code, stderr } = await cachelatch(['demo', ...args]);
  expect(code).toBe(1);
  expect(stderr.trim().split('\n')).toEqual([expect.stringContaining(message)]);
});
