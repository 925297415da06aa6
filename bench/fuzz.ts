import { randomInt } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { Trial } from '../test/support/rewrite-oracle.ts';
import { checkUsage } from '../test/support/usage-oracle.ts';

const MUTANTS = 8;
const MAX_FINDINGS = 10;

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(text);
}

const { seconds, seed: first } = new Command('npm run fuzz --')
  .description('checks the index, the rewrites and the usage reader against JSON.parse, on generated and damaged input')
  .option('--seconds <n>', 'how long to run', wholeNumber, 60)
  .option('--seed <n>', 'the first seed', wholeNumber, randomInt(2 ** 30))
  .parse()
  .opts<{ seconds: number; seed: number }>();

const trial = new Trial();
const deadline = performance.now() + seconds * 1000;
let [seed, streams, findings] = [first, 0, 0];

function report(error: unknown, body?: Buffer): void {
  findings++;
  console.log(`--seed ${seed} --seconds 0: ${error instanceof Error ? error.stack?.slice(0, 800) : String(error)}`);
  if (!body) return;
  const file = join(mkdtempSync(join(tmpdir(), 'cachelatch-fuzz-')), 'body.json');
  writeFileSync(file, body);
  console.log(`The body is in ${file}`);
}

do {
  await trial.play(seed, MUTANTS).catch((error) => report(error, trial.latest));
  streams += (await checkUsage(seed, 2 * MUTANTS).catch(report)) ?? 0;
  seed++;
} while (performance.now() < deadline && findings < MAX_FINDINGS);

const { bodies, invalid, rewritten, rewrittenInvalid } = trial.counts;
console.log(
  `Seeds ${first} to ${seed - 1}: ${bodies} bodies (${invalid} not JSON), ${rewritten + rewrittenInvalid} rewrites ` +
    `(${rewrittenInvalid} of bodies that were not JSON), ${streams} streams. Findings: ${findings}.`,
);
process.exitCode = Number(findings > 0);
