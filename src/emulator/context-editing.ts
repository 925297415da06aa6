import type { BetaContextManagementResponse } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { isThinking } from './blocks.ts';
import type { Part } from './parts.ts';
import { blocksOf, type ContextEdit, type Turn } from './request.ts';
import { sumTokens } from './tokens.ts';

export type AppliedEdit = BetaContextManagementResponse['applied_edits'][number];

const DEFAULT_TRIGGER = { type: 'input_tokens', value: 100_000 };
const DEFAULT_KEEP = 3;
const PLACEHOLDER = '[Tool result cleared]';

export const shownTokens = (parts: Part[]): number =>
  sumTokens(parts.flatMap(({ hidden, block, loads = [] }) => (hidden ? [] : [block, ...loads])));

/** A user message that is more than the answer to tool calls. */
export const isPrompt = ({ role, content }: Turn): boolean =>
  role === 'user' && !blocksOf(content).some(({ type }) => type === 'tool_result');

export function stripEarlierThinking(parts: Part[]): Part[] {
  const prompt = parts.findLastIndex(({ turn }) => turn && isPrompt(turn));
  return parts.filter(({ block }, index) => index > prompt || !isThinking(block));
}

export function editContext(given: Part[], edits: ContextEdit[]): { parts: Part[]; applied: AppliedEdit[] } {
  let parts = given;
  const applied: AppliedEdit[] = [];
  for (const edit of edits) {
    const { type } = edit;
    if (type !== 'clear_tool_uses_20250919' && type !== 'clear_thinking_20251015') continue;
    const result = type === 'clear_thinking_20251015' ? clearThinking(parts, edit) : clearToolUses(parts, edit);
    if (result.count === 0) continue;
    const cleared_input_tokens = Math.max(0, shownTokens(parts) - shownTokens(result.parts));
    if (cleared_input_tokens < (edit.clear_at_least?.value ?? 0)) continue;
    applied.push(
      type === 'clear_thinking_20251015'
        ? { type, cleared_input_tokens, cleared_thinking_turns: result.count }
        : { type, cleared_input_tokens, cleared_tool_uses: result.count },
    );
    parts = result.parts;
  }
  return { parts, applied };
}

interface Cleared {
  parts: Part[];
  count: number;
}

function allButLast<Item>(items: Item[], keep: ContextEdit['keep'], fallback: number): Item[] {
  const count = keep === 'all' ? items.length : (keep?.value ?? fallback);
  return items.slice(0, Math.max(0, items.length - count));
}

function clearThinking(parts: Part[], { keep }: ContextEdit): Cleared {
  const turns = [...new Set(parts.filter(({ block }) => isThinking(block)).map(({ turn }) => turn))];
  const cleared = new Set(allButLast(turns, keep, turns.length));
  return { parts: parts.filter(({ block, turn }) => !(isThinking(block) && cleared.has(turn))), count: cleared.size };
}

function clearToolUses(parts: Part[], edit: ContextEdit): Cleared {
  const uses = parts.map(({ block }) => block).filter(({ type }) => type === 'tool_use');
  const trigger = edit.trigger ?? DEFAULT_TRIGGER;
  if ((trigger.type === 'tool_uses' ? uses.length : shownTokens(parts)) <= trigger.value) return { parts, count: 0 };

  const old = allButLast(uses, edit.keep, DEFAULT_KEEP).filter(({ name }) => !edit.exclude_tools?.includes(`${name}`));
  const ids = new Set(old.map(({ id }) => id));
  const inputs = edit.clear_tool_inputs;
  const edited = parts.map((part) => {
    const { block } = part;
    if (block.type === 'tool_result' && ids.has(block.tool_use_id)) {
      return { ...part, block: { ...block, content: PLACEHOLDER } };
    }
    const clearsInput = ids.has(block.id) && (Array.isArray(inputs) ? inputs.includes(`${block.name}`) : inputs);
    return clearsInput ? { ...part, block: { ...block, input: {} } } : part;
  });
  return { parts: edited, count: ids.size };
}
