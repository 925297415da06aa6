import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Agent, carefully } from '../../src/demo/agent.ts';
import { compareBills } from '../../src/demo/compare.ts';
import { toolLoop } from '../../src/emulator/responder.ts';
import { REPAIRS } from '../../src/telemetry/record.ts';
import { scratchFolder } from '../cli/command.ts';
import { sender, startRig } from '../support/rig.ts';
import { readCapture, replayed } from './support.ts';

/** Rewrites the times of a capture's replies, which take none on a virtual clock. */
function slowDown(path: string, firstByteMs: number, durationMs: number) {
  const times = readFileSync(path, 'utf8')
    .replaceAll(/"firstByteMs":\d+/g, `"firstByteMs":${firstByteMs}`)
    .replaceAll(/"durationMs":\d+/g, `"durationMs":${durationMs}`);
  writeFileSync(path, times);
}

test("reproduces the demo's bills and causes from its capture", async () => {
  const capture = scratchFolder()('traffic.jsonl');
  const { showings, totals } = await compareBills({ capture });
  const { under, tokens, policies } = await replayed(capture, { repair: [...REPAIRS] });
  // Filler has no escapes, which the emulator counts, and the swarm's requests no longer overlap.
  const scale = tokens.captured / tokens.emulated;
  const billed = (route: 'direct' | 'proxied') =>
    showings.reduce((sum, each) => sum + each[each.script.name === 'swarm' ? 'proxied' : route].inputDollars, 0);
  expect((under('direct').bill.inputDollars * scale) / billed('direct')).toBeCloseTo(1, 1);
  expect((under('enforce').bill.inputDollars * scale) / billed('proxied')).toBeCloseTo(1, 1);
  const causes = ({ breaks }: typeof totals) => Object.fromEntries(breaks.map(({ cause, count }) => [cause, count]));
  expect(causes(under('enforce').totals)).toEqual(causes(totals));
  expect(causes(under('direct').totals)).toMatchObject({ tools_reordered: 11 });
  expect(under('keep-alive').bill.inputDollars).toBeLessThan(under('enforce').bill.inputDollars);
  expect(under('keep-alive').bill.requests - under('enforce').bill.requests).toBe(under('keep-alive').totals.pings.hit);
  expect(policies.map(({ refused }) => refused.count)).toEqual([0, 0, 0, 0, 0]);
  expect(Object.keys(under('repairs').totals.rewrites)).toEqual(
    expect.arrayContaining(REPAIRS.map((name) => `repair-${name}`)),
  );
  expect(under('repairs').bill.inputDollars).toBeLessThan(0.8 * under('enforce').bill.inputDollars);
}, 60_000);

test.each([
  [1000, { written: 3 }, 3],
  [9000, { timed_out: 3 }, 0],
])('siblings behind a leader that takes %i ms to start end as %j', async (firstByteMs, holds, reads) => {
  const capture = scratchFolder()('traffic.jsonl');
  const rig = await startRig({ capture });
  for (const _sibling of [1, 2, 3, 4]) await rig.send(carefully(new Agent(1).request()));
  await rig.close();
  slowDown(capture, firstByteMs, 20_000);
  const { under } = await replayed(capture);
  expect(under('direct').bill.tokens.read).toBe(0);
  expect(under('enforce').totals).toMatchObject({ requests: 4, holds });
  expect(under('enforce').bill.tokens.read).toBe((reads * under('direct').bill.tokens.write5m) / 4);
});

test('a thread goes on from the replies of each policy, with its stop reasons and tools', async () => {
  const capture = scratchFolder()('traffic.jsonl');
  const rig = await startRig({ capture }, { respond: toolLoop({ turns: 9 }) });
  const agent = new Agent(1);
  const common = {
    model: agent.model,
    max_tokens: 99,
    cache_control: { type: 'ephemeral' },
    betas: ['message-threads-2026-08-12'],
  };
  let reply = await rig.send({ ...agent.request(), ...common, thread: { type: 'create' } });
  for (const _turn of [1, 2, 3]) {
    const thread = { type: 'continue', previous_message_id: reply.id };
    reply = await rig.send({ ...common, thread, messages: agent.callTool().messages.slice(-1) });
  }
  await rig.close();
  const { requests } = await readCapture(capture);
  expect(requests[0]!.answer).toMatchObject({ stopReason: 'tool_use', pendingTool: agent.tools[0]!.name });
  for (const { bill, totals } of (await replayed(capture)).policies) {
    expect([bill.requests, bill.tokens.output]).toEqual([4, rig.emulator.totals().tokens.output]);
    expect(totals.hitRate).toBeGreaterThan(0.6);
  }
});

test('a new model that is given prices still takes system messages', async () => {
  const capture = scratchFolder()('traffic.jsonl');
  const rig = await startRig({ capture });
  const { messages, ...request } = new Agent(1).request();
  await rig.send({
    ...request,
    model: 'claude-new',
    messages: [...messages, { role: 'system', content: 'Be brief.' }],
  });
  await rig.close();
  const prices = { input: 1, write5m: 1.25, write1h: 2, read: 0.1, output: 5 };
  const { bill } = (await replayed(capture, { models: { 'claude-new': { prices } } })).under('direct');
  expect(bill.inputDollars).toBeCloseTo(bill.tokens.uncached / 1e6, 9);
  expect(bill.requests).toBe(1);
});

test('keys share a cache only where they shared a workspace', async () => {
  const capture = scratchFolder()('traffic.jsonl');
  const rig = await startRig({ capture }, { workspaces: { one: 'team', two: 'team' } });
  for (const key of ['one', 'two', 'three']) await sender(rig.url, key).send(carefully(new Agent(1).request()));
  await rig.close();
  const { read, write5m } = (await replayed(capture)).under('direct').bill.tokens;
  expect(write5m).toBe(2 * read);
});

test.each([
  ['an open session', 'made-up', false, true],
  ['an ended session', 'made-up', true, false],
  ['a subscription', 'made-up-sk-ant-oat', false, false],
])('pings only where the proxy would: %s', async (_name, key, ends, isPinged) => {
  const capture = scratchFolder()('traffic.jsonl');
  const rig = await startRig({ capture });
  const agent = new Agent(1, { systemTokens: 20_000 });
  for (const _turn of [1, 2, 3]) {
    await sender(rig.url, key).send(carefully(agent.callTool().request()), { 'x-claude-code-session-id': 'one' });
    await rig.idle(10);
  }
  if (ends) {
    const end = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"session_id":"one"}' };
    expect((await fetch(`${rig.adminUrl}/sessions/end`, end)).ok).toBe(true);
  }
  await rig.close();
  expect((await replayed(capture)).under('keep-alive').bill.requests > 3).toBe(isPinged);
});
