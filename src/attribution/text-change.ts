import { isRecord } from '../api/json.ts';
import type { ChangeKind } from './causes.ts';

export interface TextChange {
  /** From the block down to the value that changed, such as ".input.path". */
  path: string;
  offset?: number;
  kind: ChangeKind;
  /** Prompt text: for --show-diffs alone. */
  excerpt: { before: string; after: string };
}

const NEARBY = 20;
const CONTEXT = 120;
const MAX_EXCERPT = 2000;
const SAFE_KEY = /^[A-Za-z_$][\w$-]{0,63}$/;
const MONTH = '(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*';

/** The first that covers the point of change, before and after it, names the change. */
const PATTERNS: [ChangeKind, RegExp][] = [
  ['clock', /(?:\d{4}-\d\d-\d\d[T ])?\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?|\b1[6-9]\d{8}(?:\d{3}|\.\d+)?\b/gi],
  [
    'date',
    new RegExp(
      `\\d{4}-\\d\\d-\\d\\d|\\d{1,4}[/.]\\d{1,2}[/.]\\d{4}|\\b${MONTH} \\d{1,2}(?:\\w\\w)?(?:,? \\d{4})?|\\b\\d{1,2} ${MONTH}(?: \\d{4})?|\\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\\b`,
      'gi',
    ),
  ],
  ['id', /\b(?=[\w-]*\d)(?=[\w-]*[a-z])[\w-]{7,}/gi],
  ['number', /\d+(?:[.,]\d+)*/g],
];

function covers(text: string, pattern: RegExp, at: number): boolean {
  const from = Math.max(0, at - 2 * NEARBY);
  const matches = [...text.slice(from, at + 2 * NEARBY).matchAll(pattern)];
  return matches.some(({ index, 0: match }) => from + index <= at && at <= from + index + match.length);
}

function compareStrings(path: string, before: string, after: string): TextChange {
  let at = 0;
  while (at < before.length && before[at] === after[at]) at++;
  let tail = 0;
  while (tail < Math.min(before.length, after.length) - at && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const changed = before.slice(at, at + 1) + after.slice(at, at + 1);
  const named =
    /\w/.test(changed) && PATTERNS.find(([, pattern]) => covers(before, pattern, at) && covers(after, pattern, at));
  const cut = (text: string): string => {
    const from = Math.max(0, at - CONTEXT);
    // A copy, since a slice would keep the whole text alive.
    return Buffer.from(text.slice(from, Math.min(text.length - tail + CONTEXT, from + MAX_EXCERPT))).toString();
  };
  const offset = Buffer.byteLength(after.slice(0, at));
  return { path, offset, kind: named ? named[0] : 'text', excerpt: { before: cut(before), after: cut(after) } };
}

function compareValues(path: string, before: unknown, after: unknown): TextChange | undefined {
  if (before === after) return undefined;
  if (typeof before === 'string' && typeof after === 'string') return compareStrings(path, before, after);
  if (Array.isArray(before) && Array.isArray(after)) {
    for (let index = 0; index < Math.max(before.length, after.length); index++) {
      const change = compareValues(`${path}[${index}]`, before[index], after[index]);
      if (change) return change;
    }
    return undefined;
  }
  if (isRecord(before) && isRecord(after)) {
    for (const key of new Set([...Object.keys(after), ...Object.keys(before)])) {
      if (key === 'cache_control' && !/\.input(_schema)?\b/.test(path)) continue;
      // A key that is not an identifier may be the user's text.
      const change = compareValues(`${path}.${SAFE_KEY.test(key) ? key : '*'}`, before[key], after[key]);
      if (change) return change;
    }
    return undefined;
  }
  const { excerpt } = compareStrings(path, JSON.stringify(before) ?? '', JSON.stringify(after) ?? '');
  return { path, kind: typeof before === 'number' && typeof after === 'number' ? 'number' : 'text', excerpt };
}

/** The first difference between two parsed blocks. Undefined if either is unknown, or they differ only in spelling. */
export function compareBlocks(before: unknown, after: unknown): TextChange | undefined {
  if (before === undefined || after === undefined) return undefined;
  if (typeof after === 'string') return compareValues('', isRecord(before) ? (before.text ?? before) : before, after);
  return compareValues('', typeof before === 'string' ? { type: 'text', text: before } : before, after);
}
