import { Command, InvalidArgumentError } from 'commander';
import { givenSettings } from '../config/load.ts';
import { SETTING_KEYS, SETTINGS, type Settings } from '../config/settings.ts';
import { type Gates, gateFailures } from '../report/gates.ts';
import { Totals } from '../telemetry/totals.ts';
import { childEnvironment, runChild } from './run-child.ts';
import { withSettingOptions } from './setting-options.ts';

type Flags = Record<string, unknown> & Gates;

/** Settings of a long-lived server. Here the proxy is private to its command, whatever a file or variable says. */
const FIXED = { host: '127.0.0.1', port: 0, adminHost: '127.0.0.1', logLevel: 'silent', logFormat: 'json' } as const;
/** For requests that something which the command left behind still has in flight. */
const GRACE_MS = 1000;

function parseShare(text: string): number {
  const [, number, percent] = /^(\d*\.?\d+)\s*(%?)$/.exec(text.trim()) ?? [];
  const share = Number(number) / (percent ? 100 : 1);
  if (share <= 1) return share;
  throw new InvalidArgumentError('Expected a share such as 0.8, or a percentage such as 80%.');
}

function settingsOf(flags: Flags, env: NodeJS.ProcessEnv): Partial<Settings> {
  const given = givenSettings(flags, env);
  // The command's credential was meant for this address, and must not go anywhere else.
  if (flags.upstream === undefined && env.ANTHROPIC_BASE_URL?.trim()) {
    const { data, error } = SETTINGS.upstream.schema.safeParse(env.ANTHROPIC_BASE_URL);
    if (error) throw new Error(`ANTHROPIC_BASE_URL: ${error.issues[0]?.message}`);
    given.upstream = data;
  }
  return { ...given, ...FIXED, adminPort: flags.adminPort === undefined ? 0 : given.adminPort };
}

async function run(program: string, args: string[], flags: Flags): Promise<number> {
  const settings = settingsOf(flags, process.env);
  const [{ startProxy }, { printSummary }, { Terminal }] = await Promise.all([
    import('../server.ts'),
    import('../report/summary.ts'),
    import('../report/terminal.ts'),
  ]);
  const running = new Totals();
  const proxy = await startProxy(settings, { onRecord: (record) => running.add(record) });
  const { code, failure } = await runChild(program, args, childEnvironment(process.env, proxy.url));
  await proxy.close(GRACE_MS);

  const terminal = new Terminal(process.stderr);
  if (failure) {
    terminal.line(`cachelatch: ${failure}`);
    return code;
  }
  const totals = running.snapshot();
  if (totals.requests > 0) printSummary(terminal, totals);
  else
    terminal.line('cachelatch: no request came through. Does the command take its base URL from ANTHROPIC_BASE_URL?');
  const failures = gateFailures(totals, flags);
  if (failures.length > 0) terminal.line();
  for (const reason of failures) terminal.line(['Failed ', 'red'], reason);
  return code || Number(failures.length > 0);
}

export function runCommand(): Command {
  const command = new Command('run')
    .description('run an agent through a proxy of its own, and print its hit rate, bill and breaks')
    .usage('[options] -- <command> [arguments...]')
    .argument('<command>', 'the agent, which gets ANTHROPIC_BASE_URL; a value already there becomes the upstream')
    .argument('[arguments...]')
    .passThroughOptions()
    .option('--fail-on-break', 'exit with 1 if the cache broke, expected drops apart')
    .option(
      '--min-hit-rate <share>',
      'exit with 1 if less of the input was read from the cache: 0.8 or 80%',
      parseShare,
    )
    .option('--admin-port <port>', 'port of the inspector while the command runs (default: a free one)');
  const keys = SETTING_KEYS.filter((key) => !(key in FIXED) && !key.startsWith('admin') && key !== 'drainTimeout');
  return withSettingOptions(command, keys).action(async (program: string, args: string[], flags: Flags) => {
    process.exitCode = await run(program, args, flags);
  });
}
