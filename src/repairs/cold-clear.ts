import { arrayOf, recordOf } from '../api/json.ts';
import type { Request } from '../conversation/request.ts';
import type { Situation } from '../conversation/situation.ts';
import { fieldOf } from '../prompt/params.ts';
import type { Context } from './context.ts';

export const CONTEXT_EDITING_BETA = 'context-management-2025-06-27';

/** The model is likely to be working from the latest few results. */
const KEPT_CALLS = 3;
/** Less is not worth the chance that the model has to fetch it again. */
const MIN_CLEARED_SHARE = 0.2;

interface ToolCall {
  name: string;
  resultTokens: number;
}

/** Results come in the order of their calls, or so nearly that the sizes add up the same. */
function callsOf({ prompt: { blocks } }: Request): ToolCall[] {
  const results = blocks.filter(({ type }) => type === 'tool_result');
  return blocks
    .filter(({ type }) => type === 'tool_use')
    .map(({ name = '' }, index) => ({ name, resultTokens: results[index]?.weight ?? 0 }));
}

const isRepeatable = ({ settings }: Situation, name: string): boolean =>
  settings.clearableTools.some((tool) => tool.toLowerCase() === name.toLowerCase());

const clearsItself = ({ options, prompt }: Request): boolean =>
  options.clearsResults || prompt.fields.has('compaction') || prompt.blocks.some(({ type }) => type === 'cache_edits');

/** Estimated tokens in the repeatable results of the first `count` calls. */
export function clearedTokens(situation: Situation, count: number): number {
  const old = callsOf(situation.request).slice(0, count);
  return old.reduce((sum, { name, resultTokens }) => sum + (isRepeatable(situation, name) ? resultTokens : 0), 0);
}

/** How many of the oldest calls to clear, given that the conversation has to be rewritten anyway. 0 for none. */
export function callsWorthClearing(situation: Situation): number {
  const { request, settings } = situation;
  const size = request.prefixes.weight(request.end);
  if (size < settings.clearMinTokens || clearsItself(request)) return 0;
  const count = Math.max(0, callsOf(request).length - KEPT_CALLS);
  return clearedTokens(situation, count) >= MIN_CLEARED_SHARE * size ? count : 0;
}

/** How many calls this request has cleared: the same as its parent while warm, and all the old ones when cold. */
export function callsToClear({ situation, isCutOff }: Context): number {
  const { request, kin, continuity } = situation;
  if (!kin || kin.relation === 'compacts' || clearsItself(request)) return 0;
  const earlier = kin.parent.repairs?.clearedCalls ?? 0;
  const kept = earlier < callsOf(request).length ? earlier : 0;
  return continuity.late && !isCutOff ? Math.max(kept, callsWorthClearing(situation)) : kept;
}

/** The value of `context_management`. `keep` grows with every call, so that the cleared set stays the same. */
export function contextManagement(situation: Situation, count: number): unknown {
  const { request } = situation;
  const calls = callsOf(request);
  const excluded = new Set(calls.map(({ name }) => name).filter((name) => !isRepeatable(situation, name)));
  const edit = {
    type: 'clear_tool_uses_20250919',
    trigger: { type: 'tool_uses', value: 1 },
    keep: { type: 'tool_uses', value: calls.length - count },
    exclude_tools: [...excluded],
  };
  const own = recordOf(fieldOf(request.prompt, 'context_management'));
  return { ...own, edits: [...arrayOf(own.edits), edit] };
}
