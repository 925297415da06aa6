import { availableParallelism, cpus } from 'node:os';
import { Command, Option } from 'commander';

export interface Findings {
  rows: string[][];
  /** Each limit that was passed, and each way in which the scenario did not do what it claims. */
  misses: string[];
  notes?: string[];
}

export type Scenarios = Record<string, () => Promise<Findings>>;

const cleanups: (() => unknown)[] = [];
const lastCleanups: (() => unknown)[] = [];

/** Runs when the current scenario ends, however it ends. */
export const defer = (cleanup: () => unknown) => void cleanups.push(cleanup);

/** Starts something at its first use, and keeps it until the whole run ends. */
export function shared<Value>(start: () => Promise<Value>) {
  let value: Value | undefined;
  return async () => {
    const earlier = cleanups.length;
    value ??= await start();
    lastCleanups.push(...cleanups.splice(earlier));
    return value;
  };
}

async function cleanUp(pending: (() => unknown)[]) {
  for (const cleanup of pending.splice(0).reverse()) await cleanup();
}

/** The keys whose condition does not hold. */
export const unmet = (checks: Record<string, boolean>) => Object.keys(checks).filter((miss) => !checks[miss]);

export const count = (value: number) => Math.round(value).toLocaleString('en-US');
export const times = (ratio: number) => `${ratio.toFixed(2)}x`;
export const percent = (share: number) => `${(100 * share).toFixed(1)}%`;
export const size = (bytes: number) =>
  bytes < 2 ** 20 ? `${count(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;

const printRow = (cells: string[]) => console.log(`| ${cells.join(' | ')} |`);

/** The command line, the Markdown table, the verdict and the exit code. */
export async function runSuite(script: string, description: string, columns: string[], scenarios: Scenarios) {
  const names = Object.keys(scenarios);
  const { only } = new Command(`npm run ${script} --`)
    .description(description)
    .addOption(new Option('--only <names...>', 'run only these scenarios').choices(names).default(names, 'all'))
    .parse()
    .opts<{ only: string[] }>();

  console.log(`${description}\nNode ${process.versions.node} on ${availableParallelism()} x ${cpus()[0]?.model}.\n`);
  printRow(columns);
  printRow(columns.map(() => '---'));
  const notes: string[] = [];
  const misses: string[] = [];
  for (const name of only) {
    const found = await scenarios[name]!().catch((error): Findings => ({ rows: [], misses: [String(error)] }));
    await cleanUp(cleanups);
    found.rows.forEach(printRow);
    notes.push(...(found.notes ?? []).map((note) => `- ${name}: ${note}`));
    misses.push(...found.misses.map((miss) => `MISS ${name}: ${miss}`));
  }
  await cleanUp(lastCleanups);
  if (notes.length > 0) console.log(`\n${notes.join('\n')}`);
  console.log(`\n${misses.join('\n') || 'PASS: every check held'}\nTook ${count(process.uptime())} s.`);
  process.exitCode = misses.length > 0 ? 1 : 0;
}

/** Calls `task` with each number below `total`, in order and `width` at a time. */
export async function inParallel(total: number, width: number, task: (index: number) => Promise<unknown>) {
  let next = 0;
  await Promise.all(
    Array.from({ length: width }, async () => {
      while (next < total) await task(next++);
    }),
  );
}
