import { closeSync, existsSync, openSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { VERSION } from '../../src/version.ts';
import { FREE_PORTS, scratchFile, startCommand, startServe } from '../support/command.ts';
import { closing, opening, PLAIN, type Script, SSE, scripted } from '../support/scripted.ts';

const starts: Script = (response) => response.writeHead(200, SSE).write(opening());

async function serve(script?: Script, flags: string[] = [], stdout?: number) {
  const upstream = await scripted(script);
  const env = { ANTHROPIC_BASE_URL: 'http://127.0.0.1:1' };
  const command = await startServe(upstream.url, env, flags, stdout);
  const statusOf = async (path: string) => (await fetch(command.adminUrl + path)).status;
  return { ...command, upstream, statusOf };
}

test('on SIGTERM, even twice, it turns unready, finishes the stream in flight, logs it as JSON and exits', async () => {
  const { child, exited, printed, open, call, upstream, statusOf } = await serve(starts);
  const logged = text(child.stdout!);
  expect(await printed(/in front of (\S+)/)).toBe(upstream.url);
  expect(await statusOf('/readyz')).toBe(200);
  const stream = await open().response;
  child.kill('SIGTERM');
  await printed(/(finishing)/);
  child.kill('SIGTERM');
  expect([await statusOf('/readyz'), await statusOf('/healthz')]).toEqual([503, 200]);
  await expect(call()).rejects.toThrow('ECONNREFUSED');
  upstream.arrivals[0]!.response.end(closing());
  expect(await text(stream)).toBe(opening() + closing());
  expect((await exited).code).toBe(0);
  expect(JSON.parse(await logged)).toMatchObject({ level: 'info', outcome: 'ok', tokens: { output: 5 } });
});

test.each([['SIGKILL'], ['SIGINT', 'SIGINT']] as const)(
  'after %s no stream looks complete, and the upstream is cancelled',
  async (...signals) => {
    const { child, exited, printed, open, upstream } = await serve(starts);
    const cut = expect(text(await open().response)).rejects.toThrow('aborted');
    child.kill(signals[0]);
    if (signals[1]) await printed(/(finishing)/).then(() => child.kill(signals[1]));
    await Promise.all([cut, upstream.arrivals[0]!.closed]);
    expect((await exited).code).not.toBe(0);
  },
);

test('the format for terminals is one plain line a request', async () => {
  const { child, call } = await serve(undefined, ['--log-format', 'pretty']);
  const logged = text(child.stdout!);
  await call(PLAIN, { path: '/c/bot/v1/messages' });
  child.kill('SIGTERM');
  expect(await logged).toMatch(/^\[[\d:]{8}\] INFO: bot claude-opus-5-5 200 ok, read 0 of 10 tokens, \$0.0001\n$/);
});

test.for(['closed', 'unread', 'full'])(
  'a stdout that is %s costs neither requests nor a clean exit',
  async (state, { skip }) => {
    skip(state === 'full' && !existsSync('/dev/full'));
    const disk = state === 'full' ? openSync('/dev/full', 'w') : undefined;
    const { child, exited, call } = await serve(undefined, [], disk);
    if (disk) closeSync(disk);
    if (state === 'closed') child.stdout!.destroy();
    // Long names make long records, which fill a pipe sooner.
    const name = 'x'.repeat(128);
    const headers = { 'x-claude-code-session-id': name, 'x-claude-code-agent-id': name, 'user-agent': name };
    const statuses = new Set();
    for (let left = state === 'unread' ? 400 : 30; left > 0; left--)
      statuses.add((await call({ ...PLAIN, model: name }, { headers })).status);
    child.kill('SIGTERM');
    expect([[...statuses], (await exited).code]).toEqual([[200], 0]);
  },
);

test('a mistake is one line on stderr and a non-zero exit', async () => {
  const { url, port } = await scripted();
  const file = scratchFile('models:\n  my-model:\n    prices: { input: 1 }\n');
  const run = (flags: string[], env = {}) =>
    startCommand(['serve', '--upstream', url, ...FREE_PORTS, ...flags], env).exited;
  const line = (words: string) => ({ code: 1, stderr: `cachelatch: ${words}\n` });
  expect(
    await Promise.all([
      run(['--prot', '1']),
      run([], { CACHELATCH_MODE: 'watch' }),
      run(['--config', file]),
      run(['--upstream', 'http://127.0.0.1:1', '--admin-port', `${port}`]),
    ]),
  ).toEqual([
    line("unknown option '--prot' (Did you mean --port?)"),
    line('CACHELATCH_MODE: expected one of enforce, observe'),
    line('models.my-model.prices.write5m is missing'),
    line(`127.0.0.1:${port} is already in use: choose another with --admin-port or --admin-host`),
  ]);
});

test('--help and --version print and succeed', async () => {
  const [help, version] = await Promise.all(
    [['serve', '--help'], ['--version']].map(async (args) => {
      const { child, exited } = startCommand(args);
      return { stdout: await text(child.stdout!), ...(await exited) };
    }),
  );
  expect(help).toMatchObject({ code: 0, stdout: expect.stringMatching(/--admin-port <port> .*9484/s) });
  expect(version).toMatchObject({ code: 0, stdout: `${VERSION}\n` });
});
