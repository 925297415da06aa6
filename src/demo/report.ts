import { money } from '../inspector/format.ts';
import { change, printCauses, printFeatures } from '../report/summary.ts';
import type { Cell, Terminal } from '../report/terminal.ts';
import { REPAIRS, type Rewrite } from '../telemetry/record.ts';
import type { TotalsSnapshot } from '../telemetry/totals.ts';
import type { Showing } from './compare.ts';

const DEEDS: Record<Rewrite, string> = {
  'tool-order': 'kept the first order of its tools',
  'key-order': 'kept the first order of its keys',
  betas: 'kept its beta on',
  ttl: 'held the TTL steady',
  markers: 'placed cache markers',
  diagnostics: 'asked for diagnostics',
  'repair-system': 'froze the system prompt and appended what changed',
  'repair-tools': 'froze the tool list and appended what changed',
  'repair-history': 'kept sending the cached results',
  'repair-cold-clear': 'had old results cleared while the cache was cold',
};

const NEXT_STEPS = [
  ['the same agents, with the opt-in features', `demo --keep-alive --repair ${REPAIRS.join()}`],
  ['see each break in the inspector', 'demo --watch'],
  ['measure your own agent', 'run -- COMMAND'],
];

function deedsOf({ rewrites, holds, pings }: TotalsSnapshot): string[] {
  const deeds = (Object.keys(rewrites) as Rewrite[]).map((rewrite) => DEEDS[rewrite]);
  if (holds.written) deeds.push(`held ${holds.written} requests until the first had cached their prefix`);
  if (pings.hit) deeds.push(`pinged its cache ${pings.hit === 1 ? 'once' : `${pings.hit} times`}`);
  return deeds;
}

function printBills(terminal: Terminal, showings: readonly Showing[]): void {
  const sum = (route: 'direct' | 'proxied'): number =>
    showings.reduce((total, showing) => total + showing[route].inputDollars, 0);
  const [direct, proxied] = [sum('direct'), sum('proxied')];
  terminal.heading('Input bills');
  terminal.table('llrrr', [
    ['agent', 'habit', 'direct', 'cachelatch'].map((title): Cell => [title, 'dim']),
    ...showings.map(({ script, direct: { inputDollars: before }, proxied: { inputDollars: after } }) => [
      script.name,
      script.habit,
      money(before),
      money(after),
      change(after, before),
    ]),
    [['total', 'bold'], '', [money(direct), 'bold'], [money(proxied), 'bold'], change(proxied, direct)],
  ]);
}

export function printDemo(terminal: Terminal, showings: readonly Showing[], totals: TotalsSnapshot): void {
  printBills(terminal, showings);
  if (totals.wastedPings.count > 0) {
    terminal.paragraph(
      ['These include pings after each agent had finished, since none of them sends an end signal.', 'dim'],
      2,
    );
  }
  terminal.heading('What cachelatch did');
  const deeds = showings.map(({ script, totals: own }): Cell[] => [[script.name, 'green'], deedsOf(own).join('; ')]);
  terminal.table(
    'll',
    deeds.filter(([, text]) => text),
  );
  terminal.heading(totals.breaks.length > 0 ? 'Breaks that remain' : 'No breaks remain');
  for (const { script, totals: own } of showings) printCauses(terminal, own.breaks, script.name);
  printFeatures(terminal, totals);
  terminal.heading('Try next');
  for (const [purpose, command] of NEXT_STEPS) {
    terminal.line([`  # ${purpose}`, 'dim']);
    terminal.line([`  cachelatch ${command}`, 'cyan']);
  }
}
