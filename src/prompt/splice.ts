import { Cursor, OBJECT, type Word } from './cursor.ts';

/** Replaces the bytes from `start` up to `end`. */
export interface Splice {
  start: number;
  end: number;
  insert: Buffer;
}

/** `start` and `end` span the value. */
export interface Member {
  key: Word;
  keyStart: number;
  start: number;
  end: number;
}

const NOTHING = Buffer.alloc(0);

export const insertion = (at: number, text: string): Splice => ({ start: at, end: at, insert: Buffer.from(text) });

/** The result as slices of the original, which is not copied. Insertions at one place keep their order. */
export function applySplices(bytes: Buffer, splices: readonly Splice[]): Buffer[] {
  const pieces: Buffer[] = [];
  let at = 0;
  for (const { start, end, insert } of splices.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    if (start < at) throw new RangeError('splices overlap');
    pieces.push(bytes.subarray(at, start), insert);
    at = end;
  }
  pieces.push(bytes.subarray(at));
  return pieces.filter((piece) => piece.length > 0);
}

export const lengthOf = (pieces: readonly Buffer[]): number => pieces.reduce((sum, piece) => sum + piece.length, 0);

/** The members of the object at `at`. */
export function readMembers(bytes: Buffer, at: number): Member[] {
  const cursor = new Cursor(bytes, at);
  const members: Member[] = [];
  for (let more = cursor.enter(OBJECT); more; more = cursor.next(OBJECT)) {
    cursor.peek();
    const keyStart = cursor.at;
    const key = cursor.key();
    const start = cursor.at;
    cursor.skip();
    members.push({ key, keyStart, start, end: cursor.at });
  }
  return members;
}

/** Sets a member of an object that has others, or removes it for `undefined`. */
export const editMember = (members: readonly Member[], key: string, value: unknown): Splice[] =>
  editMemberJson(members, key, JSON.stringify(value));

export function editMemberJson(members: readonly Member[], key: string, json: string | undefined): Splice[] {
  const index = members.findIndex((member) => member.key.text === key);
  const member = members[index];
  if (!member) return json === undefined ? [] : [insertion(members.at(-1)!.end, `,${JSON.stringify(key)}:${json}`)];
  if (json !== undefined) return [{ start: member.start, end: member.end, insert: Buffer.from(json) }];
  const previous = members[index - 1];
  if (previous) return [{ start: previous.end, end: member.end, insert: NOTHING }];
  return [{ start: member.keyStart, end: members[1]?.keyStart ?? member.end, insert: NOTHING }];
}
