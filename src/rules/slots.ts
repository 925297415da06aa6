import { MAX_MARKERS, type Ttl } from '../api/cache.ts';
import { continuesRun, reaches } from '../conversation/ledger.ts';
import type { Mark } from '../conversation/request.ts';
import type { Situation } from '../conversation/situation.ts';
import { type Draft, forecastOf } from './rule.ts';

/** The markers that a thread's head still carries, although this request does not show them. */
export const threadMarksOf = ({ request, kin }: Situation): readonly Ttl[] =>
  (request.options.thread === 'continue' && kin?.parent.threadMarks) || [];

const isScoped = ({ source }: Mark): boolean => source?.fields.scope !== undefined;

/** A client's marker that we may take away. */
export function isMovable({ request }: Situation, mark: Mark): boolean {
  if (!mark.source || mark.place === 'nested' || isScoped(mark)) return false;
  return !request.options.thread || (mark.place === 'block' && mark.position >= request.prompt.headCount);
}

/** The deepest position up to `position` that takes a marker of ours, or -1. */
export function markableAt({ request }: Situation, { blocks, marks }: Draft, position: number): number {
  const floor = Math.max(
    request.options.thread ? request.prompt.headCount : 0,
    marks.findLast(isScoped)?.position ?? 0,
  );
  for (let at = position; at >= floor; at--) {
    // An entry in the middle of a run might not be found again.
    if (blocks[at]!.markable && !blocks[at]!.nestedMarkers && !continuesRun(blocks, at + 1)) return at;
  }
  return -1;
}

/** The client's marker whose loss costs least: it is not needed for this read, and covers the fewest tokens. */
function leastUseful(situation: Situation, draft: Draft, marks: readonly Mark[]): Mark | undefined {
  const { prefixes, prompt } = situation.request;
  const { hit } = forecastOf(situation, draft);
  const readers = marks.filter((mark) => hit && reaches(draft.blocks, mark.position, hit.position));
  const needed = [marks.at(-1), marks.findLast(({ ttl }) => ttl === '1h'), readers.length === 1 && readers[0]];
  const worth = (mark: Mark): number =>
    prefixes.weight(mark.position) -
    prefixes.weight(marks[marks.indexOf(mark) - 1]?.position ?? -1) +
    // Other conversations may depend on the head's markers.
    (mark.position < prompt.headCount ? prefixes.weight(marks.at(-1)!.position) : 0);
  return marks
    .filter((mark) => mark.place === 'block' && isMovable(situation, mark) && !needed.includes(mark))
    .sort((a, b) => worth(a) - worth(b))[0];
}

/** Adds a marker with a TTL that keeps the order valid. False if it is there already, or there is no slot for it. */
export function addMark(situation: Situation, draft: Draft, position: number, mayEvict: boolean): boolean {
  if (position < 0 || draft.marks.some((mark) => mark.position === position)) return false;
  const fixed = threadMarksOf(situation);
  const before = draft.marks.filter((mark) => mark.position < position);
  const after = draft.marks.slice(before.length);
  const follows5m = fixed.includes('5m') || before.some(({ ttl }) => ttl === '5m');
  const ttl = after.some((mark) => mark.ttl === '1h') ? '1h' : follows5m ? '5m' : draft.ownTtl;
  const marks: Mark[] = [...before, { position, ttl, place: 'block' }, ...after];
  const isFull = marks.length + fixed.length > MAX_MARKERS;
  const evicted = isFull && mayEvict ? leastUseful(situation, draft, marks) : undefined;
  if (isFull && !evicted) return false;
  draft.marks = marks.filter((mark) => mark !== evicted);
  return true;
}
