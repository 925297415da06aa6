import type { Hash } from '../prompt/hash.ts';
import type { Relation } from '../telemetry/record.ts';
import { reachOfEdit } from './edits.ts';
import { sessionHash } from './identity.ts';
import { mainLineKey, replyKey } from './keys.ts';
import { Outline } from './outline.ts';
import { type Line, type Pointer, recordAt, type StoredRecord, type Turn } from './records.ts';
import type { Request } from './request.ts';

/** The earlier request that this one takes its latches from. */
export interface Kin {
  relation: Exclude<Relation, 'new'>;
  parent: Turn;
  line: Line | undefined;
  /** Message blocks in common. */
  shared: number;
  /** It begins a conversation of its own, and leaves the parent's as it is. */
  branches: boolean;
}

interface Candidate extends Kin {
  /** How far into this request the parent accounts for. */
  reach: number;
}

type Records = ReadonlyMap<Hash, StoredRecord>;

export const extendsParent = ({ shared, parent }: Kin): boolean => shared >= parent.blockCount;

/** It has no past of its own: it is new, or puts another question after the same turns, as with few-shot examples. */
export const opensAnew = (request: Request, kin: Kin | undefined): boolean =>
  !kin || (kin.relation === 'forks' && !extendsParent(kin) && request.assistantTurns === kin.parent.assistantTurns);

/** A side question or a summary request: sent once, from a conversation that goes on without it. */
export const isAside = ({ identity }: Request, kin: Kin | undefined): boolean =>
  identity.sideRequest || (kin?.relation === 'forks' && extendsParent(kin) && kin.parent.speaker === identity.speaker);

export function findThreadKin({ options }: Request, records: Records): Kin | undefined {
  const parent = recordAt(records, replyKey(options.previousMessageId ?? ''), 'turn');
  if (!parent) return undefined;
  const line = recordAt(records, parent.conversation, 'line');
  return { relation: 'extends', parent, line, shared: parent.blockCount, branches: false };
}

/** `keys` are the ones that were asked for: the other records were only reached through links. */
export function findKin(request: Request, records: Records, keys: readonly Hash[]): Kin | undefined {
  const candidates: Candidate[] = [];
  for (const [key, parent] of records) {
    if (parent.kind !== 'turn') continue;
    const line = recordAt(records, parent.conversation, 'line');
    const candidate = keys.includes(key)
      ? extension(request, parent, line, parent.blockCount)
      : compare(request, parent, line);
    if (candidate) candidates.push(candidate);
  }
  const kin = candidates.reduce<Candidate | undefined>(
    (best, other) => (!best || compareRanks(rankOf(request, other), rankOf(request, best)) > 0 ? other : best),
    undefined,
  );
  return compaction(request, records, kin) ?? (kin && isSideRequest(request, kin) ? asFork(kin) : kin);
}

const asFork = <Found extends Kin>(kin: Found): Found => ({ ...kin, relation: 'forks', branches: true });
const isOnMainLine = ({ parent, line }: Kin): boolean => line?.latest === parent.key;

function rankOf(request: Request, candidate: Candidate): number[] {
  const { relation, parent, reach, branches } = candidate;
  const isExtension = relation === 'extends' || relation === 'repeats';
  const isNextTurn =
    isExtension && !branches && isOnMainLine(candidate) && request.assistantTurns <= parent.assistantTurns + 1;
  const sameHead = parent.head.key === request.prefixes.headKey;
  const sameSpeaker = parent.speaker === request.identity.speaker;
  return [isNextTurn, relation !== 'forks', reach, isExtension, sameSpeaker, sameHead, parent.startedAt].map(Number);
}

function compareRanks(a: number[], b: number[]): number {
  const at = a.findIndex((value, index) => value !== b[index]);
  return at < 0 ? 0 : a[at]! - b[at]!;
}

/** The request holds all of the parent's messages. */
function extension(request: Request, parent: Turn, line: Line | undefined, shared: number): Candidate | undefined {
  const { identity, prompt, prefixes, options } = request;
  const sameSpeaker = parent.speaker === identity.speaker;
  const isLatest = line?.latest === parent.key;
  const repeats = prompt.headCount + shared > request.end;
  // The same opening words from someone else, or to another agent, are a coincidence.
  if (parent.assistantTurns === 0) {
    const sameAgent = parent.head.key === prefixes.headKey || identity.session || !repeats || options.fallbackCredit;
    if (!sameSpeaker || !sameAgent || (repeats && !isLatest)) return undefined;
  }
  // A request that follows the turn before the latest shows the latest to have been an aside.
  const branches = !sameSpeaker || !(isLatest || line?.previous === parent.key);
  const found: Candidate = { relation: repeats ? 'repeats' : 'extends', parent, line, shared, branches, reach: shared };
  return parent.agent !== sessionHash(identity.agent) || (repeats && !isLatest) ? asFork(found) : found;
}

function compare(request: Request, parent: Turn, line: Line | undefined): Candidate | undefined {
  if (line?.latest !== parent.key) return undefined;
  const { blocks, headCount } = request.prompt;
  const outline = new Outline(line.outline);
  const shared = outline.sharedWith(blocks, headCount);
  if (shared === outline.length) return extension(request, parent, line, shared);

  const found = { parent, line, shared, branches: false };
  if (parent.speaker === request.identity.speaker) {
    const reach = reachOfEdit(outline, request, shared);
    if (reach > 0) return { ...found, relation: 'edits', reach };
    let answered = outline.length;
    while (answered > 0 && outline.role(answered - 1) !== 'assistant') answered--;
    if (shared >= Math.max(1, answered) && request.assistantTurns > parent.assistantTurns) {
      return { ...found, relation: 'revises', reach: shared };
    }
  }
  const sharesAnAnswer = headCount + shared > request.openingEnd + 1;
  return sharesAnAnswer ? { ...found, relation: 'forks', branches: true, reach: shared } : undefined;
}

/**
 * A client that marked its tail does not mean to come back to a request in which it marks a new block short of the
 * tail, or marks nothing under another head.
 */
function isSideRequest(request: Request, { relation, parent }: Kin): boolean {
  if (relation !== 'extends') return false;
  const last = request.marks.at(-1)?.position ?? -1;
  const isNew = last >= request.prompt.headCount && !parent.clientMarks.includes(last);
  const stopsShort = isNew && last <= request.lastAssistant && last < request.lastMarkable;
  const isUnmarkedAside = last < 0 && parent.head.key !== request.prefixes.headKey;
  return request.identity.sideRequest || (parent.markedTail && (stopsShort || isUnmarkedAside));
}

function compaction(request: Request, records: Records, kin: Kin | undefined): Kin | undefined {
  const { blocks, headCount } = request.prompt;
  const hasSummary = blocks.findLastIndex(({ type }) => type === 'compaction') >= headCount + (kin?.shared ?? 0);
  if (!hasSummary && (!request.identity.compacted || (kin && extendsParent(kin)))) return undefined;
  const main: Pointer | undefined = request.identity.session
    ? recordAt(records, mainLineKey(request), 'pointer')
    : undefined;
  const line = recordAt(records, main?.conversation, 'line') ?? kin?.line;
  const parent = recordAt(records, line?.latest, 'turn');
  if (!line || !parent) return undefined;
  const shared = new Outline(line.outline).sharedWith(blocks, headCount);
  return { relation: 'compacts', parent, line, shared, branches: false };
}
