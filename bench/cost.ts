import { createHash } from 'node:crypto';
import { resolve } from 'node:path';
import { Command } from 'commander';
import { limitsFor, missesIn, POLICIES, type PolicyName, READ_PRICES, type Scores } from './cost/policies.ts';
import { floorOf, START_EVERY_MS, simulate } from './cost/simulate.ts';
import { type Conversation, readTrace } from './cost/trace.ts';

async function score(conversations: readonly Conversation[]): Promise<Scores> {
  const scores: Record<string, number[]> = {};
  for (const read of READ_PRICES) {
    const rates = { read, write5m: 1.25, write1h: 2 };
    const floor = floorOf(conversations, rates);
    for (const [name, policy] of Object.entries(POLICIES)) {
      (scores[name] ??= []).push((await simulate(conversations, policy, rates)) / floor);
    }
  }
  return scores as Scores;
}

function shuffled(conversations: readonly Conversation[], seed: string): Conversation[] {
  return conversations
    .map((conversation, index) => ({ conversation, rank: createHash('sha256').update(`${seed}:${index}`).digest() }))
    .sort((a, b) => a.rank.compare(b.rank))
    .map(({ conversation }) => conversation);
}

function printTable(scores: Scores): void {
  const limits = limitsFor(scores);
  const figures = (values: number[]): string => values.map((value) => value.toFixed(3).padStart(8)).join('');
  const width = Math.max(...Object.keys(scores).map((name) => name.length));
  console.log('Reads at'.padEnd(width) + READ_PRICES.map((read) => `${read}x`.padStart(8)).join(''));
  for (const [name, values] of Object.entries(scores)) {
    const limit = limits[name as PolicyName];
    console.log(name.padEnd(width) + figures(values) + (limit ? `   limits${figures(limit)}` : ''));
  }
}

const command: Command = new Command('npm run bench:cost --')
  .description('Plays a trace through the keep-alive and TTL policy, and prints input bills over the floor')
  .argument('<file>', 'conversations as JSON lines: see docs/cost-benchmark.md')
  .option('--shuffle <seed>', 'start the conversations in a random order')
  .option('--half', 'play only the first half of them')
  .showHelpAfterError()
  .parse();
const [file = ''] = command.args;
const options = command.opts<{ shuffle?: string; half?: boolean }>();

let conversations: Conversation[];
try {
  // npm runs scripts from the package's root, and keeps the caller's folder in INIT_CWD.
  conversations = readTrace(resolve(process.env.INIT_CWD ?? '.', file));
} catch (error) {
  console.error(`Cannot read ${file}: ${(error as Error).message}`);
  process.exit(2);
}
if (options.shuffle !== undefined) conversations = shuffled(conversations, options.shuffle);
if (options.half) conversations = conversations.slice(0, Math.ceil(conversations.length / 2));

const requestCount = conversations.reduce((sum, { requests }) => sum + requests.length, 0);
console.log(
  `${conversations.length} conversations, ${requestCount} requests, as one workload; one starts every ${START_EVERY_MS / 60_000} minutes.`,
);
console.log('Input bills over the floor, which is a cache that never expires, at 5m prices.\n');
const scores = await score(conversations);
printTable(scores);
const misses = missesIn(scores);
console.log(misses.length ? `\nMISS: ${misses.join('; ')}` : '\nPASS: keep-alive and auto are within every limit');
process.exitCode = misses.length ? 1 : 0;
