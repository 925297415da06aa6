import { orderKeys } from '../conversation/keys.ts';
import { recordAt } from '../conversation/records.ts';
import type { Situation } from '../conversation/situation.ts';
import type { Hash } from '../prompt/hash.ts';
import { type Draft, type Rule, revise } from './rule.ts';

/** The draft with its tools in that order, or undefined if they are not those tools or are in it already. */
function reordered(situation: Situation, draft: Draft, order: readonly Hash[]): Draft | undefined {
  const { blocks, toolCount } = situation.request.prompt;
  if (order.length !== toolCount || order.every((hash, position) => hash === blocks[position]!.hash)) return undefined;
  const positions = new Map(blocks.slice(0, toolCount).map(({ hash }, position) => [hash, position]));
  const toolOrder = order.flatMap((hash) => positions.get(hash) ?? []);
  if (new Set(toolOrder).size !== toolCount) return undefined;
  return revise(situation, draft, {
    toolOrder,
    blocks: toolOrder.map((position) => blocks[position]!).concat(blocks.slice(toolCount)),
  });
}

/** Another conversation's order is worth taking only for a read. */
function borrowed(situation: Situation, draft: Draft): Draft | undefined {
  const { request, recalled, ledger, kin } = situation;
  const depthOf = ({ variants }: Draft): number => ledger.warm(variants).at(-1)?.position ?? -1;
  for (const key of orderKeys(request)) {
    const order = recordAt(recalled.records, key, 'order');
    const candidate = order && reordered(situation, draft, order.tools);
    if (!candidate) continue;
    const depth = depthOf(candidate);
    // A conversation first met midway may have a cache of its own, which we know nothing about.
    const hasOwnCache = !kin && request.assistantTurns > 0 && request.lastAssistant > depth;
    if (!hasOwnCache && (depth > depthOf(draft) || (order.pending && depthOf(draft) < 0))) return candidate;
  }
  return undefined;
}

export const toolOrder: Rule = {
  name: 'tool-order',
  apply(situation, draft) {
    const { request, kin, parentTools } = situation;
    const sameTools = parentTools && kin?.parent.head.toolSet === request.prefixes.toolSet;
    const latched = sameTools
      ? reordered(
          situation,
          draft,
          parentTools.map(({ hash }) => hash),
        )
      : borrowed(situation, draft);
    if (!latched) return undefined;
    Object.assign(draft, latched);
    return sameTools ? "tools put in the conversation's order" : "tools put in a warm prefix's order";
  },
};
