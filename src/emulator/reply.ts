import type { BetaContentBlock, BetaMessage, BetaUsage } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { Tokens } from '../api/pricing.ts';
import { isThinking } from './blocks.ts';
import { type Block, blocksOf, type MessagesRequest } from './request.ts';
import type { ScriptedReply } from './responder.ts';

const thinks = ({ thinking }: MessagesRequest): boolean => !!thinking && thinking.type !== 'disabled';

/** Fills in what a script leaves out, signatures apart. */
export function replyBlocks(
  request: MessagesRequest,
  { content }: ScriptedReply,
  newId: (kind: string) => string,
): Block[] {
  const blocks = blocksOf(content).map((block) =>
    block.type === 'tool_use' ? { type: block.type, id: block.id ?? newId('toolu'), ...block } : block,
  );
  if (blocks.length === 0 || !thinks(request) || blocks.some(isThinking)) return blocks;
  return [
    { type: 'thinking', thinking: request.thinking?.display === 'omitted' ? '' : 'Choosing the next step.' },
    ...blocks,
  ];
}

function usageOf({ speed, inference_geo }: MessagesRequest, tokens: Tokens): BetaUsage {
  return {
    input_tokens: tokens.uncached,
    cache_creation_input_tokens: tokens.write5m + tokens.write1h,
    cache_read_input_tokens: tokens.read,
    cache_creation: { ephemeral_5m_input_tokens: tokens.write5m, ephemeral_1h_input_tokens: tokens.write1h },
    output_tokens: tokens.output,
    output_tokens_details: null,
    server_tool_use: null,
    service_tier: 'standard',
    inference_geo: inference_geo ?? null,
    speed: speed === 'fast' ? 'fast' : 'standard',
    iterations: null,
    fallback_credit: null,
  };
}

export function messageOf(
  request: MessagesRequest,
  {
    id,
    content,
    tokens,
    stop_reason,
  }: { id: string; content: Block[]; tokens: Tokens } & Pick<ScriptedReply, 'stop_reason'>,
): BetaMessage {
  return {
    id,
    type: 'message',
    role: 'assistant',
    model: request.model,
    content: content as unknown as BetaContentBlock[],
    stop_reason: stop_reason ?? (content.some(({ type }) => type === 'tool_use') ? 'tool_use' : 'end_turn'),
    stop_sequence: null,
    stop_details: null,
    usage: usageOf(request, tokens),
    container: null,
    context_management: null,
    diagnostics: null,
  };
}
