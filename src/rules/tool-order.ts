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

const depthOf = ({ ledger }: Situation, { variants }: Draft): number => ledger.warm(variants).at(-1)?.position ?? -1;

/** Another conversation's order is worth taking only for a read. */
function borrowed(situation: Situation, draft: Draft): Draft | undefined {
  const { request, recalled, kin } = situation;
  const own = depthOf(situation, draft);
  for (const key of orderKeys(request)) {
    const order = recordAt(recalled.records, key, 'order');
    const candidate = order && reordered(situation, draft, order.tools);
    if (!candidate) continue;
    const depth = depthOf(situation, candidate);
    // A conversation first met midway may have a cache of its own, which we know nothing about.
    const hasOwnCache = !kin && request.assistantTurns > 0 && request.lastAssistant > depth;
    if (!hasOwnCache && (depth > own || (order.pending && own < 0))) return candidate;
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
    // Once the conversation's own cache has gone, other conversations may be keeping the client's order warm.
    if (situation.continuity.late && depthOf(situation, draft) > depthOf(situation, latched)) return undefined;
    Object.assign(draft, latched);
    return sameTools ? "tools put in the conversation's order" : "tools put in a warm prefix's order";
  },
};
