import { brotliDecompressSync, gunzipSync, inflateSync } from 'node:zlib';
import { z } from 'zod';
import type { Ttl } from '../api/cache.ts';
import { Refusal, refuse } from './refusal.ts';

export const MAX_BODY_BYTES: number = 128 * 1024 * 1024;

/** Names in lower case, as Node gives them. */
export type RequestHeaders = Record<string, string | string[] | undefined>;

export interface Marker {
  type: 'ephemeral';
  ttl?: Ttl;
  scope?: string;
}

/** A tool definition, a system block or a content block. */
export interface Block {
  type?: string | null;
  name?: string;
  text?: string;
  cache_control?: Marker | null;
  [field: string]: unknown;
}

export interface Turn {
  role: 'user' | 'assistant' | 'system';
  content?: string | Block[];
  clear_at?: string | null;
  output_config?: object | null;
}

export interface ContextEdit {
  type: string;
  trigger?: { type: string; value: number } | null;
  keep?: 'all' | { type: string; value?: number };
  clear_at_least?: { value: number } | null;
  exclude_tools?: string[] | null;
  clear_tool_inputs?: boolean | string[] | null;
}

export interface MessagesRequest {
  model: string;
  messages: Turn[];
  max_tokens?: number;
  system?: string | Block[] | null;
  tools?: Block[] | null;
  cache_control?: Marker | null;
  stream?: boolean;
  speed?: string | null;
  inference_geo?: string | null;
  tool_choice?: { type: string; name?: string; disable_parallel_tool_use?: boolean };
  thinking?: {
    type: string;
    budget_tokens?: number;
    display?: string | null;
    block_binding?: { prefix_mismatch_behavior?: 'error' | 'drop_block' | null } | null;
  };
  output_config?: { effort?: string | null; format?: { schema?: unknown } | null; task_budget?: unknown };
  context_management?: { edits?: ContextEdit[] } | null;
  thread?: { type: 'create' } | { type: 'continue'; previous_message_id: string } | null;
  [field: string]: unknown;
}

const marker = z
  .strictObject({ type: z.literal('ephemeral'), ttl: z.enum(['5m', '1h']).optional(), scope: z.string().optional() })
  .nullish();
const tool = z.object({ name: z.string().optional(), cache_control: marker });
const block: z.ZodType = z
  .object({
    type: z.string(),
    text: z.string().optional(),
    cache_control: marker,
    tool: z.object({ type: z.string(), name: z.string().optional(), definition: tool.optional() }).optional(),
    // Server tool results hold an object here.
    content: z.union([z.string(), z.array(z.lazy(() => block)), z.record(z.string(), z.unknown())]).nullish(),
  })
  .refine(({ type, text }) => type !== 'text' || text !== undefined, { path: ['text'], error: 'Field required' });
const content = z.union([z.string(), z.array(block)]);
const amount = z.object({ type: z.string(), value: z.int().nonnegative() });

const requestSchema = z.object({
  model: z.string().min(1),
  max_tokens: z.int().nonnegative().optional(),
  messages: z.array(z.object({ role: z.enum(['user', 'assistant', 'system']), content: content.optional() })),
  system: content.nullish(),
  tools: z.array(tool).nullish(),
  cache_control: marker,
  stream: z.boolean().optional(),
  tool_choice: z.object({ type: z.enum(['auto', 'any', 'tool', 'none']) }).optional(),
  thinking: z.object({ type: z.enum(['enabled', 'disabled', 'adaptive', 'between_tools']) }).optional(),
  output_config: z.object({}).optional(),
  context_management: z
    .object({
      edits: z
        .array(
          z.object({
            type: z.enum(['clear_tool_uses_20250919', 'clear_thinking_20251015', 'compact_20260112']),
            trigger: amount.nullish(),
            keep: z.union([z.literal('all'), amount.partial({ value: true })]).optional(),
            clear_at_least: amount.nullish(),
            exclude_tools: z.array(z.string()).nullish(),
            clear_tool_inputs: z.union([z.boolean(), z.array(z.string())]).nullish(),
          }),
        )
        .optional(),
    })
    .nullish(),
  thread: z
    .discriminatedUnion('type', [
      z.object({ type: z.literal('create') }),
      z.object({ type: z.literal('continue'), previous_message_id: z.string() }),
    ])
    .nullish(),
});

const DECODERS = new Map([
  ['gzip', gunzipSync],
  ['deflate', inflateSync],
  ['br', brotliDecompressSync],
]);

export const header = (headers: RequestHeaders, name: string): string => [headers[name] ?? []].flat().join(',');

export function decodeBody(headers: RequestHeaders, raw: Buffer): Buffer {
  const encoding = header(headers, 'content-encoding').toLowerCase();
  if (encoding === '' || encoding === 'identity') return raw;
  const decode =
    DECODERS.get(encoding) ?? refuse(`Unsupported content-encoding: ${encoding}`, 'request_body_encoding_unsupported');
  try {
    return decode(raw, { maxOutputLength: MAX_BODY_BYTES });
  } catch (error) {
    if (error instanceof RangeError) {
      throw new Refusal(413, 'The request body is too large once decoded.', 'request_body_too_large_after_decoding');
    }
    return refuse(`The request body is not valid ${encoding}.`, 'request_body_encoding_invalid');
  }
}

/** Returns what JSON.parse gave, not zod's copy, because the order of keys matters to the cache. */
export function parseRequest(body: Buffer | string): MessagesRequest {
  let json: unknown;
  try {
    json = JSON.parse(body.toString());
  } catch {
    refuse('The request body is not valid JSON.');
  }
  const issue = requestSchema.safeParse(json).error?.issues[0];
  if (issue) refuse(describe(issue));
  return json as MessagesRequest;
}

/** Of a union's failures, the one that got furthest names the field at fault. */
function describe(issue: z.core.$ZodIssue, parent: PropertyKey[] = []): string {
  const path = [...parent, ...issue.path];
  const inner = issue.code === 'invalid_union' && issue.errors.flat().find((branch) => branch.path.length > 0);
  return inner ? describe(inner, path) : `${path.join('.') || 'body'}: ${issue.message}`;
}

export const blocksOf = (content: string | Block[] | null | undefined): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);
