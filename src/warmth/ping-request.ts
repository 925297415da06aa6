import type { Reply } from '../api/reply.ts';
import type { Headers } from '../conversation/identity.ts';
import type { Request } from '../conversation/request.ts';
import { applySplices, editMember, readMembers } from '../prompt/splice.ts';

/** A request as it went upstream, credential included. It is held in memory alone, and only while pings may follow. */
export interface Resend {
  path: string;
  headers: Headers;
  body: Buffer[];
}

export type PingTransport = (request: Resend) => Promise<{ status: number; reply: Reply }>;

/** False where the API would refuse `max_tokens: 0`, or where a request may not be sent a second time. */
export function isPingable(request: Request): boolean {
  const { identity, options, prompt } = request;
  const { thinking = '', tool_choice: choice = '', 'output_config.format': format } = options.params;
  const isRefused =
    thinking.startsWith('enabled') ||
    /^(any|tool|#)/.test(choice) ||
    format !== undefined ||
    prompt.fields.has('compaction');
  const isUnique =
    options.thread || options.fallbackCredit || options.resumable || identity.signed || prompt.checksummed;
  return !isRefused && !isUnique && !identity.subscription;
}

/** The same bytes but for `max_tokens` and `stream`, neither of which is in the cache key. */
export function asPing({ path, headers, body }: Resend): Resend {
  const whole = body.length === 1 ? body[0]! : Buffer.concat(body);
  const members = readMembers(whole, 0);
  const streams = members.some(({ key }) => key.text === 'stream');
  const splices = [...editMember(members, 'max_tokens', 0), ...(streams ? editMember(members, 'stream', false) : [])];
  return { path, headers, body: applySplices(whole, splices) };
}
