import { LRUCache } from 'lru-cache';
import type { Clock } from '../clock.ts';
import type { Block } from './block.ts';
import type { Hash } from './hash.ts';

/** Consecutive elements that were indexed before. Of their bytes only a digest is kept. */
export interface Run {
  blocks: Block[];
  /** Counted from the start of the first element. */
  starts: number[];
  length: number;
  digest: Hash;
  /** It is never joined with its neighbours. */
  isAlone: boolean;
}

interface Variants {
  runs: Run[];
  usedAt: number;
}

/** Runs may open alike, as tool lists and first messages do. */
export const MAX_VARIANTS = 4;
const BLOCK_BYTES = 260;
/** A power of two. */
const EVICTIONS_KEPT = 2 ** 18;
const IN_USE_MS = 60_000;
const ADMIT_EVERY = 16;

const slotOf = (key: Hash): number => key & (EVICTIONS_KEPT - 1);

function sizeOf({ runs }: Variants): number {
  let size = 200;
  for (const { blocks } of runs) for (const { spelling } of blocks) size += BLOCK_BYTES + 8 * spelling.length;
  return size;
}

/** Runs by their opening, bounded in bytes. */
export class RunShelf {
  readonly #variants: LRUCache<Hash, Variants>;
  readonly #clock: Clock;
  /** Keys that were pushed out, each until another takes its slot. */
  #evicted: Int32Array | undefined;
  #refused = 0;

  constructor(maxBytes: number, clock: Clock) {
    this.#variants = new LRUCache({
      maxSize: maxBytes,
      sizeCalculation: sizeOf,
      dispose: (_variants, key, reason) => {
        if (reason === 'evict') (this.#evicted ??= new Int32Array(EVICTIONS_KEPT))[slotOf(key)] = key;
      },
    });
    this.#clock = clock;
  }

  find(key: Hash, matches: (run: Run) => boolean): Run | undefined {
    const variants = this.#variants.get(key);
    if (variants) variants.usedAt = this.#clock.now();
    return variants?.runs.find(matches);
  }

  /**
   * Conversations take turns, so if more are live than fit, taking back every run that was pushed out would push out
   * each of the others just before it was needed.
   */
  admits(key: Hash): boolean {
    if (this.#evicted?.[slotOf(key)] !== (key | 0)) return true;
    const oldest = this.#variants.rvalues().next().value;
    return this.#clock.now() - (oldest?.usedAt ?? 0) > IN_USE_MS || ++this.#refused % ADMIT_EVERY === 0;
  }

  put(key: Hash, run: Run, replaced: Run | undefined): void {
    const runs = [run];
    for (const other of this.#variants.peek(key)?.runs ?? []) {
      if (other !== replaced && runs.length < MAX_VARIANTS) runs.push(other);
    }
    this.#variants.set(key, { runs, usedAt: this.#clock.now() });
  }
}
