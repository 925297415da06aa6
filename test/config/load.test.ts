import { Command } from 'commander';
import { expect, test } from 'vitest';
import { withSettingOptions } from '../../src/cli/setting-options.ts';
import { givenSettings } from '../../src/config/load.ts';
import { pointsAt } from '../../src/listen.ts';
import { scratchFile } from '../support/command.ts';
import { proxyBefore } from '../support/rig.ts';
import { scripted } from '../support/scripted.ts';

interface Sources {
  flags?: string;
  env?: NodeJS.ProcessEnv;
  file?: string | Buffer;
}

function load({ flags, env, file }: Sources) {
  const command = withSettingOptions(new Command().exitOverride()).parse(flags?.split(' ') ?? [], { from: 'user' });
  return givenSettings(command.opts(), { ...env, CACHELATCH_CONFIG: file === undefined ? '' : scratchFile(file) });
}

test('flags beat variables, which beat the file, and an empty variable is not set', () => {
  expect(
    load({
      flags: '--port 3 --no-diagnostics',
      env: { CACHELATCH_PORT: '2', CACHELATCH_ADMIN_PORT: '2', CACHELATCH_DIAGNOSTICS: '1', CACHELATCH_MODE: '' },
      file: 'port: 1\nadmin-port: 1\nmode: observe\nshow-diffs: true',
    }),
  ).toEqual({ port: 3, adminPort: 2, mode: 'observe', diagnostics: false, showDiffs: true });
});

test('--config beats its variable', () => {
  expect(load({ flags: `--config ${scratchFile('port: 2')}`, file: 'port: 1\nmode: observe' })).toEqual({ port: 2 });
});

test.each<[Sources, object]>([
  [
    { file: '\ufeff# Ours\r\n\r\nAdmin_Port: "1"\r\nMode: Observe \r\nshowDiffs: Yes\r\nredis:\r\n' },
    { adminPort: 1, mode: 'observe', showDiffs: true },
  ],
  [{ file: '# Ours\rmode: observe\r' }, { mode: 'observe' }],
  [{ file: '# nothing yet\n' }, {}],
  [{ file: 'admin-token: 0012e3' }, { adminToken: '0012e3' }],
  [{ file: `redis-key: ${'1234567890'.repeat(4)}` }, { redisKey: '1234567890'.repeat(4) }],
  [{ file: 'keep-alive-cap: .50' }, { keepAliveCap: 0.5 }],
  [
    { file: 'models: { My-Alias: { Min-Tokens: "512", system_messages: yes, prices: { write-5m: "1.5" } } }' },
    { models: { 'My-Alias': { minTokens: 512, systemMessages: true, prices: { write5m: 1.5 } } } },
  ],
  [{ file: 'clients: { Bot: { Repair: System } }' }, { clients: { Bot: { repair: ['system'] } } }],
  [{ file: 'disable: [ttl, betas]' }, { disable: ['ttl', 'betas'] }],
  [{ env: { CACHELATCH_DISABLE: 'TTL, betas,' } }, { disable: ['ttl', 'betas'] }],
  [{ flags: '--disable ttl --disable betas,hold' }, { disable: ['ttl', 'betas', 'hold'] }],
  [{ flags: '--disable=', file: 'disable: ttl' }, { disable: [] }],
  [{ flags: '--upstream HTTP://Gateway.test/anthropic/' }, { upstream: 'http://gateway.test/anthropic' }],
])('%j reads as %j', (sources, settings) => {
  expect(load(sources)).toEqual(settings);
});

test('the variables that Kubernetes sets for a service named cachelatch are not settings', () => {
  const env = {
    CACHELATCH_PORT: 'tcp://10.0.0.1:8484',
    CACHELATCH_ADMIN_PORT: 'tcp://10.0.0.2:9484',
    CACHELATCH_SERVICE_HOST: '10.0.0.1',
    CACHELATCH_REDIS_SERVICE_PORT_TCP: '6379',
    CACHELATCH_PORT_8484_TCP_PROTO: 'tcp',
  };
  expect(load({ env })).toEqual({});
});

test.each<[Sources, string]>([
  [
    { env: { CACHELATCH_UPSTRAEM: 'CANARY' } },
    'unknown setting CACHELATCH_UPSTRAEM: did you mean CACHELATCH_UPSTREAM?',
  ],
  [{ file: 'admin-prot: 1' }, 'settings.yaml: unknown setting admin-prot: did you mean admin-port?'],
  [{ file: 'admin-port: 1\nadminPort: 2' }, 'settings.yaml: admin-port is given twice'],
  [{ file: 'port: 1\nport: 2' }, 'settings.yaml: Map keys must be unique at line 2'],
  [{ flags: '--port 65536' }, '--port: expected a whole number from 0 to 65535'],
  [{ file: 'upstream-timeout: 5m' }, 'upstream-timeout: expected a whole number from 1 to 86400'],
  [{ file: 'break-threshold: 2.000' }, 'break-threshold: expected a whole number'],
  [{ flags: '--keep-alive-cap 0,5' }, '--keep-alive-cap: expected a number such as 0.5'],
  [{ env: { CACHELATCH_SHOW_DIFFS: 'maybe' } }, 'CACHELATCH_SHOW_DIFFS: expected true or false'],
  [{ flags: '--disable marker' }, '--disable: expected one of tool-order,'],
  [{ flags: '--upstream gateway.test' }, '--upstream: expected an http:// or https:// URL'],
  [{ flags: '--upstream http://a:CANARY@gateway.test' }, '--upstream: expected a URL without a password'],
  [{ file: 'models: { m: { prices: { input: free } } }' }, 'settings.yaml: models.m.prices.input: '],
  [{ file: 'models: { m: { minTokns: 1 } }' }, 'settings.yaml: models.m: Unrecognized key: "minTokns"'],
  [{ file: 'models: { m: { min-tokens: 1, minTokens: 2 } }' }, 'models.m: Unrecognized key: "min-tokens"'],
  [{ file: 'admin-token: "CANARY' }, 'settings.yaml: Missing closing "quote at line 1'],
  [{ file: 'port: 1\nadmin-token: *CANARY' }, 'settings.yaml: a value that starts with * needs quotes'],
  [{ file: 'port=1' }, 'settings.yaml: expected lines of the form "name: value"'],
  [{ file: Buffer.from('port: 1', 'utf16le') }, 'settings.yaml: expected UTF-8 text'],
  [{ flags: '--config missing.yaml' }, 'cannot read the config file missing.yaml: ENOENT'],
])('mistake %# is named in one line, without its value', (sources, words) => {
  expect(() => load(sources)).toThrow(words);
  expect(() => load(sources)).not.toThrow(/\n|CANARY/);
});

test.each([
  ['http://localhost:80/v1', '127.0.0.1', true],
  ['http://[::1]', '0.0.0.0', true],
  ['http://0.0.0.0', 'localhost', true],
  ['https://127.0.0.1', '127.0.0.1', false],
  ['http://gateway.test', '0.0.0.0', false],
])('whether %s comes back to port 80 on %s', (url, host, expected) => {
  expect(pointsAt(url, host, 80)).toBe(expected);
});

test('it does not start in front of itself, or on a taken port', async () => {
  const { url, port } = await scripted();
  for (const own of [{ port }, { adminPort: port }])
    await expect(proxyBefore(url, own)).rejects.toThrow('is this proxy itself');
  await expect(proxyBefore('http://127.0.0.1:1', { port })).rejects.toThrow(
    `${port} is already in use: choose another with --port`,
  );
});
