import { Outline } from '../conversation/outline.ts';
import type { Block } from '../prompt/block.ts';
import { type Rule, revise } from './rule.ts';

export const keyOrder: Rule = {
  name: 'key-order',
  apply(situation, draft) {
    const { request, kin, parentTools = [] } = situation;
    if (!kin?.line || request.options.thread === 'continue') return undefined;
    const { toolCount, headCount } = request.prompt;
    let blocks: Block[] | undefined;
    let count = 0;
    const repeat = (position: number, order: number, spelling: readonly number[]): void => {
      blocks ??= [...draft.blocks];
      blocks[position] = { ...blocks[position]!, order, spelling };
      count++;
    };

    for (let position = 0; position < toolCount; position++) {
      const { hash, order } = draft.blocks[position]!;
      const earlier = parentTools[position];
      if (earlier?.hash === hash && earlier.order !== order) repeat(position, earlier.order, earlier.spelling);
    }
    const outline = new Outline(kin.line.outline);
    for (let index = 0; index < outline.length; index++) {
      const block = draft.blocks[headCount + index];
      if (block?.hash !== outline.hash(index)) break;
      if (block.order !== outline.order(index))
        repeat(headCount + index, outline.order(index), outline.spelling(index));
    }
    if (!blocks) return undefined;
    Object.assign(draft, revise(situation, draft, { blocks }));
    return `keys put in their first order in ${count} ${count === 1 ? 'block' : 'blocks'}`;
  },
};
