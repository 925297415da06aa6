import type { Outline } from '../conversation/outline.ts';
import type { Block } from '../prompt/block.ts';
import type { ChangeKind } from './causes.ts';

/** Names a change at `index` from the blocks' types and sizes alone. Undefined for a block edited in place. */
export function structuralChange(earlier: Outline, messages: readonly Block[], index: number): ChangeKind | undefined {
  const block = messages[index];
  const type = earlier.type(index);
  if (!block) return 'block_removed';
  if (block.hash === earlier.hash(index)) return 'key_order';
  if (type === 'cache_edits' || block.type === 'cache_edits') return 'cache_edits_moved';
  if (earlier.hasMedia(index) && !block.hasMedia) return 'image_dropped';
  if (type === 'tool_result' && block.anchor === earlier.anchor(index)) {
    return block.weight < earlier.weight(index) ? 'result_cleared' : undefined;
  }
  const next = index + 1 < earlier.length ? earlier.hash(index + 1) : undefined;
  if (type.endsWith('thinking') && (block.hash === next || messages[index + 1]?.hash === next))
    return 'thinking_stripped';
  if (block.hash === next) return 'block_removed';
  if (messages[index + 1]?.hash === earlier.hash(index)) return 'block_added';
  if (messages[index + 1]?.hash === next) return undefined;

  // A slid window has lost its oldest answer, and kept later ones.
  const present = new Set(messages.map(({ anchor }) => anchor));
  for (let at = index; at < earlier.length; at++) {
    const isAnswer =
      earlier.role(at) === 'assistant' && earlier.anchor(at) !== 0 && !earlier.type(at).endsWith('thinking');
    if (isAnswer) return present.has(earlier.anchor(at)) ? undefined : 'window_slid';
  }
  return undefined;
}
