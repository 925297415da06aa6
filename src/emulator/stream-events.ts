import type { BetaContentBlock, BetaMessage } from '@anthropic-ai/sdk/resources/beta/messages/messages';

export interface StreamEvent {
  type: string;
  [field: string]: unknown;
}

const pieces = (text: string): string[] => text.match(/.{1,24}/gsu) ?? [];

/** A block as it opens, and the deltas that fill it. */
function unfold(block: BetaContentBlock): [opening: object, deltas: object[]] {
  switch (block.type) {
    case 'text':
      return [{ ...block, text: '' }, pieces(block.text).map((text) => ({ type: 'text_delta', text }))];
    case 'thinking':
      return [
        { ...block, thinking: '', signature: '' },
        [
          ...pieces(block.thinking).map((thinking) => ({ type: 'thinking_delta', thinking })),
          { type: 'signature_delta', signature: block.signature },
        ],
      ];
    case 'tool_use':
      return [
        { ...block, input: {} },
        pieces(JSON.stringify(block.input ?? {})).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
      ];
    default:
      return [block, []];
  }
}

export function* streamEvents(message: BetaMessage): Generator<StreamEvent> {
  const { content, usage, stop_reason, stop_sequence, stop_details, container, context_management } = message;
  const opening = { content: [], stop_reason: null, context_management: null, usage: { ...usage, output_tokens: 1 } };
  yield { type: 'message_start', message: { ...message, ...opening } };
  yield { type: 'ping' };
  for (const [index, block] of content.entries()) {
    const [content_block, deltas] = unfold(block);
    yield { type: 'content_block_start', index, content_block };
    for (const delta of deltas) yield { type: 'content_block_delta', index, delta };
    yield { type: 'content_block_stop', index };
  }
  const { input_tokens, cache_creation_input_tokens, cache_read_input_tokens, output_tokens } = usage;
  yield {
    type: 'message_delta',
    delta: { stop_reason, stop_sequence, stop_details, container },
    usage: { input_tokens, cache_creation_input_tokens, cache_read_input_tokens, output_tokens },
    context_management,
  };
  yield { type: 'message_stop' };
}

export const sseFrame = (event: StreamEvent): string => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
