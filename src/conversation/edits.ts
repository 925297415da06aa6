import type { Block, Role } from '../prompt/block.ts';
import type { Hash } from '../prompt/hash.ts';
import type { Outline } from './outline.ts';
import type { Request } from './request.ts';

const RECURRING = -1;

function indexAnchors(length: number, anchorAt: (index: number) => Hash): Map<Hash, number> {
  const indexes = new Map<Hash, number>();
  for (let index = 0; index < length; index++) {
    const anchor = anchorAt(index);
    if (anchor !== 0) indexes.set(anchor, indexes.has(anchor) ? RECURRING : index);
  }
  return indexes;
}

function assistantTurnsAfter(from: number, length: number, roleAt: (index: number) => Role): number {
  let turns = 0;
  for (let index = from + 1; index < length; index++) {
    if (roleAt(index) === 'assistant' && roleAt(index - 1) !== 'assistant') turns++;
  }
  return turns;
}

/**
 * Tells an edited history from a sibling's or a rewind. The request has left `earlier` after `shared` blocks. It is an
 * edit if something unique from further on reappears, and the conversation has gone on from there. Returns how many of
 * the request's message blocks that accounts for, or 0.
 */
export function reachOfEdit(earlier: Outline, request: Request, shared: number): number {
  const blocks = request.prompt.blocks.slice(request.prompt.headCount);
  const opening = request.openingEnd + 1 - request.prompt.headCount;
  const before = indexAnchors(earlier.length, (index) => earlier.anchor(index));
  const now = indexAnchors(blocks.length, (index) => blocks[index]!.anchor);
  // Ahead of the first answer, and in system messages, long texts are boilerplate as often as not.
  const reappears = ({ anchor, role }: Block, at: number): boolean =>
    at >= Math.max(shared, opening) &&
    role !== 'system' &&
    now.get(anchor) === at &&
    (before.get(anchor) ?? RECURRING) >= shared;
  // A user's text may be a reminder that moves along with the tail, so it counts only when there is nothing better.
  const sure = blocks.findLastIndex(
    (block, at) => reappears(block, at) && !(block.role === 'user' && block.type === 'text'),
  );
  const index = sure >= 0 ? sure : blocks.findLastIndex(reappears);
  const block = blocks[index];
  if (!block) return 0;

  const turnsNow = assistantTurnsAfter(index, blocks.length, (at) => blocks[at]!.role);
  const turnsBefore = assistantTurnsAfter(before.get(block.anchor)!, earlier.length, (at) => earlier.role(at));
  // The same turn sent again with less history, as after an overflow.
  const isResent = block.type !== 'text' && index > shared && blocks.at(-1)?.hash === earlier.hash(earlier.length - 1);
  return turnsNow > turnsBefore || isResent ? index + 1 : 0;
}
