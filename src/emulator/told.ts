import { expandResult, sortedJson } from './blocks.ts';
import { type Part, partsOf } from './parts.ts';
import { type Block, type MessagesRequest, parseRequest } from './request.ts';
import { toolName, toolsInForce } from './tool-set.ts';

export interface Told {
  /** The text of each system block, without the attribution block. */
  system: string[];
  /** The text of each block in system messages, in order, without those that have cleared. */
  systemMessages: string[];
  /** Definitions on offer after additions, removals and loads, by name. */
  tools: Record<string, Block>;
  /** Equal for two requests that differ only in markers, tool order, key order or string against one text block. */
  meaning: string;
}

export function whatModelIsTold(body: MessagesRequest | Buffer | string): Told {
  const request = typeof body === 'string' || Buffer.isBuffer(body) ? parseRequest(body) : body;
  const parts = partsOf(request);
  const within = (section: Part['section']) => parts.filter((part) => part.section === section);
  const texts = (from: Part[]) => from.flatMap(({ block, hidden }) => (hidden ? [] : (block.text ?? [])));
  return {
    system: texts(within('system')),
    systemMessages: texts(parts.filter(({ turn }) => turn?.role === 'system')),
    tools: Object.fromEntries(toolsInForce(parts).map((tool) => [toolName(tool), tool])),
    meaning: sortedJson({
      ...request,
      cache_control: undefined,
      tools: Object.fromEntries(within('tools').map(({ block }) => [toolName(block), block])),
      system: within('system').map(({ block }) => block),
      messages: within('messages').map(({ path, turn, block }) => [
        path,
        turn?.role,
        turn?.clear_at,
        expandResult(block),
      ]),
    }),
  };
}
