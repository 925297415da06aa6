import { Command, Option } from 'commander';
import { givenSettings } from '../config/load.ts';
import { SETTINGS, type Settings } from '../config/settings.ts';

type Flags = Record<string, unknown> & { watch?: boolean; target?: string };

/** So that a proxy that is down gets one line now and then, not one for each agent. */
const ERROR_EVERY_MS = 30_000;

function untilStopped(): { signal: AbortSignal; onError: (error: unknown) => void } {
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());
  let quietUntil = 0;
  const onError = (error: unknown): void => {
    if (Date.now() < quietUntil) return;
    quietUntil = Date.now() + ERROR_EVERY_MS;
    const reason = JSON.stringify(error instanceof Error ? error.message.slice(0, 300) : error);
    console.error(`cachelatch: a request failed with ${reason}; the agents go on trying`);
  };
  return { signal: stop.signal, onError };
}

async function playAtTarget(target: string): Promise<void> {
  const { data: url, error } = SETTINGS.upstream.schema.safeParse(target);
  if (error) throw new Error(`--target: ${error.issues[0]?.message}`);
  const { playAt } = await import('../demo/traffic.ts');
  const { signal, onError } = untilStopped();
  console.log(`Sending careless agents' traffic to ${url} with made-up keys. Press Ctrl-C to stop.`);
  await playAt(url, signal, onError);
}

async function keepBusy(settings: Partial<Settings>): Promise<void> {
  const { watch, WATCH_SPEED } = await import('../demo/traffic.ts');
  const { signal, onError } = untilStopped();
  const onOpen = (url: string): void => {
    console.log(`The inspector is at ${url}`);
    console.log(
      `Careless agents are at work, on a clock that runs ${WATCH_SPEED} times as fast. Press Ctrl-C to stop.`,
    );
  };
  await watch(settings, signal, { onOpen, onError });
}

async function compare(settings: Partial<Settings>): Promise<void> {
  const [{ compareBills }, { printDemo }, { Terminal }] = await Promise.all([
    import('../demo/compare.ts'),
    import('../demo/report.ts'),
    import('../report/terminal.ts'),
  ]);
  const terminal = new Terminal(process.stdout);
  terminal.line(['cachelatch demo', 'bold']);
  terminal.paragraph(
    'Each made-up agent does its task twice with the real SDK, against an emulator of the API: once directly, and once through the proxy. Nothing leaves this machine.',
  );
  const { showings, totals } = await compareBills(settings);
  printDemo(terminal, showings, totals);
}

export function demoCommand(): Command {
  const target = new Option('--target <url>', 'send steady traffic to a running proxy until stopped');
  return new Command('demo')
    .description('play careless agents with and without the proxy, and compare the bills; needs no key or network')
    .option('--watch', 'keep the inspector open and busy until stopped')
    .addOption(target.conflicts(['watch', 'repair', 'keepAlive', 'ttl', 'adminPort']))
    .option('--repair <repairs>', SETTINGS.repair.help)
    .option('--keep-alive', 'ping idle conversations')
    .option('--ttl <policy>', SETTINGS.ttl.help)
    .option('--admin-port <port>', "the inspector's port under --watch (default: a free one)")
    .action(async (flags: Flags) => {
      // The SDK takes headers, credentials and logging from these.
      for (const name of Object.keys(process.env)) if (name.startsWith('ANTHROPIC_')) delete process.env[name];
      if (flags.target !== undefined) return playAtTarget(flags.target);
      const settings = givenSettings(flags, {});
      return flags.watch ? keepBusy(settings) : compare(settings);
    });
}
