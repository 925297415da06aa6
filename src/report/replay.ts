import { duration, money, percent, plural, whole } from '../inspector/format.ts';
import type { PolicyResult, Replay } from '../replay/replay.ts';
import { costliestFirst } from '../telemetry/totals.ts';
import { change, PRICING_HINT, printCauses } from './summary.ts';
import type { Cell, Terminal } from './terminal.ts';

const TOP_CAUSES = 3;

const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);

/** What the bills leave out, a sentence each. */
export function caveatsOf({ omissions, policies }: Replay): string[] {
  const { cutOffLine, damagedLines, firstDamagedLine, incomplete, skipped, unanswered } = omissions;
  const leftOut = (count: number, why: string) => count > 0 && `Left out: ${plural(count, 'request')} ${why}.`;
  return [
    cutOffLine && `Line ${cutOffLine}, the last, is cut off. The rest was used.`,
    damagedLines && `Skipped ${plural(damagedLines, 'unreadable line')}, starting with line ${firstDamagedLine}.`,
    leftOut(incomplete, 'whose text was on a damaged or missing line'),
    leftOut(skipped, 'that the proxy served but could not capture'),
    leftOut(unanswered, 'that failed, or whose reply is not in the file'),
    ...policies.map(({ policy, refused }) =>
      leftOut(refused.count, `that the emulator refused under ${policy}, the first with "${refused.first}"`),
    ),
  ].filter((caveat) => typeof caveat === 'string');
}

export function printReplay(terminal: Terminal, replay: Replay): void {
  const { requests, durationMs, tokens, policies } = replay;
  const direct = policies[0]!;
  // Dollars would leave the unpriced models out, and could rank the policies wrongly.
  const isPriced = direct.bill.unpricedRequests === 0;
  const costOf = ({ bill }: PolicyResult): number => (isPriced ? bill.inputDollars : Math.round(bill.inputUnits));
  const best = policies.reduce((a, b) => (costOf(b) < costOf(a) ? b : a));

  terminal.line(`Replayed ${plural(requests, 'request')} over ${duration(durationMs)} against the emulator.`);
  terminal.paragraph([
    `It counts ${whole(tokens.emulated)} input tokens where the upstream counted ${whole(tokens.captured)}.`,
    'dim',
  ]);
  terminal.heading(isPriced ? 'Input bills, pings included' : 'Input bills in plain input tokens, pings included');
  terminal.table('lrrrrrl', [
    ['policy', 'bill', '', 'hit rate', 'breaks', 'pings', 'serve with'].map((title): Cell => [title, 'dim']),
    ...policies.map((result): Cell[] => [
      result === best ? [result.policy, 'bold'] : result.policy,
      isPriced ? money(costOf(result)) : whole(costOf(result)),
      result === direct ? '' : change(costOf(result), costOf(direct)),
      percent(result.totals.hitRate),
      whole(sum(result.totals.breaks.map(({ count }) => count))),
      whole(sum(Object.values(result.totals.pings))),
      [result === direct ? '' : result.flags || 'no flags', 'cyan'],
    ]),
  ]);
  if (!isPriced)
    terminal.paragraph([`Unpriced: ${direct.totals.unpriced.models.join(', ')}. ${PRICING_HINT}`, 'dim'], 2);

  for (const result of new Set([direct, best])) {
    const causes = [...result.totals.breaks, ...result.totals.misses].sort(costliestFirst).slice(0, TOP_CAUSES);
    const where = result === direct ? 'without the proxy' : `left under ${result.policy}, the cheapest`;
    terminal.heading(causes.length > 0 ? `Top causes ${where}` : `No loss ${where}`);
    printCauses(terminal, causes);
  }
}
