import type { CacheComparison } from '../attribution/compare.ts';
import { money, whole } from '../inspector/format.ts';
import type { Terminal } from './terminal.ts';

const CONTEXT = 30;
const EXCERPT = 90;

function printExcerpt(terminal: Terminal, { before, after }: { before: string; after: string }): void {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const from = Math.max(0, same - CONTEXT);
  const shown = (text: string): string => JSON.stringify(text.slice(from, from + EXCERPT));
  terminal.line([`    - ${shown(before)}`, 'red']);
  terminal.line([`    + ${shown(after)}`, 'green']);
}

export function printComparison(terminal: Terminal, a: string, b: string, comparison: CacheComparison): void {
  const { result, cachedTokens, cachedThrough, readTokens, lostTokens, dollars, reason, also } = comparison;
  const cache = `about ${whole(cachedTokens)} tokens, through ${cachedThrough}`;
  if (result === 'hit') terminal.line(['Hit. ', 'green'], `${b} reads all that ${a} cached: ${cache}.`);
  else if (result === 'uncached') terminal.line(['Miss. ', 'red'], `${a} caches nothing for ${b} to read.`);
  else {
    const price = dollars === undefined ? 'on an unpriced model' : `which cost ${money(dollars)} more than a read`;
    terminal.line(['Miss. ', 'red'], `${a} cached ${cache}.`);
    terminal.line(`${b} reads ${whole(readTokens)} of them and loses ${whole(lostTokens)}, ${price}.`);
  }
  if (reason) {
    terminal.line();
    terminal.line('  ', [reason.cause, 'yellow'], `: ${reason.summary}`);
    if (reason.excerpt) printExcerpt(terminal, reason.excerpt);
    terminal.paragraph(`Fix: ${reason.fix}`, 2);
  }
  if (also.length > 0)
    terminal.heading(result === 'hit' ? 'Differences not known to cost anything' : 'Other differences');
  for (const { cause, summary } of also) terminal.line(`  ${cause}: ${summary}`);
}
