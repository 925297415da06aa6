import { LRUCache } from 'lru-cache';
import type { Block } from './block.ts';
import { ARRAY, type Cursor, Unreadable } from './cursor.ts';
import { type Hash, hashBytes, mix } from './hash.ts';

export const MAX_BLOCKS = 100_000;

/** Blocks, and where each one starts in the body. */
export interface Section {
  blocks: Block[];
  starts: number[];
}

/** Consecutive tools or messages that were indexed before. Only a digest of their bytes is kept. */
interface Run {
  length: number;
  digest: Hash;
  blocks: Block[];
}

export interface ArrayReader {
  /** Sets the key apart from other credentials' and other sections'. */
  salt: Hash;
  /** A last message carries a marker that will have moved by the next request. */
  keepsLast: boolean;
  /** Reads one element. Offsets count from `origin`. */
  read(cursor: Cursor, origin: number, into: Block[]): void;
}

/** A run is looked up by its first bytes, which reach a tool call's id. */
const OPENING_BYTES = 192;
const MIN_RUN_BYTES = 2048;
const RUNS_PER_BODY = 64;
/** Runs may open alike, as tool lists and first messages do. */
const MAX_VARIANTS = 4;
const BLOCK_BYTES = 260;

const sizeOf = (runs: Run[]): number =>
  runs.reduce((sum, run) => run.blocks.reduce((all, block) => all + BLOCK_BYTES + 8 * block.spelling.length, sum), 200);

/** Spares indexing the part of a body that was sent before: checking a digest costs a tenth of reading it. */
export class RunCache {
  readonly #runs: LRUCache<Hash, Run[]>;

  constructor(maxBytes: number) {
    this.#runs = new LRUCache({ maxSize: maxBytes, sizeCalculation: sizeOf });
  }

  readArray(cursor: Cursor, reader: ArrayReader): Section {
    const { bytes } = cursor;
    const section: Section = { blocks: [], starts: [] };
    const runBytes = Math.max(MIN_RUN_BYTES, bytes.length / RUNS_PER_BODY);
    // Bounds the hashing that look-alike openings can cause.
    let patience = MAX_VARIANTS * bytes.length;
    let fresh: { key: Hash; start: number; end: number; blocks: Block[] } | undefined;
    const flush = (keep: boolean): void => {
      if (!fresh) return;
      const { key, start, end, blocks } = fresh;
      if (keep) this.#keep(key, { length: end - start, digest: hashBytes(bytes, start, end), blocks });
      append(section, blocks, start);
      fresh = undefined;
    };

    for (let more = cursor.enter(ARRAY); more; ) {
      cursor.peek();
      const start = cursor.at;
      const key = mix(reader.salt, hashBytes(bytes, start, Math.min(bytes.length, start + OPENING_BYTES)));
      const run = this.#runs.get(key)?.find(({ length, digest }) => {
        if (start + length > bytes.length || (patience -= length) < 0) return false;
        return hashBytes(bytes, start, start + length) === digest;
      });
      if (run) {
        flush(true);
        append(section, run.blocks, start);
        cursor.at += run.length;
      } else {
        fresh ??= { key, start, end: start, blocks: [] };
        reader.read(cursor, fresh.start, fresh.blocks);
        fresh.end = cursor.at;
      }
      more = cursor.next(ARRAY);
      if (!more) flush(reader.keepsLast);
      else if (fresh && fresh.end - fresh.start >= runBytes) flush(true);
      checkBlockCount(section.blocks.length + (fresh?.blocks.length ?? 0));
    }
    return section;
  }

  #keep(key: Hash, run: Run): void {
    this.#runs.set(key, [run, ...(this.#runs.peek(key)?.slice(0, MAX_VARIANTS - 1) ?? [])]);
  }
}

export function checkBlockCount(count: number): void {
  if (count > MAX_BLOCKS) throw new Unreadable('too_complex', `more than ${MAX_BLOCKS} blocks`);
}

export function append(section: Section, blocks: readonly Block[], origin: number): void {
  for (const block of blocks) {
    section.blocks.push(block);
    section.starts.push(origin + block.offset);
  }
}
