import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { childEnvironment } from '../../src/cli/run-child.ts';
import { Agent, carefully } from '../../src/demo/agent.ts';
import { startEmulator } from '../../src/emulator/server.ts';
import { KEY } from '../support/rig.ts';
import { cachelatch, scratchFolder, start } from './command.ts';

const AGENT = `
  for (const { body, headers } of JSON.parse(fs.readFileSync(process.argv[1]))) {
    const request = { method: 'POST', headers: { 'x-api-key': '${KEY}', ...headers }, body: JSON.stringify(body) };
    await (await fetch(process.env.ANTHROPIC_BASE_URL + '/v1/messages', request)).text();
  }
  console.log('done');`;

const node = (code: string) => ['--', process.execPath, '-e', code];

async function upstream() {
  const api = await startEmulator({ log: true });
  onTestFinished(() => api.close());
  return { ...api, env: { ANTHROPIC_BASE_URL: api.url } };
}

/** A command that makes three turns, with `change` before the last. */
function agentThat(change: (agent: Agent) => Record<string, string> | void = () => {}) {
  const agent = new Agent(1);
  const requests = [0, 1, 2].map((turn) => {
    agent.callTool(3000);
    const headers = { 'x-claude-code-session-id': 'one', ...(turn === 2 ? change(agent) : {}) };
    return { headers, body: carefully(agent.request()) };
  });
  const file = scratchFolder()('requests.json');
  writeFileSync(file, JSON.stringify(requests));
  return [...node(`(async () => {${AGENT}})()`), file];
}

test('takes ANTHROPIC_BASE_URL as its upstream, and keeps stdout for the command', async () => {
  const [api, other] = [await upstream(), await upstream()];
  const env = { ...api.env, CACHELATCH_UPSTREAM: other.url, CACHELATCH_PORT: new URL(api.url).port };
  const { code, stdout, stderr } = await cachelatch(
    ['run', '--fail-on-break', '--min-hit-rate', '50%', ...agentThat()],
    env,
  );
  expect({ code, stdout }).toEqual({ code: 0, stdout: 'done\n' });
  expect([api.emulator.log.length, other.emulator.log.length]).toEqual([3, 0]);
  const { inputDollars, outputDollars } = api.emulator.totals();
  expect(stderr).toMatch(new RegExp(`Bill +\\$${(inputDollars + outputDollars).toFixed(2)}`));
  expect(stderr).toContain('No cache breaks');
});

test('--upstream beats ANTHROPIC_BASE_URL', async () => {
  const [api, other] = [await upstream(), await upstream()];
  await cachelatch(['run', '--upstream', api.url, ...agentThat()], other.env);
  expect([api.emulator.log.length, other.emulator.log.length]).toEqual([3, 0]);
});

test("the gates fail on a break and a low hit rate, and a tool's name stays text", async () => {
  const command = agentThat((agent) => void agent.tools.push(agent.newTool('\x1b[2Jlate')));
  const gates = ['--fail-on-break', '--min-hit-rate', '0.8'];
  const { code, stderr } = await cachelatch(['run', ...gates, ...command], (await upstream()).env);
  expect(code).toBe(1);
  expect(stderr).toContain('tool added: ?[2Jlate');
  expect(stderr).toContain('--fail-on-break: 1 cache break');
  expect(stderr).toMatch(/--min-hit-rate: \d+\.\d% is under 80\.0%/);
});

test('an expected drop passes --fail-on-break', async () => {
  const command = agentThat((agent) => {
    agent.messages = new Agent(2).messages;
    return { 'x-claude-code-context-compacted': 'auto' };
  });
  const { code, stderr } = await cachelatch(['run', '--fail-on-break', ...command], (await upstream()).env);
  expect(stderr).toMatch(/compacted ×1.*\(expected\)/);
  expect(code).toBe(0);
});

test.each([
  ["the command's own code, before a gate's", ['--fail-on-break', ...node('process.exit(7)')], 7, 'no request'],
  ['128 plus a signal', node('process.kill(process.pid, "SIGKILL")'), 137, 'no request'],
  ['127 for a missing command', ['--', 'no-such-agent'], 127, 'command not found: no-such-agent'],
  ['126 for a file that cannot run', ['--', './LICENSE'], 126, 'not executable'],
  ['1 for a gate with nothing to measure', ['--fail-on-break', ...node('')], 1, 'no request was answered'],
  ['1 for a rate that is neither share nor percentage', ['--min-hit-rate', '80', ...node('')], 1, 'such as 80%'],
])('exits with %s', async (_name, args, code, message) => {
  const ended = await cachelatch(['run', ...args], (await upstream()).env);
  expect(ended).toMatchObject({ code, stdout: '', stderr: expect.stringContaining(message) });
});

test.each(['SIGTERM', 'SIGHUP'] as const)('outlives SIGINT, and passes %s on', async (signal) => {
  const code = `process.on('${signal}', () => process.exit(42)); process.stdin.on('data', () => console.log('alive')); console.log('up')`;
  const run = start(['run', ...node(code)], (await upstream()).env);
  await run.printed(/up/);
  run.child.kill('SIGINT');
  run.child.stdin.write('still there?');
  await run.printed(/alive/);
  run.child.kill(signal);
  expect((await run.ended).code).toBe(42);
});

test.each([
  [{}, undefined],
  [{ HTTPS_PROXY: 'http://127.0.0.1:1' }, '127.0.0.1'],
  [{ http_proxy: 'http://127.0.0.1:1', NO_PROXY: '.internal' }, '.internal,127.0.0.1'],
  [{ HTTP_PROXY: 'http://127.0.0.1:1', no_proxy: '*' }, '*'],
])('under %j the command reaches loopback with NO_PROXY=%s', (env, expected) => {
  const { NO_PROXY, no_proxy } = childEnvironment(env, 'http://127.0.0.1:2');
  expect([NO_PROXY, no_proxy]).toEqual([expected, expected]);
});
