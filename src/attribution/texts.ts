import { LRUCache } from 'lru-cache';
import type { Clock } from '../clock.ts';
import { parseSpan } from '../prompt/cursor.ts';
import type { Hash } from '../prompt/hash.ts';
import type { Prompt } from '../prompt/prompt.ts';

interface Chunk {
  bytes: Buffer;
  /** For each block: its hash, start and end. */
  index: number[];
}

interface Shelf {
  scope: string;
  chunks: Chunk[];
  extent: number;
  bytes: number;
}

const MAX_BLOCK_BYTES = 1 << 20;
const MAX_AGE_MS = 2 * 3_600_000;
const PURGE_MS = 600_000;
const CHUNK_BYTES = 600;

/**
 * Recent blocks' bytes, in memory only, to say where in a block a change lies and what kind it is. Each block is
 * copied once, when it is first seen. Without them a break still gets its cause and its block.
 */
export class TextCache {
  readonly #shelves: LRUCache<Hash, Shelf>;
  readonly #maxShelfBytes: number;

  constructor(maxBytes: number, clock: Clock) {
    this.#maxShelfBytes = maxBytes / 8;
    this.#shelves = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: ({ bytes }) => bytes,
      ttl: MAX_AGE_MS,
      ttlResolution: 0,
      updateAgeOnGet: true,
      perf: clock,
    });
    const purge = (): void => {
      this.#shelves.purgeStale();
      clock.after(PURGE_MS, purge);
    };
    purge();
  }

  has(scope: string, key: Hash): boolean {
    return this.#shelves.get(key)?.scope === scope;
  }

  /** How many message blocks the request had that was last kept under a key. */
  extent(scope: string, key: Hash): number {
    const shelf = this.#shelves.peek(key);
    return shelf?.scope === scope ? shelf.extent : 0;
  }

  /** Adds the blocks from `from` up to `to` under a key. */
  keep(scope: string, key: Hash, { body, blocks, starts, headCount }: Prompt, from: number, to: number): void {
    if (from >= to) return;
    const origin = starts[from]!;
    const length = starts[to - 1]! + blocks[to - 1]!.size - origin;
    if (length > this.#maxShelfBytes) return;
    // Not from the shared pool, where a small copy would keep a whole slab alive.
    const bytes = Buffer.allocUnsafeSlow(length);
    body.copy(bytes, 0, origin, origin + length);
    const index: number[] = [];
    for (let at = from; at < to; at++) {
      index.push(blocks[at]!.hash, starts[at]! - origin, starts[at]! - origin + blocks[at]!.size);
    }
    const size = CHUNK_BYTES + length + 12 * index.length;
    const earlier = this.#shelves.get(key);
    const fits = earlier?.scope === scope && earlier.bytes + size <= this.#maxShelfBytes;
    const { chunks, bytes: before } = fits ? earlier : { chunks: [] as Chunk[], bytes: 0 };
    chunks.push({ bytes, index });
    this.#shelves.set(key, { scope, chunks, extent: to - headCount, bytes: before + size });
  }

  /** The parsed block with that hash under any of the keys. */
  find(scope: string, keys: readonly (Hash | undefined)[], hash: Hash): unknown {
    const bytes = this.bytesOf(scope, keys, hash);
    return bytes && parseSpan(bytes, 0, bytes.length);
  }

  bytesOf(scope: string, keys: readonly (Hash | undefined)[], hash: Hash): Buffer | undefined {
    for (const key of keys) {
      const shelf = key === undefined ? undefined : this.#shelves.get(key);
      for (const { bytes, index } of shelf?.scope === scope ? shelf.chunks : []) {
        const row = index.findIndex((value, at) => at % 3 === 0 && value === hash);
        const [start = 0, end = 0] = row < 0 ? [] : index.slice(row + 1, row + 3);
        if (end > start && end - start <= MAX_BLOCK_BYTES) return bytes.subarray(start, end);
      }
    }
    return undefined;
  }
}
