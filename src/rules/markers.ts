import { LOOKBACK } from '../api/cache.ts';
import { changedOfLate, PROOFS } from '../conversation/habits.ts';
import { isUsable, reaches } from '../conversation/ledger.ts';
import { extendsParent } from '../conversation/lineage.ts';
import { type Situation, trialOfSighting } from '../conversation/situation.ts';
import { repaysWrite } from '../conversation/tallies.ts';
import { pathAt } from '../prompt/paths.ts';
import type { Draft, Rule } from './rule.ts';
import { addMark, isMovable, markableAt } from './slots.ts';

/** A smaller gain is not worth changing a request that has markers of its own. */
const MIN_GAIN_TOKENS = 512;
/** Estimates go by bytes and run low. A marker under the model's minimum is ignored at no cost. */
const ESTIMATE_SLACK = 1.5;

const lastMarked = ({ marks }: Draft): number => marks.at(-1)?.position ?? -1;
const isCacheable = ({ request, model }: Situation, position: number): boolean =>
  request.prefixes.weight(position) * ESTIMATE_SLACK >= model.minTokens;

/** The last block that the next request is expected to have too. */
function recurringEnd(situation: Situation, draft: Draft): number {
  const { request, continuity } = situation;
  const { blocks } = draft;
  let position = request.end;
  // An unfinished answer comes back longer, or not at all.
  while (blocks[position]?.role === 'assistant' && blocks[position]?.type === 'text') position--;
  const { volatileProofs, volatileBlocks } = continuity.habits;
  const floor = Math.max(request.lastAssistant, volatileProofs > 0 ? position - volatileBlocks : position);
  while (position > floor && blocks[position]?.type !== 'tool_result') position--;
  return markableAt(situation, draft, position);
}

/** Takes away the client's markers past `position`, whose writes have gone unread again and again. */
function retreatTo(situation: Situation, draft: Draft, position: number): void {
  const wasted = draft.marks.filter((mark) => mark.position > position && isMovable(situation, mark));
  if (wasted.length === 0) return;
  draft.marks = draft.marks.filter((mark) => !wasted.includes(mark));
  draft.ownTtl = wasted[0]!.ttl;
  addMark(situation, draft, markableAt(situation, draft, position), true);
}

function expectsRead({ kin, trial, continuity, recalled, rates, request }: Situation): boolean {
  if (kin?.relation === 'forks' && extendsParent(kin) && (request.marks.length > 0 || kin.parent.markedTail))
    return false;
  if ((continuity.changed || continuity.tooLate) && continuity.habits.unread > 0) return false;
  // A 1h write that goes unread costs as much as a missing one.
  if (kin && continuity.habits.advances1h && changedOfLate(continuity.habits, kin.parent)) return false;
  // An upstream that does not give our writes back gets two tries in eight.
  if (kin && kin.parent.misses > 1 && kin.parent.number % 8 > 1) return false;
  return !trial || repaysWrite(recalled.tallies, trial, rates);
}

/** The client edits its history as it goes, and keeps its last marker just ahead of each edit. */
function marksAheadOfEdits({ request, kin, continuity: { changedAgain, stable } }: Situation): boolean {
  const [before, now] = [kin?.parent.clientMarks.at(-1) ?? -1, request.marks.at(-1)?.position ?? -1];
  const wasRead = before >= request.prompt.headCount && before <= stable;
  return changedAgain && wasRead && now > stable && now <= request.lastAssistant;
}

function markTail(situation: Situation, draft: Draft): void {
  const { request, kin, continuity, direct } = situation;
  const { churn, volatileProofs } = continuity.habits;
  if (marksAheadOfEdits(situation)) return;
  // What the client's own markers would read is not wasted, whichever earlier request wrote it.
  const useful = Math.max(continuity.stable, direct.hit?.position ?? -1);
  const readsOlderTail = useful > continuity.stable && useful >= request.prompt.headCount;
  if (continuity.changed && churn >= PROOFS && !readsOlderTail) {
    draft.withheld = true;
    return retreatTo(situation, draft, useful);
  }
  const end = recurringEnd(situation, draft);
  if (end < 0 || !isCacheable(situation, end)) return;
  if (lastMarked(draft) >= end) {
    if (volatileProofs >= PROOFS) retreatTo(situation, draft, end);
    else if (volatileProofs > 0) addMark(situation, draft, end, true);
    return;
  }
  // A marker inside the newest turn shows what the client expects to keep, until it is seen to keep much more.
  const unmarked = request.prefixes.weight(end) - request.prefixes.weight(lastMarked(draft));
  if (lastMarked(draft) > request.lastAssistant && !(kin && extendsParent(kin) && unmarked >= MIN_GAIN_TOKENS)) return;
  if (expectsRead(situation)) addMark(situation, draft, end, true);
  else draft.withheld = continuity.changed;
}

