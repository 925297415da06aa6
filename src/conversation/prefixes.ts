import { isKeyedBeta } from '../api/betas.ts';
import type { Block } from '../prompt/block.ts';
import { HASH_RANGE, type Hash, hashText, mix, mix32 } from '../prompt/hash.ts';
import { KEYED_PARAMS, type Params } from '../prompt/params.ts';
import type { Layout } from '../prompt/prompt.ts';

const saltOf = (params: Params, names: readonly string[]): Hash =>
  hashText(names.map((name) => params[name]).join('\n'));

/**
 * A key for every prefix of a request. Keys leave out what the rules may change (tool order, key order, betas), so
 * that they can be looked up before the rules have run. `variantsOf` covers the rest.
 */
export class Prefixes {
  /** The tools, in any order. */
  readonly toolSet: Hash;
  /** Model and tools; with the system prompt; with the parameters too. */
  readonly toolsKey: Hash;
  readonly workload: Hash;
  readonly headKey: Hash;
  readonly #headCount: number;
  /** In the head, keys. From there on, a hash of the messages alone. */
  readonly #chain: number[] = [];
  readonly #weights: number[] = [];

  constructor({ blocks, toolCount, headCount }: Layout, model: string, params: Params) {
    const modelKey = hashText(model);
    const chain = this.#chain;
    let toolSet = 0;
    for (let at = 0; at < toolCount; at++) {
      toolSet = (toolSet + blocks[at]!.hash) % HASH_RANGE;
      chain.push(mix(modelKey, toolSet));
    }
    this.toolSet = toolSet;
    this.toolsKey = mix(modelKey, toolSet);
    let key = mix(this.toolsKey, saltOf(params, KEYED_PARAMS.system));
    for (let at = toolCount; at < headCount; at++) chain.push((key = mix(key, blocks[at]!.hash)));
    this.workload = key;
    this.headKey = mix(key, saltOf(params, KEYED_PARAMS.messages));
    this.#headCount = headCount;
    let history = 0;
    for (let at = headCount; at < blocks.length; at++) chain.push((history = mix(history, blocks[at]!.hash)));
    let weight = 0;
    for (const block of blocks) this.#weights.push((weight += block.weight));
  }

  key(position: number): Hash {
    const link = this.#chain[position] ?? 0;
    return position < this.#headCount ? link : mix(this.headKey, link);
  }

  /** The messages up to a position, whatever the model, tools and system prompt. */
  history(position: number): Hash {
    return position < this.#headCount ? 0 : (this.#chain[position] ?? 0);
  }

  /** Estimated tokens up to and including a position. */
  weight(position: number): number {
    return position < 0 ? 0 : (this.#weights[position] ?? 0);
  }
}

/** For each prefix, a hash of what its key leaves out. Two requests share a cache entry only if both agree. */
export function variantsOf(blocks: readonly Block[], toolCount: number, betas: readonly string[]): number[] {
  const variants: number[] = [];
  const keyedBetas = betas.filter(isKeyedBeta).sort().join();
  let variant = 0;
  for (let at = 0; at < blocks.length; at++) {
    const { hash, order } = blocks[at]!;
    if (at < toolCount) variant = mix32(variant, hash | 0);
    else if (at === toolCount && keyedBetas) variant = mix32(variant, hashText(keyedBetas) | 0);
    if (order !== 0) variant = mix32(variant, order);
    variants.push(variant);
  }
  return variants;
}
