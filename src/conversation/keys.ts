import { parseSpan } from '../prompt/cursor.ts';
import { type Hash, hashText, mix } from '../prompt/hash.ts';
import { readMembers } from '../prompt/splice.ts';
import { markedPositions, type Request } from './request.ts';

/** Keeps the keys of different kinds of record apart. */
const [ANCHOR, REPLY, MAIN_LINE, ORDER, LEASE, TALLY, BINDING] = [1, 2, 3, 4, 5, 6, 9];

/** A request costs a fixed number of lookups, however long it is and however many conversations there are. */
const RECENT_MESSAGES = 8;
const FIRST_BLOCKS = 6;
const LAST_BLOCKS = 24;

export const replyKey = (messageId: string): Hash => mix(REPLY, hashText(messageId));
export const leaseKey = ({ prefixes }: Request, position: number): Hash => mix(LEASE, prefixes.key(position));
export const mainLineKey = ({ identity }: Request): Hash => mix(MAIN_LINE, identity.speaker);
export const anchorKey = (anchor: Hash): Hash => mix(ANCHOR, anchor);

export const bindingKey = (signature: string): Hash => mix(BINDING, hashText(signature));

/** Of the request's last thinking block. */
export function bindingKeyOf({ prompt: { body, blocks, starts } }: Request): Hash | undefined {
  const position = blocks.findLastIndex(({ type }) => type === 'thinking');
  const member =
    position < 0 ? undefined : readMembers(body, starts[position]!).find(({ key }) => key.text === 'signature');
  return member && bindingKey(String(parseSpan(body, member.start, member.end)));
}

export const historyKey = ({ identity, prefixes }: Request, position: number): Hash =>
  mix(identity.speaker, prefixes.history(position));

/** Different agents may open with the same words, so a first request is known by its head too. */
const openingKey = (request: Request): Hash => mix(historyKey(request, request.openingEnd), request.prefixes.headKey);

export const turnKey = (request: Request): Hash =>
  request.assistantTurns === 0 ? openingKey(request) : historyKey(request, request.end);

/** The workload's order first. */
export const orderKeys = ({ prefixes }: Request): Hash[] => [
  mix(ORDER, prefixes.workload),
  mix(ORDER, prefixes.toolsKey),
];

/** Workload, model and tools, client, scope. */
export const tallyKeys = ({ prefixes, identity }: Request): Hash[] =>
  [prefixes.workload, prefixes.toolsKey, hashText(identity.client), 0].map((level) => mix(TALLY, level));

/** The last anchor of each recent message, newest first, and the first two of the history. */
export function anchorsOf({ prompt: { blocks, headCount }, end }: Request): { recent: number[]; root: number[] } {
  const recent: number[] = [];
  let wanted = true;
  for (let at = end; at >= headCount && recent.length < RECENT_MESSAGES; at--) {
    const { anchor, role, lead } = blocks[at]!;
    if (wanted && anchor !== 0 && role !== 'system') {
      recent.push(at);
      wanted = false;
    }
    if (lead >= 0) wanted = true;
  }
  const root: number[] = [];
  for (let at = headCount; at <= end && root.length < 2; at++) {
    const { anchor, role } = blocks[at]!;
    if (anchor !== 0 && (role === 'assistant' || (root.length === 0 && role === 'user'))) root.push(at);
    if (anchor !== 0 && role === 'assistant') break;
  }
  return { recent, root };
}

/** Every key under which a relative of this request may be found. */
export function lineageKeys(request: Request): Hash[] {
  const { prompt, options, identity, end } = request;
  if (options.thread === 'continue') return [replyKey(options.previousMessageId ?? '')];
  const keys = [openingKey(request), historyKey(request, request.openingEnd)];
  for (let at = end, messages = 0; at >= prompt.headCount && messages < RECENT_MESSAGES; at--) {
    if (at < end && prompt.blocks[at + 1]!.lead < 0) continue;
    keys.push(historyKey(request, at));
    messages++;
  }
  const { recent, root } = anchorsOf(request);
  for (const at of [...recent, ...root]) keys.push(anchorKey(prompt.blocks[at]!.anchor));
  if (identity.session) keys.push(mainLineKey(request));
  return keys;
}

/** The positions at which another conversation may have left an entry, in order. */
export function sharedPositions({ prompt: { toolCount, headCount }, marks, end }: Request): number[] {
  const positions: number[] = [];
  const range = (from: number, to: number): void => {
    for (let at = Math.max(from, (positions.at(-1) ?? -1) + 1); at <= Math.min(to, end); at++) positions.push(at);
  };
  range(toolCount - 1, toolCount - 1);
  range(Math.max(toolCount, headCount - FIRST_BLOCKS), headCount + FIRST_BLOCKS - 1);
  range(Math.max(headCount, end - LAST_BLOCKS + 1), end);
  for (const marked of markedPositions(marks)) {
    const next = positions.findLastIndex((position) => position <= marked) + 1;
    if (positions[next - 1] !== marked) positions.splice(next, 0, marked);
  }
  return positions;
}
