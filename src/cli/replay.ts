import { open } from 'node:fs/promises';
import { Command } from 'commander';
import { loadSettings } from '../config/load.ts';
import type { Settings } from '../config/settings.ts';
import { fileError } from '../file-errors.ts';
import type { Replay } from '../replay/replay.ts';
import { progressBar } from '../report/progress.ts';
import { withSettingOptions } from './setting-options.ts';

/** The settings that bear on a bill, apart from those that make the policies. */
const FLAGS: (keyof Settings)[] = ['repair', 'disable', 'keepAliveCap', 'keepAliveHourlyCap', 'breakThreshold'];

async function play(path: string, settings: Settings): Promise<Replay> {
  const { replay } = await import('../replay/replay.ts');
  const file = await open(path);
  const progress = progressBar(process.stderr, (await file.stat()).size);
  const input = file.createReadStream();
  try {
    return await replay(input, settings, progress.update);
  } finally {
    progress.clear();
    input.destroy();
  }
}

export function replayCommand(): Command {
  const command = new Command('replay')
    .description('play a capture under each policy, offline, and compare the bills')
    .argument('<file>', 'written by serve --capture')
    .option('--json', 'print the result as JSON');
  return withSettingOptions(command, FLAGS).action(async (path: string, flags: Record<string, unknown>) => {
    const settings = loadSettings(flags, process.env);
    const result = await play(path, settings).catch((error: unknown) => {
      throw fileError('replay', path, error);
    });
    const { caveatsOf, printReplay } = await import('../report/replay.ts');
    const { Terminal } = await import('../report/terminal.ts');
    if (flags.json) console.log(JSON.stringify({ version: 1, ...result }, undefined, 2));
    else printReplay(new Terminal(process.stdout), result);
    for (const caveat of caveatsOf(result)) new Terminal(process.stderr).line(`cachelatch: ${caveat}`);
  });
}
