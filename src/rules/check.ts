import { MAX_MARKERS } from '../api/cache.ts';
import type { Mark } from '../conversation/request.ts';
import type { Situation } from '../conversation/situation.ts';
import type { Draft } from './rule.ts';
import { threadMarksOf } from './slots.ts';

/** Whether the API would take these markers, by their number and TTLs. */
export function areValidMarks(situation: Situation, marks: readonly Mark[]): boolean {
  const ttls = [...threadMarksOf(situation), ...marks.map(({ ttl }) => ttl)];
  const agree = (mark: Mark, index: number): boolean =>
    mark.place !== 'automatic' || marks[index - 1]?.position !== mark.position || marks[index - 1]?.ttl === mark.ttl;
  return (
    ttls.length <= MAX_MARKERS &&
    !ttls.some((ttl, index) => ttl === '1h' && ttls[index - 1] === '5m') &&
    marks.every(agree)
  );
}

/** The last word on a rewrite, independent of the rules that made it. */
export function isSound(situation: Situation, { marks, blocks, betas, toolOrder }: Draft): boolean {
  const { request } = situation;
  const isPlaced = (mark: Mark, index: number): boolean =>
    mark.position >= (marks[index - 1]?.position ?? 0) &&
    (mark.source !== undefined || blocks[mark.position]?.markable === true);
  return (
    areValidMarks(situation, marks) &&
    marks.every(isPlaced) &&
    request.betas.every((beta) => betas.includes(beta)) &&
    (!toolOrder || new Set(toolOrder).size === request.prompt.toolCount)
  );
}