function markWarmEntry(situation: Situation, draft: Draft): void {
  const entry = situation.ledger.warm(draft.variants).findLast((warm) => isUsable(warm, draft.marks));
  if (!entry) return;
  // Not every platform counts a run of tool blocks as one position, but that doubt is not worth a client's marker.
  if (draft.marks.some(({ position }) => position >= entry.position && position - entry.position < LOOKBACK)) return;
  const isReached = draft.marks.some(({ position }) => reaches(draft.blocks, position, entry.position));
  const nearest = draft.blocks.slice(entry.position, entry.position + LOOKBACK).findIndex((_, offset) => {
    return markableAt(situation, draft, entry.position + offset) === entry.position + offset;
  });
  // Past the entry a marker also writes, which only something already being written excuses.
  if (nearest === 0 || (nearest > 0 && lastMarked(draft) > entry.position)) {
    addMark(situation, draft, entry.position + nearest, !isReached);
  }
}

function markSharedPrefix(situation: Situation, draft: Draft): void {
  const { request, continuity, sighting, recalled, rates, ledger } = situation;
  const position = markableAt(situation, draft, continuity.changed ? continuity.stable : (sighting?.position ?? -1));
  if (position < 0 || !isCacheable(situation, position)) return;
  const isFree = lastMarked(draft) > position;
  const isCareful = request.marks.some((mark) => mark.position > position);
  const pays = sighting
    ? isFree || repaysWrite(recalled.tallies, trialOfSighting(sighting), rates)
    : isCareful
      ? continuity.changedAgain
      : isFree || !continuity.tooLate;
  const covered = Math.max(
    draft.marks.findLast((mark) => mark.position <= position)?.position ?? -1,
    ledger.warm(draft.variants).at(-1)?.position ?? -1,
  );
  const gain = request.prefixes.weight(position) - request.prefixes.weight(covered);
  if (pays && (covered < 0 || gain >= MIN_GAIN_TOKENS)) addMark(situation, draft, position, false);
}

/** Lets the head outlive an edit of the history, and serve other conversations. Only where we write past it anyway. */
function markHead(situation: Situation, draft: Draft): void {
  const { request, kin } = situation;
  const { toolCount, headCount } = request.prompt;
  if (lastMarked(draft) < headCount || request.marks.some(({ position }) => position >= headCount - 1)) return;
  // A string becomes a block only for a sure read; once it has, it stays one, in case the cache tells the two apart.
  const wasMarked = kin?.parent.marks.some(({ position }) => position === headCount - 1);
  const position = markableAt(
    situation,
    draft,
    (draft.blocks[headCount - 1]?.bare && !wasMarked ? toolCount : headCount) - 1,
  );
  const covered = draft.marks.findLast((mark) => mark.position <= position)?.position ?? -1;
  if (covered < 0 ? isCacheable(situation, position) : wasMarked) addMark(situation, draft, position, false);
}

/** In order of worth, so that the best claims on a slot come first. */
const STEPS = [markTail, markWarmEntry, markSharedPrefix, markHead];

export const markers: Rule = {
  name: 'markers',
  apply(situation, draft) {
    const before = draft.marks;
    // That marker will pass ours, and the API would then disregard a 5m entry, or keep it to five minutes.
    if (situation.continuity.habits.advances1h && before.at(-1)?.ttl === '1h') draft.ownTtl = '1h';
    for (const step of STEPS) step(situation, draft);
    if (draft.marks === before) return undefined;
    const list = (verb: string, from: Draft['marks'], without: Draft['marks']): string[] =>
      from
        .filter((mark) => !without.includes(mark))
        .map(({ position }) => `${verb} ${pathAt(situation.request.prompt, position)}`);
    return `marker ${[...list('added at', draft.marks, before), ...list('removed from', before, draft.marks)].join(', ')}`;
  },
};
