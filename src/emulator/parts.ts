import type { Ttl } from '../api/cache.ts';
import { type FoundMarker, referencedTools, unmark } from './blocks.ts';
import { type Block, blocksOf, type MessagesRequest, type Turn } from './request.ts';

/** One block of a request, in the order in which the API reads them. */
export interface Part {
  section: 'tools' | 'system' | 'messages';
  path: string;
  /** Without its markers. */
  block: Block;
  markers: FoundMarker[];
  /** Set where a cache entry is asked for, by a marker or by top-level `cache_control`. */
  ttl?: Ttl;
  turn?: Turn;
  fromString?: boolean;
  /** Why the model does not see this block here. */
  hidden?: 'deferred' | 'attribution' | 'cleared' | 'settings';
  /** The deferred tools that this block loads. */
  loads?: Block[];
}

const ATTRIBUTION = 'x-anthropic-billing-header:';

export const isTurnScoped = (turn: Turn | undefined): boolean => turn?.clear_at === 'next_user_message';

export function partsOf({ tools, system, messages }: MessagesRequest): Part[] {
  const parts: Part[] = [];
  const deferred = new Map<string | undefined, Block>();
  const add = (section: Part['section'], path: string, given: Block, facts: Partial<Part>): Part => {
    const markers: FoundMarker[] = [];
    const part = { section, path, block: unmark(given, path, markers), markers, ...facts };
    parts.push(part);
    return part;
  };

  tools?.forEach((tool, index) => {
    const { block } = add('tools', `tools.${index}`, tool, { hidden: tool.defer_loading ? 'deferred' : undefined });
    if (tool.defer_loading) deferred.set(tool.name, block);
  });
  blocksOf(system || undefined).forEach((block, index) => {
    const fromString = typeof system === 'string';
    const attribution = index === 0 && !fromString && block.text?.startsWith(ATTRIBUTION);
    add('system', `system.${index}`, block, { fromString, hidden: attribution ? 'attribution' : undefined });
  });
  const lastUser = messages.findLastIndex(({ role }) => role === 'user');
  messages.forEach((turn, at) => {
    if (turn.output_config) {
      add('messages', `messages.${at}`, { type: 'output_config', ...turn.output_config }, { turn, hidden: 'settings' });
    }
    const hidden = isTurnScoped(turn) && at < lastUser ? 'cleared' : undefined;
    const fromString = typeof turn.content === 'string';
    blocksOf(turn.content).forEach((block, index) => {
      const part = add('messages', `messages.${at}.content.${index}`, block, { turn, hidden, fromString });
      if (deferred.size > 0) part.loads = referencedTools(block).flatMap<Block>((name) => deferred.get(name) ?? []);
    });
  });
  return parts;
}
