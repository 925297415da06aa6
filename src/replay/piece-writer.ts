import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { ARRAY, Cursor, OBJECT } from '../prompt/cursor.ts';
import { type Scribe, transcribe, wholeKey } from '../prompt/transcribe.ts';
import { type Piece, type RequestLine, sizeOf, WINDOW_BYTES } from './format.ts';

/** A value this short costs less to repeat than to refer to. */
const INLINE_BYTES = 64;

/** Scrubs request bodies, each value only when it is first seen. It remembers hashes, not text. */
export class PieceWriter {
  readonly #scribe: Scribe;
  readonly #known = new LRUCache<string, number>({ maxSize: WINDOW_BYTES });
  /** What the body at hand has added, by its key in `#known`. */
  readonly #added = new Map<string, Piece>();
  #serial = 0;

  constructor(scribe: Scribe) {
    this.#scribe = scribe;
  }

  /** Throws `Unreadable`. */
  encode(json: Buffer): Pick<RequestLine, 'pieces' | 'body'> {
    const cursor = new Cursor(json);
    const body: RequestLine['body'] = [];
    try {
      for (let more = cursor.enter(OBJECT); more; more = cursor.next(OBJECT)) {
        const [key, scribe] = this.#scribe.member(wholeKey(cursor));
        body.push([key, this.#member(cursor, key, scribe)]);
      }
      cursor.finish();
      return { pieces: [...this.#added.values()], body };
    } catch (error) {
      // They will not be written, so nothing may refer to them.
      for (const key of this.#added.keys()) this.#known.delete(key);
      throw error;
    } finally {
      this.#added.clear();
    }
  }

  #member(cursor: Cursor, key: string, scribe: Scribe): string | number {
    if (cursor.peek() !== ARRAY) {
      const bytes = nextValue(cursor);
      return bytes.length > INLINE_BYTES ? this.#value(bytes, key, scribe) : transcribe(new Cursor(bytes), scribe);
    }
    let list = 0;
    for (let more = cursor.enter(ARRAY); more; more = cursor.next(ARRAY)) {
      const [before, item] = [list, this.#value(nextValue(cursor), key, scribe)];
      list = this.#piece(`${before} ${item}`, (id) => [id, before, item]);
    }
    return list;
  }

  #value(bytes: Buffer, key: string, scribe: Scribe): number {
    return this.#piece(hash('sha256', bytes, 'base64') + key, (id) => [id, transcribe(new Cursor(bytes), scribe)]);
  }

  #piece(key: string, make: (id: number) => Piece): number {
    const known = this.#known.get(key) ?? this.#added.get(key)?.[0];
    if (known !== undefined) return known;
    const piece = make(++this.#serial);
    this.#known.set(key, piece[0], { size: sizeOf(piece) });
    this.#added.set(key, piece);
    return piece[0];
  }
}

function nextValue(cursor: Cursor): Buffer {
  cursor.peek();
  const start = cursor.at;
  cursor.skip();
  return cursor.bytes.subarray(start, cursor.at);
}
