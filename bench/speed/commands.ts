import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { CacheComparison } from '../../src/attribution/compare.ts';
import type { Replay } from '../../src/replay/replay.ts';
import { CLI, runNode, serve } from '../rig/child.ts';
import { answered } from '../rig/replies.ts';
import { defer, type Findings, size, unmet } from '../rig/suite.ts';
import { startWire } from '../rig/wire.ts';
import { type Cost, type Measurement, median, rowsOf, SCALES } from './table.ts';
import { conversationAt } from './traffic.ts';

const READ_FILES = 'for (const file of process.argv.slice(1)) fs.readFileSync(file)';
const PARSE_FILES = 'for (const file of process.argv.slice(1)) JSON.stringify(JSON.parse(fs.readFileSync(file)))';
const TURNS = 20;

function scratchFile(name: string) {
  const folder = mkdtempSync(join(tmpdir(), 'cachelatch-bench-'));
  defer(() => rmSync(folder, { recursive: true }));
  return join(folder, name);
}

/** The median of whole runs, Node's start included, since that is what a user waits for. */
async function timeCommand(runs: number, ...args: string[]) {
  const all: Awaited<ReturnType<typeof runNode>>[] = [];
  while (all.length < runs) all.push(await runNode(...args));
  const { code, stdout, stderr } = all[0]!;
  if (code !== 0 && !stdout) throw new Error(`${args.join(' ')} ended with ${code}: ${stderr}`);
  const cost: Cost = { cpuMs: median(all.map(({ cpuMs }) => cpuMs)), addedMs: median(all.map(({ ms }) => ms)) };
  return { cost, stdout };
}

export async function diff(): Promise<Findings> {
  const measurements: Measurement[] = [];
  const misses: string[] = [];
  for (const scale of SCALES) {
    const conversation = conversationAt(scale);
    const files = [scratchFile('a.json'), scratchFile('b.json')] as const;
    writeFileSync(files[0], conversation.next().body);
    const { body } = conversation.next();
    body.write('Looking', body.indexOf('Reading on.', body.length >> 1));
    writeFileSync(files[1], body);
    const { cost, stdout } = await timeCommand(3, CLI, 'diff', '--json', ...files);
    const cause = (JSON.parse(stdout) as CacheComparison).reason?.cause;
    if (cause !== 'history_changed') misses.push(`an edit of the history was reported as ${cause}`);
    const pipe = (await timeCommand(3, '-e', READ_FILES, ...files)).cost;
    const parse = (await timeCommand(3, '-e', PARSE_FILES, ...files)).cost;
    measurements.push({ input: `two files of ${size(body.length)}`, ours: cost, pipe, parse });
  }
  return {
    rows: rowsOf('`diff`', measurements),
    misses,
    notes: ['figures are for the whole command; its pipe is Node reading both files, and its parse also parses them'],
  };
}

export async function replay(): Promise<Findings> {
  const wire = await startWire();
  const measurements: Measurement[] = [];
  const misses: string[] = [];
  for (const scale of SCALES) {
    const file = scratchFile('capture.jsonl');
    const proxy = await serve(wire.url, '--capture', file);
    let [sent, bytes] = [0, 0];
    while (sent < 2 * TURNS * scale) {
      const conversation = conversationAt(1);
      for (let turn = 0; turn < TURNS; turn++, sent++) {
        const ask = conversation.next();
        bytes += ask.body.length;
        await wire.complete(proxy.url, answered(ask));
      }
    }
    proxy.kill('SIGTERM');
    await proxy.exited;
    const { cost, stdout } = await timeCommand(1, CLI, 'replay', '--json', file);
    const { requests, policies } = JSON.parse(stdout) as Replay;
    misses.push(
      ...unmet({
        [`it played ${requests} of ${sent} requests`]: requests === sent,
        'a policy was not billed for every request': policies.every(({ bill }) => bill.requests >= sent),
      }),
    );
    measurements.push({
      input: `${sent} requests of ${size(bytes / sent)}, ${size(statSync(file).size)} captured`,
      ours: cost,
    });
  }
  return { rows: rowsOf('`replay`', measurements), misses, notes: ['figures are for the whole command'] };
}
