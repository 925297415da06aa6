import type { ModelTraits } from './model-traits.ts';
import { isTurnScoped } from './parts.ts';
import { refuse } from './refusal.ts';
import { blocksOf, type MessagesRequest, type Turn } from './request.ts';

const VERSION_WITHOUT_SAMPLING = '2026-10-21';
const TOOL_CHANGES = ['tool_addition', 'tool_removal'];

/** Rules for a request that is to be answered, as opposed to counted. */
export function checkGeneration(request: MessagesRequest, version: string): void {
  if (request.max_tokens === undefined) refuse('max_tokens: Field required');
  const sampling = ['temperature', 'top_p', 'top_k'].find((field) => field in request);
  if (sampling && version >= VERSION_WITHOUT_SAMPLING) refuse(`${sampling}: Extra inputs are not permitted`);
  if (request.max_tokens > 0) return;
  const conflicts = {
    stream: request.stream,
    'thinking.type "enabled"': request.thinking?.type === 'enabled',
    'output_config.format': request.output_config?.format,
    'a forced tool_choice': request.tool_choice?.type === 'any' || request.tool_choice?.type === 'tool',
    compaction: request.compaction,
  };
  for (const [name, present] of Object.entries(conflicts)) {
    if (present) refuse(`max_tokens: 0 cannot be combined with ${name}`);
  }
}

export function checkConversation({ messages, thinking }: MessagesRequest, model: ModelTraits): void {
  if (messages.length === 0) refuse('messages: at least one message is required');
  if (thinking?.block_binding && (thinking.type === 'disabled' || thinking.type === 'between_tools')) {
    refuse(`thinking.block_binding: not permitted with thinking.type "${thinking.type}"`);
  }
  let previous: Turn | undefined;
  let awaitsAssistant: string | undefined;
  messages.forEach((turn, at) => {
    const path = `messages.${at}`;
    if (turn.role === 'system') {
      checkSystemMessage(turn, path, previous, model);
      if (turn.content?.length) awaitsAssistant = path;
      return;
    }
    if (awaitsAssistant && turn.role === 'user') {
      refuse(`${awaitsAssistant}: a system message must be last or come before an assistant message`);
    }
    if (turn.content === undefined) refuse(`${path}.content: Field required`);
    if (
      turn.clear_at ||
      turn.output_config ||
      blocksOf(turn.content).some(({ type }) => TOOL_CHANGES.includes(`${type}`))
    ) {
      refuse(`${path}: clear_at, output_config and tool changes are only permitted with role "system"`);
    }
    previous = turn;
    awaitsAssistant = undefined;
  });
}

function checkSystemMessage(turn: Turn, path: string, previous: Turn | undefined, model: ModelTraits): void {
  if (turn.output_config && !model.perMessageEffort) {
    refuse('output_config.effort requires a model that supports per-turn effort; this model does not');
  }
  if (!model.systemMessages) refuse(`${path}: role "system" is not supported on this model`);
  if (!turn.content?.length) {
    if (Object.keys(turn.output_config ?? {}).length === 0)
      refuse(`${path}: a system message needs content or output_config`);
    return;
  }
  const paused = previous?.role === 'assistant' && blocksOf(previous.content).at(-1)?.type?.endsWith('_tool_result');
  if (previous?.role !== 'user' && !paused) refuse(`${path}: a system message must follow a user message`);
  const changesAllowed = !isTurnScoped(turn) && !paused;
  blocksOf(turn.content).forEach(({ type }, index) => {
    if (type !== 'text' && !(changesAllowed && TOOL_CHANGES.includes(`${type}`))) {
      refuse(`${path}.content.${index}: a ${type} block is not permitted in this system message`);
    }
  });
}
