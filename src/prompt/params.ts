import { recordOf, stringOf } from '../api/json.ts';
import { Cursor, parseSpan } from './cursor.ts';
import { type Marker, readMarker } from './fingerprint.ts';
import { hashBytes, hashText } from './hash.ts';
import type { Prompt } from './prompt.ts';

/** Parameters by name. A value is a short setting such as "adaptive", or "#" and a hash where it may hold text. */
export type Params = Readonly<Record<string, string>>;

/** The parameters known to be in the cache key, by the first section that a change loses. */
export const KEYED_PARAMS: Record<'system' | 'messages', readonly string[]> = {
  system: ['speed'],
  messages: ['thinking', 'tool_choice', 'output_config.effort', 'output_config.format', 'output_config.task_budget'],
};
/** Not known to be in the key: a change is listed beside a break, but never blamed. */
const SUSPECTS = ['mcp_servers', 'context_management', 'inference_geo', 'service_tier'];

export interface Options {
  model: string;
  stream: boolean;
  params: Params;
  /** The top-level `cache_control`. */
  automatic: Marker | undefined;
  thread: 'create' | 'continue' | undefined;
  previousMessageId: string | undefined;
  fallbackCredit: boolean;
  resumable: boolean;
  /** It asks the API to clear old tool results. */
  clearsResults: boolean;
}

const MAX_FIELD_BYTES = 1 << 20;
const MAX_MODEL_LENGTH = 128;
const SETTING = /^[\w.-]{1,128}$/;

/** The value of a small top-level field. Undefined for `null`, and `{}` for one too large to parse. */
export function fieldOf({ body, fields }: Prompt, name: string): unknown {
  const field = fields.get(name);
  if (!field) return undefined;
  return field.end - field.start > MAX_FIELD_BYTES ? {} : (parseSpan(body, field.start, field.end) ?? undefined);
}

const digest = (hash: number): string => `#${hash.toString(36)}`;

function brief(...values: unknown[]): string | undefined {
  const given = values.filter((value) => value != null && value !== false);
  if (given.length === 0) return undefined;
  const plain = given.every((value) => typeof value === 'number' || SETTING.test(stringOf(value) ?? ''));
  return plain ? given.join(' ') : digest(hashText(JSON.stringify(given)));
}

function readParams(prompt: Prompt): Params {
  const thinking = recordOf(fieldOf(prompt, 'thinking'));
  const choice = recordOf(fieldOf(prompt, 'tool_choice'));
  const output = recordOf(fieldOf(prompt, 'output_config'));
  const speed = fieldOf(prompt, 'speed');
  const params: Record<string, string> = {};
  const set = (name: string, value: string | undefined): void => {
    if (value !== undefined) params[name] = value;
  };
  set('speed', brief(speed !== 'standard' && speed));
  set('thinking', brief(thinking.type, thinking.budget_tokens));
  set('thinking.display', brief(thinking.display));
  set('tool_choice', brief(choice.type, choice.name, choice.disable_parallel_tool_use === true && 'serial'));
  set('output_config.effort', brief(output.effort));
  set('output_config.format', brief(output.format));
  set('output_config.task_budget', brief(output.task_budget));
  for (const name of SUSPECTS) {
    const field = prompt.fields.get(name);
    set(name, field && digest(hashBytes(prompt.body, field.start, field.end)));
  }
  return params;
}

export function readOptions(prompt: Prompt): Options {
  const model = stringOf(fieldOf(prompt, 'model')) ?? '';
  const thread = fieldOf(prompt, 'thread');
  const { type, previous_message_id: previous } = recordOf(thread);
  const automatic = prompt.fields.get('cache_control');
  const resumption = fieldOf(prompt, 'resumption');
  const editing = prompt.fields.get('context_management');
  return {
    // A mere slice would keep the whole of an overlong name alive.
    model: model.length > MAX_MODEL_LENGTH ? structuredClone(model.slice(0, MAX_MODEL_LENGTH)) : model,
    stream: fieldOf(prompt, 'stream') === true,
    params: readParams(prompt),
    automatic: automatic && readMarker(new Cursor(prompt.body, automatic.start)),
    thread: thread === undefined ? undefined : type === 'create' ? 'create' : 'continue',
    previousMessageId: stringOf(previous),
    fallbackCredit: fieldOf(prompt, 'fallback_credit_token') !== undefined,
    resumable: resumption !== undefined && recordOf(resumption).type !== 'disabled',
    clearsResults:
      editing !== undefined && prompt.body.subarray(editing.start, editing.end).includes('clear_tool_uses'),
  };
}
