import { checkBetaFields } from './betas.ts';
import { isThinking } from './blocks.ts';
import { type AppliedEdit, editContext, stripEarlierThinking } from './context-editing.ts';
import { placeMarkers } from './markers.ts';
import type { ModelTraits } from './model-traits.ts';
import type { Switches } from './options.ts';
import { type Part, partsOf } from './parts.ts';
import type { Block, MessagesRequest } from './request.ts';
import { ThinkingBinding } from './thinking.ts';
import { toolsInForce } from './tool-set.ts';
import { checkConversation } from './validate.ts';

export interface Rendered {
  /** What is left for the model once thinking has been dropped and context edits applied. */
  parts: Part[];
  tools: Block[];
  applied: AppliedEdit[];
  binding: ThinkingBinding;
}

/** Turns a request into the prompt that the model reads, or refuses it. */
export function render(request: MessagesRequest, betas: string[], model: ModelTraits, switches: Switches): Rendered {
  const sent = partsOf(request);
  checkBetaFields(request, sent, betas, model.known);
  checkConversation(request, model);
  placeMarkers(sent, request.cache_control, {
    refuseNested: switches.refuseNestedMarkers,
    continuesThread: request.thread?.type === 'continue',
  });
  const tools = toolsInForce(sent);

  const asked = request.thinking?.block_binding?.prefix_mismatch_behavior ?? switches.thinkingMismatch;
  const binding = new ThinkingBinding(sent, {
    onMismatch: model.bindsThinking ? asked : 'unchecked',
    strict: switches.strictSignatures,
  });
  const bound = sent.some(({ block }) => isThinking(block)) ? binding.check() : sent;
  const kept = model.stripsThinking ? stripEarlierThinking(bound) : bound;
  return { ...editContext(kept, request.context_management?.edits ?? []), tools, binding };
}
