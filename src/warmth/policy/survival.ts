import { TTL_MS } from '../../api/cache.ts';
import { type Counters, distinctLevels, epochAgeMs, parsePauseKey, resumedKey, TOTALS, total } from './counters.ts';
import { BUCKETS, GAP_ENDS_MS, shareElapsed } from './gaps.ts';
import { PRIOR_RETURN, type Situation } from './situation.ts';

/**
 * For each gap bucket, the chance that a conversation still silent at its start resumes within it. Quick turns say
 * nothing about long pauses, so the first bucket is left at zero.
 */
export type Hazards = readonly number[];

/** For each gap bucket, the pauses that reached it and those that resumed in it. */
type LifeTable = readonly { reached: number; resumed: number }[];

/** How many observed resumptions weigh as much as the inherited estimate. */
const INHERITED_WEIGHT = 2;
/** Keeps a rare bucket from needing more than a few dozen pauses to move. */
const LEAST_HAZARD = 0.1;

/** Those who return do so with a heavy tail: half of those left, each time the silence doubles. */
function priorHazards(situation: Situation, level: Counters): Hazards {
  const returning = PRIOR_RETURN[situation];
  // An ending that is signalled never shows up as silence.
  const unsignalled = 1 + total(level, resumedKey(situation, BUCKETS));
  const gone = ((1 - returning) * unsignalled) / (unsignalled + total(level, TOTALS.signalled));
  const silentAt = (ms: number): number => gone + (returning * TTL_MS['5m']) / ms;
  return GAP_ENDS_MS.map((end, bucket) => 1 - silentAt(end) / silentAt(GAP_ENDS_MS[bucket - 1] ?? end));
}

/** A pause that is still open counts only for as long as it has lasted: it is no evidence of an ending yet. */
function levelTable(level: Counters, situation: Situation, now: number): LifeTable {
  const table = GAP_ENDS_MS.map(() => ({ reached: 0, resumed: 0 }));
  for (const [key, count] of Object.entries(level)) {
    const pause = parsePauseKey(key);
    if (pause?.situation !== situation) continue;
    table.forEach((row, bucket) => {
      if (pause.state === 'open') row.reached += count * shareElapsed(bucket, epochAgeMs(pause.index, now));
      else if (bucket <= pause.index) row.reached += count;
      if (pause.state === 'resumed' && bucket === pause.index) row.resumed += count;
    });
  }
  // A pause that was closed twice, or whose beginning was lost, leaves a negative count.
  return table.map(({ reached, resumed }) => ({
    reached: Math.max(0, reached, resumed),
    resumed: Math.max(0, resumed),
  }));
}

const ownTable = (pauses: readonly number[]): LifeTable =>
  GAP_ENDS_MS.map((_, bucket) => ({
    reached: pauses.filter((pause) => pause >= bucket).length,
    resumed: pauses.filter((pause) => pause === bucket).length,
  }));

/** Moves all buckets together, so that a few conversations that never came back lower the whole curve. */
function rescale(inherited: Hazards, table: LifeTable): Hazards {
  let seen = INHERITED_WEIGHT;
  let expected = INHERITED_WEIGHT;
  table.forEach(({ reached, resumed }, bucket) => {
    if (bucket === 0) return;
    seen += resumed;
    expected += reached * (inherited[bucket] ?? 0);
  });
  return inherited.map((hazard) => 1 - (1 - hazard) ** (seen / expected));
}

/** Moves each bucket by its own evidence. */
const reshape = (inherited: Hazards, table: LifeTable): Hazards =>
  table.map(({ reached, resumed }, bucket) => {
    const hazard = inherited[bucket] ?? 0;
    const weight = INHERITED_WEIGHT / Math.max(hazard, LEAST_HAZARD);
    return bucket === 0 ? 0 : (resumed + weight * hazard) / (reached + weight);
  });

/** From the prior, through each level from the widest in, to the conversation's own pauses. */
export function hazardsFor(
  levels: readonly Counters[],
  situation: Situation,
  ownPauses: readonly number[],
  now: number,
): Hazards {
  const distinct = distinctLevels(levels);
  let hazards = priorHazards(situation, distinct.at(-1) ?? {});
  for (const level of distinct) {
    const table = levelTable(level, situation, now);
    hazards = reshape(rescale(hazards, table), table);
  }
  // All of its own pauses ended in a return, or it would not be here: they tell when it returns, hardly whether.
  return reshape(hazards, ownTable(ownPauses));
}

/** The chance that a conversation is still silent after `ms`, given that it outlasted the first bucket. */
export const stillSilent = (hazards: Hazards, ms: number): number =>
  hazards.reduce((chance, hazard, bucket) => chance * (1 - hazard * shareElapsed(bucket, ms)), 1);
