import { isThinking } from '../prompt/block.ts';
import { type Hash, mix } from '../prompt/hash.ts';
import type { Prompt } from '../prompt/prompt.ts';

/** A gap between messages where the API takes a system message: after a user turn, and before an answer or last. */
export interface Place {
  key: Hash;
  /** Of the block that follows it. */
  position: number;
}

/**
 * The places of a history, in order. A key covers all that comes before its place, but for what a client may change
 * without unbinding later thinking: other thinking blocks, and tool results, which may be held.
 */
export function placesOf({ blocks, headCount }: Prompt): Map<Hash, Place> {
  const places = new Map<Hash, Place>();
  let key = 0;
  let followsUser = false;
  for (let position = headCount; position <= blocks.length; position++) {
    const block = blocks[position];
    if (followsUser && (!block || block.role === 'assistant')) places.set(key, { key, position });
    if (!block) break;
    if (block.role !== 'system') followsUser = block.role === 'user';
    if (!isThinking(block)) key = mix(key, block.type === 'tool_result' ? block.anchor : block.hash);
  }
  return places;
}

/** Where news can go without coming ahead of anything that the model has already said, or undefined. */
export function openPlace({ blocks }: Prompt, places: Map<Hash, Place>): Place | undefined {
  const last = [...places.values()].at(-1);
  const isPrefill = (from: number): boolean =>
    blocks.slice(from).every(({ role, type }) => role === 'assistant' && type === 'text');
  return last && isPrefill(last.position) ? last : undefined;
}
