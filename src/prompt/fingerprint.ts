import type { Ttl } from '../api/cache.ts';
import { isRecord } from '../api/json.ts';
import {
  ARRAY,
  bitsOf,
  type Cursor,
  checkDepth,
  OBJECT,
  parseSpan,
  TRUE,
  Unreadable,
  type Word,
  wordOf,
} from './cursor.ts';
import { HASH_RANGE, type Hash, hashBytes, mix, mix32 } from './hash.ts';

export interface Marker {
  readonly ttl: Ttl;
  /** As the client gave them, `scope` and other unknown ones included. */
  readonly fields: Readonly<Record<string, unknown>>;
}

const MAX_MARKER_BYTES = 1024;
/** An image costs about 1,600 tokens however large it is, and a PDF far less than its base64. */
const MEDIA_BYTES = 6400;
const MEDIA_BYTES_PER_BYTE = 1 / 50;
const BASE64 = wordOf('base64').spelled;
const MEDIA_SOURCES = [BASE64, wordOf('url').spelled, wordOf('file').spelled];

/** The keys under these are the user's own. */
const OPENS_DATA = bitsOf('input', 'input_schema', 'input_examples', 'configs', 'trigger');
const [MARKER, SOURCE, TYPE, DEFER] = [
  bitsOf('cache_control'),
  bitsOf('source'),
  bitsOf('type'),
  bitsOf('defer_loading'),
];

export const memberPath = (path: number, key: Word): number => mix32(path, key.hash);
export const elementPath = (path: number, index: number): number => mix32(~path, index);

/** Undefined for `null`. */
export function readMarker(cursor: Cursor): Marker | undefined {
  const start = cursor.at;
  cursor.skip();
  const fields = cursor.at - start <= MAX_MARKER_BYTES && parseSpan(cursor.bytes, start, cursor.at);
  if (fields === null) return undefined;
  const ttl = isRecord(fields) && (fields.ttl ?? '5m');
  if (isRecord(fields) && (ttl === '5m' || ttl === '1h')) return { ttl, fields };
  throw new Unreadable('malformed', `expected a cache_control with a ttl of 5m or 1h at byte ${start}`);
}

/**
 * Adds up one block's leaves, each mixed with its path, so that neither whitespace nor key order shows in `sum`.
 * The order of the keys that the cache does care about is kept apart, in `spelling`.
 */
export class Fingerprint {
  sum: Hash = 0;
  /** The paths of the keys inside user data, as they came. */
  readonly spelling: number[] = [];
  /** Bytes that turn into tokens. */
  bytes = 0;
  /** The hash of the latest leaf. */
  lastLeaf: Hash = 0;
  hasMedia = false;
  defersTool = false;
  nestedMarkers: Marker[] | undefined;
  readonly #cursor: Cursor;
  /** The latest `type` in the object that is being read. */
  #type: Hash = 0;

  constructor(cursor: Cursor) {
    this.#cursor = cursor;
  }

  add(path: number, leaf: Hash): void {
    this.lastLeaf = leaf;
    this.sum += mix(leaf, path);
    if (this.sum >= HASH_RANGE) this.sum -= HASH_RANGE;
  }

  /** Reads the value of `key`. Inside user data no key is special, `cache_control` least of all. */
  member(path: number, key: Word, inData: boolean, depth: number): void {
    const own = memberPath(path, key);
    if (inData) {
      this.spelling.push(own);
      this.#value(own, true, depth);
    } else if (key.bit === MARKER) return this.#nestedMarker();
    else if (key.bit === SOURCE) this.#source(own, depth);
    else {
      this.defersTool ||= key.bit === DEFER && this.#cursor.peek() === TRUE;
      this.#value(own, (key.bit & OPENS_DATA) !== 0, depth);
      if (key.bit === TYPE) this.#type = this.lastLeaf;
    }
    this.bytes += key.text.length + 4;
  }

  /** A source is also a search result's address, or a document's plain text, which costs what any text does. */
  #source(path: number, depth: number): void {
    const before = this.bytes;
    this.#type = 0;
    this.#value(path, false, depth);
    const size = this.bytes - before;
    this.hasMedia ||= MEDIA_SOURCES.includes(this.#type);
    if (this.#type === BASE64 && size > MEDIA_BYTES) this.bytes = before + MEDIA_BYTES + size * MEDIA_BYTES_PER_BYTE;
    this.#type = 0;
  }

  #nestedMarker(): void {
    const marker = readMarker(this.#cursor);
    if (marker) (this.nestedMarkers ??= []).push(marker);
  }

  #value(path: number, inData: boolean, depth: number): void {
    const cursor = this.#cursor;
    const bracket = cursor.peek();
    if (bracket !== OBJECT && bracket !== ARRAY) {
      const start = cursor.at;
      cursor.leaf();
      this.bytes += cursor.at - start;
      return this.add(path, hashBytes(cursor.bytes, start, cursor.at));
    }
    checkDepth(depth);
    let count = 0;
    for (let more = cursor.enter(bracket); more; more = cursor.next(bracket), count++) {
      if (bracket === OBJECT) this.member(path, cursor.key(), inData, depth + 1);
      else this.#value(elementPath(path, count), inData, depth + 1);
    }
    if (count === 0) this.add(path, bracket);
  }
}
