import type { BetaStopReason } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { isPrompt } from './context-editing.ts';
import type { Block, MessagesRequest, RequestHeaders } from './request.ts';

export interface ScriptedReply {
  /** A `tool_use` block is given an id, and a `thinking` block a signature, where it has none. */
  content: string | Block[];
  /** By default `tool_use` if a tool is called, else `end_turn`. */
  stop_reason?: BetaStopReason;
  outputTokens?: number;
}

/** Gets a thread's whole history and the tools in force. Returning nothing leaves the reply to the default. */
export type Responder = (
  request: MessagesRequest,
  context: { tools: Block[]; headers: RequestHeaders },
) => ScriptedReply | undefined;

export interface ToolLoop {
  /** Tool calls after each user prompt. */
  turns: number;
  /** By default the first tool on offer. A request that does not offer it gets a plain answer. */
  name?: string;
  /** By default the least that the tool's schema requires. */
  input?: Record<string, unknown>;
}

interface Schema {
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  required?: string[];
  properties?: Record<string, Schema>;
}

const SAMPLES: Record<string, unknown> = {
  string: 'example',
  number: 1,
  integer: 1,
  boolean: true,
  array: [],
  null: null,
};

function sample(schema: Schema = {}): unknown {
  if (schema.anyOf) return sample(schema.anyOf[0]);
  const [type = 'object'] = [schema.type ?? []].flat();
  if (type !== 'object' || schema.enum) return schema.const ?? schema.enum?.[0] ?? SAMPLES[type];
  return Object.fromEntries((schema.required ?? []).map((name) => [name, sample(schema.properties?.[name])]));
}

/** Calls a tool for some turns after each user prompt, then ends the turn. Obeys `tool_choice` and output formats. */
export function toolLoop({ turns, name, input }: ToolLoop): (...given: Parameters<Responder>) => ScriptedReply {
  return ({ messages, tool_choice: choice, output_config }, { tools }) => {
    const made = messages.slice(messages.findLastIndex(isPrompt) + 1).filter(({ role }) => role === 'assistant').length;
    const wanted = choice?.name ?? name;
    const tool = tools.find((offered) => (wanted ? offered.name === wanted : offered.input_schema));
    const forced = choice?.type === 'any' || choice?.type === 'tool';
    if (tool && (forced || (made < turns && choice?.type !== 'none'))) {
      const given = wanted === name ? input : undefined;
      return { content: [{ type: 'tool_use', name: tool.name, input: given ?? sample(tool.input_schema as Schema) }] };
    }
    const format = output_config?.format;
    return { content: format ? JSON.stringify(sample(format.schema as Schema)) : 'This is an emulated reply.' };
  };
}
