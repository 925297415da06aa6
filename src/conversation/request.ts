import { MAX_MARKERS, type Ttl } from '../api/cache.ts';
import { emptyBlock } from '../prompt/block.ts';
import type { Marker } from '../prompt/fingerprint.ts';
import { hashText } from '../prompt/hash.ts';
import type { Options } from '../prompt/params.ts';
import type { Prompt } from '../prompt/prompt.ts';
import type { Identity } from './identity.ts';
import { Prefixes } from './prefixes.ts';

export interface Mark {
  position: number;
  ttl: Ttl;
  /** `nested` is inside a block, and `automatic` the top-level `cache_control`. */
  place: 'block' | 'nested' | 'automatic';
  /** The client's marker. Absent on one of ours. */
  source?: Marker;
}

/** A request as the engine sees it. */
export interface Request {
  identity: Identity;
  prompt: Prompt;
  options: Options;
  betas: readonly string[];
  prefixes: Prefixes;
  /** In order of position. */
  marks: readonly Mark[];
  /** Positions, or -1: the last block, the last one that takes a marker, and the last before any assistant turn. */
  end: number;
  lastMarkable: number;
  openingEnd: number;
  /** The last block of an assistant turn, or else the last of the head. */
  lastAssistant: number;
  assistantTurns: number;
  hasToolCall: boolean;
}

/** Of as many markers as the API takes, so that a request with thousands costs no more lookups. */
export const markedPositions = (marks: readonly Mark[]): number[] =>
  marks.slice(-MAX_MARKERS).map(({ position }) => position);

export function describe(identity: Identity, prompt: Prompt, options: Options, betas: readonly string[]): Request {
  const { blocks, headCount } = prompt;
  const marks: Mark[] = [];
  const end = blocks.length - 1;
  let [lastAssistant, openingEnd, assistantTurns, hasToolCall] = [headCount - 1, end, 0, false];
  for (let position = 0; position <= end; position++) {
    const { marker, nestedMarkers, role, type } = blocks[position]!;
    if (nestedMarkers)
      for (const source of nestedMarkers) marks.push({ position, ttl: source.ttl, place: 'nested', source });
    if (marker) marks.push({ position, ttl: marker.ttl, place: 'block', source: marker });
    if (role !== 'assistant') continue;
    if (assistantTurns === 0) openingEnd = position - 1;
    if (assistantTurns === 0 || lastAssistant < position - 1) assistantTurns++;
    lastAssistant = position;
    hasToolCall ||= type === 'tool_use';
  }
  const lastMarkable = blocks.findLastIndex(({ markable }) => markable);
  const { automatic, model, params } = options;
  if (automatic) {
    marks.push({
      position: Math.max(lastMarkable, marks.at(-1)?.position ?? 0),
      ttl: automatic.ttl,
      place: 'automatic',
      source: automatic,
    });
  }
  const prefixes = new Prefixes(prompt, model, params);
  return {
    identity,
    prompt,
    options,
    betas,
    prefixes,
    marks,
    end,
    lastMarkable,
    openingEnd,
    lastAssistant,
    assistantTurns,
    hasToolCall,
  };
}

/** A thread's continuation, with one block in front that stands for the history that the API holds. */
export function withStoredHistory({ identity, prompt, options, betas }: Request, tokens: number): Request {
  const stored = {
    ...emptyBlock('thread', 'assistant'),
    hash: hashText(options.previousMessageId ?? ''),
    weight: tokens,
  };
  const whole = { ...prompt, blocks: [stored, ...prompt.blocks], starts: [0, ...prompt.starts] };
  return describe(identity, whole, options, betas);
}
