import { type Clock, systemClock } from '../clock.ts';
import type { Block } from './block.ts';
import { ARRAY, type Cursor, tooMany } from './cursor.ts';
import { type Hash, hashBytes, mix } from './hash.ts';
import { MAX_VARIANTS, type Run, RunShelf } from './run-shelf.ts';

export const MAX_BLOCKS = 100_000;

/** Blocks, and where each one starts in the body. */
export interface Section {
  blocks: Block[];
  starts: number[];
}

/** Elements that are being gathered into a run: bytes from `start` to `end`, and blocks from `from` to `to`. */
interface Stretch {
  key: Hash;
  start: number;
  end: number;
  from: number;
  to: number;
  isAlone: boolean;
  /** The run that it began with, and will replace if it has grown. */
  base: Run | undefined;
}

export interface ArrayReader {
  /** Sets the key apart from other credentials' and other sections'. */
  salt: Hash;
  /** A last message carries a marker that will have moved by the next request. */
  keepsLast: boolean;
  /** Reads one element. */
  read(cursor: Cursor, into: Section): void;
}

/** A run is looked up by its first bytes, which reach a tool call's id. */
const OPENING_BYTES = 192;
/** A run grows to this, or to its share of the body: a longer one saves lookups, and costs more when it is edited. */
const FULL_RUN_BYTES = 8192;
const RUNS_PER_BODY = 32;
const MIN_RUN_BYTES = 400;

function hasMarker({ blocks }: Section, from: number): boolean {
  for (let at = from; at < blocks.length; at++) if (blocks[at]!.marker) return true;
  return false;
}

/** Spares indexing the part of a body that was sent before: checking a digest costs a tenth of reading it. */
export class RunCache {
  readonly #runs: RunShelf;

  constructor(maxBytes: number, clock: Clock = systemClock) {
    this.#runs = new RunShelf(maxBytes, clock);
  }

  readArray(cursor: Cursor, reader: ArrayReader): Section {
    const { bytes } = cursor;
    const section: Section = { blocks: [], starts: [] };
    const fullBytes = Math.max(FULL_RUN_BYTES, bytes.length / RUNS_PER_BODY);
    // Bounds the hashing that look-alike openings can cause.
    let patience = MAX_VARIANTS * bytes.length;
    let stretch: Stretch | undefined;

    for (let more = cursor.enter(ARRAY); more; ) {
      cursor.peek();
      const start = cursor.at;
      const from = section.blocks.length;
      const key = mix(reader.salt, hashBytes(bytes, start, Math.min(bytes.length, start + OPENING_BYTES)));
      const run = this.#runs.find(key, ({ length, digest }) => {
        if (start + length > bytes.length || (patience -= length) < 0) return false;
        return hashBytes(bytes, start, start + length) === digest;
      });
      if (run) {
        append(section, run, start);
        cursor.at += run.length;
      } else reader.read(cursor, section);
      const end = cursor.at;
      const to = section.blocks.length;
      checkBlockCount(to);
      more = cursor.next(ARRAY);
      if (!more && !reader.keepsLast) break;

      // A marker will move, and a first element is often boilerplate, so neither may spoil its neighbours' run.
      const isAlone = run ? run.isAlone : from === 0 || hasMarker(section, from);
      if (stretch && !isAlone && !stretch.isAlone && Math.max(stretch.end - stretch.start, end - start) < fullBytes) {
        stretch.end = end;
        stretch.to = to;
      } else {
        if (stretch) this.#keep(bytes, section, stretch);
        stretch = { key, start, end, from, to, isAlone, base: run };
      }
    }
    if (stretch) this.#keep(bytes, section, stretch);
    return section;
  }

  #keep(bytes: Buffer, { blocks, starts }: Section, { key, start, end, from, to, isAlone, base }: Stretch): void {
    const length = end - start;
    if (length < MIN_RUN_BYTES || length === base?.length || !(base || this.#runs.admits(key))) return;
    const run: Run = {
      blocks: blocks.slice(from, to),
      starts: [],
      length,
      digest: hashBytes(bytes, start, end),
      isAlone,
    };
    for (let at = from; at < to; at++) run.starts.push(starts[at]! - start);
    this.#runs.put(key, run, base);
  }
}

export function checkBlockCount(count: number): void {
  if (count > MAX_BLOCKS) throw tooMany(MAX_BLOCKS, 'blocks');
}

function append(section: Section, { blocks, starts }: Section, origin: number): void {
  for (let at = 0; at < blocks.length; at++) {
    section.blocks.push(blocks[at]!);
    section.starts.push(origin + starts[at]!);
  }
}
