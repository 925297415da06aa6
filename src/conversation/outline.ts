import { type Block, ROLES, type Role } from '../prompt/block.ts';
import type { Hash } from '../prompt/hash.ts';

/** The block types that attribution tells apart. Stored as indexes, so only ever append. */
const TYPES = [
  'other',
  'text',
  'tool_use',
  'tool_result',
  'thinking',
  'redacted_thinking',
  'cache_edits',
  'compaction',
];
const TYPE_CODES = new Map(TYPES.map((type, code) => [type, code]));

const [HASH, ANCHOR, ORDER, TRAITS, SPELLING_END, COLUMNS] = [0, 1, 2, 3, 4, 5];
const [ROLE_SPAN, MEDIA_BIT, TYPE_UNIT, WEIGHT_UNIT] = [4, 4, 8, 256];

/** A request's message blocks as one array of numbers: their count, a row for each, then their spellings. */
export function packOutline(blocks: readonly Block[], from: number): Float64Array {
  const count = blocks.length - from;
  let end = 1 + count * COLUMNS;
  let size = end;
  for (let at = from; at < blocks.length; at++) size += blocks[at]!.spelling.length;
  const packed = new Float64Array(size);
  packed[0] = count;
  for (let at = from, row = 1; at < blocks.length; at++, row += COLUMNS) {
    const { hash, anchor, order, spelling, role, type, hasMedia, weight } = blocks[at]!;
    for (const path of spelling) packed[end++] = path;
    packed[row + HASH] = hash;
    packed[row + ANCHOR] = anchor;
    packed[row + ORDER] = order;
    packed[row + TRAITS] =
      ROLES.indexOf(role) + (hasMedia ? MEDIA_BIT : 0) + (TYPE_CODES.get(type) ?? 0) * TYPE_UNIT + weight * WEIGHT_UNIT;
    packed[row + SPELLING_END] = end;
  }
  return packed;
}

/** Reads a packed outline. Index 0 is the first message block. */
export class Outline {
  readonly length: number;
  readonly #packed: Float64Array;

  constructor(packed: Float64Array) {
    this.#packed = packed;
    this.length = packed[0] ?? 0;
  }

  hash(index: number): Hash {
    return this.#cell(index, HASH);
  }

  anchor(index: number): Hash {
    return this.#cell(index, ANCHOR);
  }

  order(index: number): number {
    return this.#cell(index, ORDER);
  }

  role(index: number): Role {
    return ROLES[this.#cell(index, TRAITS) % ROLE_SPAN]!;
  }

  type(index: number): string {
    return TYPES[Math.floor((this.#cell(index, TRAITS) % WEIGHT_UNIT) / TYPE_UNIT)] ?? 'other';
  }

  hasMedia(index: number): boolean {
    return this.#cell(index, TRAITS) % TYPE_UNIT >= MEDIA_BIT;
  }

  weight(index: number): number {
    return Math.floor(this.#cell(index, TRAITS) / WEIGHT_UNIT);
  }

  spelling(index: number): number[] {
    const start = index === 0 ? 1 + this.length * COLUMNS : this.#cell(index - 1, SPELLING_END);
    return Array.from(this.#packed.subarray(start, this.#cell(index, SPELLING_END)));
  }

  /** How many blocks it has in common with `blocks`, counted from `from`. */
  sharedWith(blocks: readonly Block[], from: number): number {
    const limit = Math.min(this.length, blocks.length - from);
    let shared = 0;
    while (shared < limit && this.hash(shared) === blocks[from + shared]!.hash) shared++;
    return shared;
  }

  #cell(index: number, column: number): number {
    return index < this.length ? this.#packed[1 + index * COLUMNS + column]! : 0;
  }
}
