import { ARRAY, type Cursor, checkDepth, OBJECT, parseSpan, QUOTE } from './cursor.ts';

/** Says what to write in place of a value's leaves and keys. */
export interface Scribe {
  string(text: string): string;
  /** A number, `true`, `false` or `null`, as it was spelled. */
  scalar(spelling: string): string;
  /** The key to write, and the scribe of its value. */
  member(key: string): [key: string, scribe: Scribe];
}

export const VERBATIM: Scribe = {
  string: (text) => text,
  scalar: (spelling) => spelling,
  member: (key) => [key, VERBATIM],
};

/** Reads a member's key, however long, and stops at its value. */
export function wholeKey(cursor: Cursor): string {
  cursor.peek();
  const start = cursor.at;
  const { text } = cursor.key();
  return text || String(parseSpan(cursor.bytes, start, cursor.bytes.lastIndexOf(QUOTE, cursor.at - 1) + 1));
}

/** Writes a value out again with no whitespace and one spelling of each string. Unlike JSON.parse, it keeps key order. */
export function transcribe(cursor: Cursor, scribe: Scribe, depth = 0): string {
  const opener = cursor.peek();
  const { bytes, at: start } = cursor;
  if (opener !== OBJECT && opener !== ARRAY) {
    cursor.leaf();
    if (opener !== QUOTE) return scribe.scalar(bytes.toString('latin1', start, cursor.at));
    return JSON.stringify(scribe.string(String(parseSpan(bytes, start, cursor.at))));
  }
  checkDepth(depth);
  const items: string[] = [];
  for (let more = cursor.enter(opener); more; more = cursor.next(opener)) {
    if (opener === ARRAY) items.push(transcribe(cursor, scribe, depth + 1));
    else {
      const [key, inner] = scribe.member(wholeKey(cursor));
      items.push(`${JSON.stringify(key)}:${transcribe(cursor, inner, depth + 1)}`);
    }
  }
  return opener === OBJECT ? `{${items.join()}}` : `[${items.join()}]`;
}
