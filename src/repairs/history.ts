import type { TextCache } from '../attribution/texts.ts';
import { Outline } from '../conversation/outline.ts';
import type { Request } from '../conversation/request.ts';
import type { Hash } from '../prompt/hash.ts';
import { writeRate } from '../warmth/policy/gaps.ts';
import type { Context } from './context.ts';
import { withMarker } from './frozen.ts';
import type { Held, Pins } from './pins.ts';

/** A result that loses less than this, or than half of itself, was more likely corrected than trimmed. */
const MIN_TRIMMED_TOKENS = 100;
const CONTEXT_SHARE = 0.8;

const isTrimmed = (before: number, after: number): boolean =>
  before - after >= Math.max(MIN_TRIMMED_TOKENS, before / 2);

/** The position of each tool result. A call with several results, as a running tool has, is left out. */
export function resultPositions({ prompt: { blocks } }: Request): Map<Hash, number> {
  const positions = new Map<Hash, number>();
  const repeated = new Set<Hash>();
  blocks.forEach(({ type, anchor }, position) => {
    if (type !== 'tool_result') return;
    if (positions.has(anchor)) repeated.add(anchor);
    positions.set(anchor, position);
  });
  for (const anchor of repeated) positions.delete(anchor);
  return positions;
}

/** The results that the client has shrunk since the parent, and whether it has changed anything else there. */
export function shrunkResults({ situation: { request, kin } }: Context): {
  shrunk: (Omit<Held, 'text'> & { hash: Hash })[];
  isOtherwiseEdited: boolean;
} {
  const found: ReturnType<typeof shrunkResults> = { shrunk: [], isOtherwiseEdited: false };
  if (kin?.relation !== 'edits' || !kin.line) return found;
  const { blocks, headCount } = request.prompt;
  const outline = new Outline(kin.line.outline);
  for (let index = kin.shared; index < outline.length && !found.isOtherwiseEdited; index++) {
    const block = blocks[headCount + index];
    const [hash, anchor, weight] = [outline.hash(index), outline.anchor(index), outline.weight(index)];
    if (block?.hash === hash) continue;
    if (block?.type === 'tool_result' && block.anchor === anchor && isTrimmed(weight, block.weight))
      found.shrunk.push({ hash, anchor, weight });
    else found.isOtherwiseEdited = true;
  }
  return found;
}

export interface Holding {
  pins: Pins;
  /** What reading the held bytes has cost since they were first held, in plain input tokens. */
  holdingCost: number;
}

/** Keeps sending shrunk results as they were, until the reads of them have cost as much as the rewrite would. */
export function repairHistory(context: Context, pins: Pins, cache: TextCache): Holding {
  const { situation, texts, warm, lastThinking, isBound, mayStart, isCutOff } = context;
  const { request, kin, rates, model, recalled } = situation;
  const { blocks } = request.prompt;
  const positions = resultPositions(request);
  const positionOf = ({ anchor }: Pick<Held, 'anchor'>): number => positions.get(anchor) ?? -1;
  const trimmedOf = (result: Omit<Held, 'text'>): number =>
    result.weight - (blocks[positionOf(result)]?.weight ?? Infinity);
  const earlier = pins.held.filter((result) => trimmedOf(result) > 0);

  const { shrunk, isOtherwiseEdited } = shrunkResults(context);
  const fresh = shrunk
    .filter((result) => positionOf(result) >= 0 && !earlier.some(({ anchor }) => anchor === result.anchor))
    .map(({ hash, anchor, weight }): Held | undefined => {
      const bytes = cache.bytesOf(recalled.scope, [kin?.parent.conversation, kin?.line?.forkOf], hash);
      const bare = bytes && withMarker(bytes, undefined);
      return bare && !bare.includes('"cache_control"')
        ? { anchor, weight, text: texts.put(hash, () => bare) }
        : undefined;
    });
  const canHold =
    mayStart && !isOtherwiseEdited && fresh.every((result): result is Held => result !== undefined && !isCutOff);
  const held = canHold ? [...earlier, ...fresh] : earlier;
  if (held.length === 0) return { pins: { ...pins, held }, holdingCost: 0 };

  const first = Math.min(...held.map(positionOf));
  const trimmed = held.reduce((sum, result) => sum + trimmedOf(result), 0);
  const holdingCost = (kin?.parent.repairs?.holdingCost ?? 0) + trimmed * rates.read;
  const spared = kin?.parent.entries.findLast(({ position }) => position < first)?.tokens ?? 0;
  const rewriteCost =
    warm && canHold ? (warm.tokens - trimmed - spared) * (writeRate(warm.ttl, rates) - rates.read) : 0;
  const size = Math.max(kin?.parent.promptTokens ?? 0, request.prefixes.weight(request.end) + trimmed);
  const isNearLimit = size >= CONTEXT_SHARE * model.contextTokens;
  const binds = isBound && lastThinking > first;
  if (!isNearLimit && (binds || holdingCost < rewriteCost)) return { pins: { ...pins, held }, holdingCost };
  if (!binds) return { pins: { ...pins, held: [] }, holdingCost: 0 };
  // Only the API can drop the thinking that is bound to what we let go, and it takes that wish only with thinking on.
  const canDrop = /^(enabled|adaptive)/.test(request.options.params.thinking ?? '');
  return canDrop
    ? { pins: { ...pins, held: [], dropsThinking: true }, holdingCost: 0 }
    : { pins: { ...pins, held }, holdingCost };
}
