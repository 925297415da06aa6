import { promptTokens } from '../api/pricing.ts';
import { BREAK_CAUSES, MISS_CAUSES } from '../attribution/causes.ts';
import { money, percent, plural, whole } from '../inspector/format.ts';
import type { CauseTotal, Counts, TotalsSnapshot } from '../telemetry/totals.ts';
import type { Cell, Terminal } from './terminal.ts';

/** A record's own fix may quote a saving, which is that one request's and would mislead beside a total. */
const CAUSES = { ...BREAK_CAUSES, ...MISS_CAUSES };
/** Less than this is not worth a flag. */
const LEAST_ADVICE_DOLLARS = 0.005;

export const PRICING_HINT = 'Give prices under "models" in a --config file.';

const countsText = (counts: Counts<string>): string =>
  Object.entries(counts)
    .map(([name, count = 0]) => `${name} ×${whole(count)}`)
    .join(', ');

/** How a bill compares with the one without the proxy. */
export function change(bill: number, direct: number): Cell {
  const share = direct > 0 ? Math.round((bill / direct - 1) * 100) : 0;
  if (share === 0) return ['0%', 'dim'];
  return share < 0 ? [`-${-share}%`, 'green'] : [`+${share}%`, 'red'];
}

/** Each cause with its price, its latest case and its fix. `owner` says whose they are. */
export function printCauses(terminal: Terminal, causes: readonly CauseTotal[], owner?: string): void {
  for (const { cause, count, tokens, dollars, expected, summary } of causes) {
    const price = dollars > 0 ? `, ${money(dollars)}` : '';
    terminal.line(
      '  ',
      [cause, expected ? 'cyan' : 'yellow'],
      ` ×${whole(count)}${owner ? ` in ${owner}` : ''}: ${whole(tokens)} tokens${price}`,
      [expected ? ' (expected)' : '', 'dim'],
    );
    terminal.paragraph(summary, 4);
    if (!expected) terminal.paragraph([`Fix: ${CAUSES[cause].fix}`, 'dim'], 4);
  }
}

/** What each opt-in feature saved, or would have. */
export function printFeatures(terminal: Terminal, { features }: TotalsSnapshot): void {
  for (const enabled of [true, false]) {
    const shown = features.filter(
      (total) => total.enabled === enabled && (enabled || total.net >= LEAST_ADVICE_DOLLARS),
    );
    if (shown.length === 0) continue;
    terminal.heading(enabled ? 'Opt-in features (estimates)' : 'Worth turning on (estimates)');
    const verb = (net: number): string => (enabled ? (net < 0 ? 'lost' : 'saved') : 'would have saved');
    terminal.table(
      'llrl',
      shown.map(({ flag, saved, cost, net }) => [
        [flag, 'cyan'],
        verb(net),
        money(Math.abs(net)),
        [cost > 0 ? `net: ${money(saved)} less ${money(cost)} spent` : '', 'dim'],
      ]),
    );
  }
}

function factsOf(totals: TotalsSnapshot): Cell[][] {
  const { requests, tokens, bill, savings, direct, wastedPings, unpriced } = totals;
  const { ok: _ok, ...failures } = totals.outcomes;
  const aside = (text: string): Cell => [text, 'dim'];
  const pings = Object.values(totals.pings).reduce((sum, count) => sum + count, 0);
  const listed = (label: string, text: string): Cell[][] => (text ? [[label, '', text]] : []);
  const parts = `input ${money(bill.input)}, output ${money(bill.output)}`;
  const wasted = `${plural(pings, 'ping')}, of which ${whole(wastedPings.count)} wasted (${money(wastedPings.dollars)})`;
  const dollars: Cell[][] = [
    ['Bill', [money(bill.total), 'bold'], aside(pings > 0 ? `${parts}, pings ${money(bill.keepAlive)}` : parts)],
    ['Saved', money(savings), aside(`an estimate, against ${money(direct)} for input without the proxy`)],
  ];
  return [
    ['Requests', whole(requests), aside(countsText(failures))],
    [
      'Hit rate',
      [percent(totals.hitRate), 'bold'],
      aside(`${whole(tokens.read)} of ${whole(promptTokens(tokens))} input tokens read from the cache`),
    ],
    ...(unpriced.tokens > 0 && bill.total === 0 ? [['Bill', 'unpriced']] : dollars),
    ...(pings > 0 ? [['Keep-alive', money(bill.keepAlive), aside(wasted)]] : []),
    ...listed('Rewrites', countsText(totals.rewrites)),
    ...listed('Holds', countsText(totals.holds)),
    ...listed('Bypassed', countsText(totals.bypasses)),
  ];
}

export function printSummary(terminal: Terminal, totals: TotalsSnapshot): void {
  terminal.heading('cachelatch');
  terminal.table('lrl', factsOf(totals));
  const { tokens, models } = totals.unpriced;
  if (tokens > 0)
    terminal.paragraph([`Unpriced: ${whole(tokens)} tokens of ${models.join(', ')}. ${PRICING_HINT}`, 'dim'], 2);
  terminal.heading(totals.breaks.length > 0 ? 'Cache breaks' : 'No cache breaks');
  printCauses(terminal, totals.breaks);
  if (totals.misses.length > 0) terminal.heading('Sent again but never cached');
  printCauses(terminal, totals.misses);
  printFeatures(terminal, totals);
}
