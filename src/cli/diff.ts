import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { Command } from 'commander';
import { MAX_BODY_BYTES } from '../api/limits.ts';
import { ModelCatalog } from '../api/models.ts';
import { loadSettings } from '../config/load.ts';
import { wholeNumber } from '../config/values.ts';
import type { Request } from '../conversation/request.ts';
import { fileError } from '../file-errors.ts';
import { withSettingOptions } from './setting-options.ts';

type Flags = Record<string, unknown> & { json?: boolean; idle: string };

/** As diff(1) has them. */
const EXIT = { hit: 0, miss: 1, trouble: 2 };

async function load(path: string): Promise<Request> {
  const { readSavedRequest } = await import('../attribution/compare-input.ts');
  try {
    const file = await buffer(createReadStream(path, { end: MAX_BODY_BYTES, highWaterMark: 1 << 20 }));
    if (file.length > MAX_BODY_BYTES) throw new Error(`it is over the API's limit of ${MAX_BODY_BYTES / 2 ** 20} MB`);
    return readSavedRequest(file);
  } catch (error) {
    throw fileError('read', path, error);
  }
}

async function diff(a: string, b: string, flags: Flags): Promise<number> {
  const idle = wholeNumber(0).safeParse(flags.idle);
  if (idle.error) throw new Error(`--idle: ${idle.error.issues[0]?.message}`);
  const models = new ModelCatalog(loadSettings(flags, process.env).models);
  const { compareRequests } = await import('../attribution/compare.ts');
  const comparison = compareRequests(await load(a), await load(b), models, 1000 * idle.data);
  if (flags.json) console.log(JSON.stringify({ version: 1, ...comparison }, undefined, 2));
  else {
    const { printComparison } = await import('../report/comparison.ts');
    const { Terminal } = await import('../report/terminal.ts');
    printComparison(new Terminal(process.stdout), a, b, comparison);
  }
  return comparison.result === 'hit' ? EXIT.hit : EXIT.miss;
}

export function diffCommand(): Command {
  const command: Command = new Command('diff')
    .description("say whether and where request B misses request A's cache")
    .argument('<a.json>', 'the earlier request body')
    .argument('<b.json>', 'the later one')
    .option('--idle <seconds>', 'time from the start of A to the start of B', '0')
    .option('--json', 'print the result as JSON')
    .addHelpText('after', '\nExits with 0 for a hit, 1 for a miss, and 2 if it could not compare them.')
    .exitOverride(({ exitCode }) => process.exit(exitCode && EXIT.trouble));
  return withSettingOptions(command, []).action(async (a: string, b: string, flags: Flags) => {
    process.exitCode = await diff(a, b, flags).catch((error: Error) => command.error(error.message));
  });
}
