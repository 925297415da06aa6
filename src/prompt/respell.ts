import { ARRAY, Cursor, OBJECT } from './cursor.ts';
import { elementPath, memberPath } from './fingerprint.ts';

interface Piece {
  start: number;
  end: number;
  rank: number | undefined;
}

/**
 * A copy of a block with its keys in the order of `spelling`. Whole members only trade places, so no value can change.
 * Keys that `spelling` lacks stay where they are, and duplicates keep their order.
 */
export function respell(block: Buffer, spelling: ArrayLike<number>): Buffer {
  const ranks = new Map<number, number>();
  for (let index = spelling.length - 1; index >= 0; index--) ranks.set(spelling[index]!, index);
  const result = Buffer.from(block);
  const cursor = new Cursor(block);

  const visit = (path: number): void => {
    const bracket = cursor.peek();
    if (bracket !== OBJECT && bracket !== ARRAY) return cursor.leaf();
    const members: Piece[] = [];
    for (let more = cursor.enter(bracket), index = 0; more; more = cursor.next(bracket), index++) {
      cursor.peek();
      const start = cursor.at;
      const own = bracket === OBJECT ? memberPath(path, cursor.key()) : elementPath(path, index);
      visit(own);
      if (bracket === OBJECT) members.push({ start, end: cursor.at, rank: ranks.get(own) });
    }
    reorder(result, members);
  };
  visit(0);
  return result;
}

/** Inner objects are done first and keep their length, so the spans of the original still hold. */
function reorder(bytes: Buffer, members: Piece[]): void {
  const ranked = members.filter(({ rank }) => rank !== undefined);
  const sorted = ranked.toSorted((a, b) => a.rank! - b.rank!);
  if (sorted.every((member, index) => member === ranked[index])) return;
  const origin = members[0]!.start;
  const before = Buffer.from(bytes.subarray(origin, members.at(-1)!.end));
  let at = origin;
  let taken = 0;
  members.forEach((slot, index) => {
    const { start, end } = slot.rank === undefined ? slot : sorted[taken++]!;
    at += before.copy(bytes, at, start - origin, end - origin);
    at += before.copy(bytes, at, slot.end - origin, (members[index + 1]?.start ?? slot.end) - origin);
  });
}
