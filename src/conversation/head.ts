import type { Block } from '../prompt/block.ts';
import { mix } from '../prompt/hash.ts';
import type { Head } from './records.ts';
import type { Request } from './request.ts';

/** The parts of a request that the rules may have changed. */
interface Sent {
  blocks: readonly Block[];
  variants: readonly number[];
  betas: readonly string[];
}

export function headOf({ prompt: { toolCount, headCount }, options, prefixes }: Request, sent: Sent): Head {
  return {
    model: options.model,
    tools: mix(prefixes.toolSet, toolCount > 0 ? sent.variants[toolCount - 1]! >>> 0 : 0),
    toolSet: prefixes.toolSet,
    toolCount,
    system: sent.blocks.slice(toolCount, headCount).map(({ hash }) => hash),
    params: options.params,
    betas: sent.betas,
    key: prefixes.headKey,
  };
}
