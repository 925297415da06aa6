import { diffArrays } from 'diff';
import { recordOf, stringOf } from '../api/json.ts';
import type { FrozenBlock } from './frozen.ts';
import type { News } from './head.ts';
import type { Insert, LineEdit } from './pins.ts';

const PREAMBLE =
  'The system prompt has changed. Lines marked "-" no longer apply, and lines marked "+" now do. All else still holds.';
/** Past this many changed lines the search gives up, and the whole text counts as replaced. */
const MAX_CHANGED_LINES = 400;

function linesOf(blocks: readonly FrozenBlock[]): string[] | undefined {
  const texts = blocks
    .map(({ json }): unknown => JSON.parse(json))
    .map((block) => stringOf(block) ?? stringOf(recordOf(block).text));
  return texts.every((text) => text !== undefined) ? texts.flatMap((text) => text.split('\n')) : undefined;
}

function editsBetween(before: string[], after: string[]): LineEdit[] {
  const changes = diffArrays(before, after, { maxEditLength: MAX_CHANGED_LINES });
  if (!changes) return [[0, before.length, after]];
  const edits: LineEdit[] = [];
  let at = 0;
  for (const { added, removed, value } of changes) {
    const last = edits.at(-1);
    const edit: LineEdit = last && last[0] + last[1] === at ? last : [at, 0, []];
    if (added) edit[2] = edit[2].concat(value);
    else at += value.length;
    if (removed) edit[1] += value.length;
    if ((added || removed) && edit !== last) edits.push(edit);
  }
  return edits;
}

function applied(lines: string[], edits: readonly LineEdit[]): string[] {
  return edits.reduceRight(
    (result, [at, count, added]) => result.slice(0, at).concat(added, result.slice(at + count)),
    lines,
  );
}

/** Only the lines that changed since the model was last told, each beside what it replaces. */
export function systemNews(
  frozen: readonly FrozenBlock[],
  told: readonly Insert[],
  current: readonly FrozenBlock[],
): News | undefined {
  const [first, after] = [linesOf(frozen), linesOf(current)];
  if (!first || !after) return undefined;
  const before = told.reduce((lines, { edits = [] }) => applied(lines, edits), first);
  const edits = editsBetween(before, after);
  if (edits.length === 0) return { blocks: '', summary: '' };
  const hunks = edits.flatMap(([at, count, added]) => [
    `@@ line ${at + 1}`,
    ...before.slice(at, at + count).map((line) => `- ${line}`),
    ...added.map((line) => `+ ${line}`),
  ]);
  const [removed, added] = [
    edits.reduce((sum, edit) => sum + edit[1], 0),
    edits.reduce((sum, edit) => sum + edit[2].length, 0),
  ];
  return {
    blocks: JSON.stringify({ type: 'text', text: [PREAMBLE, ...hunks].join('\n') }),
    edits,
    summary: `system prompt lines: ${removed} withdrawn, ${added} added`,
  };
}
