import type { Rates } from '../api/pricing.ts';
import type { Counters } from '../warmth/policy/index.ts';

/**
 * A kind of prefix about which it is counted how often one comes again in time, whether or not we marked it: a first
 * request (`fresh`), one first met with tool calls behind it (`midway`), a second turn, and a prefix that one, two or
 * more other conversations have opened with.
 */
export type Trial = 'fresh' | 'freshWithTools' | 'midway' | 'second' | 'shared1' | 'shared2' | 'shared3';

/** A level with fewer trials than this defers to a wider one. */
const ENOUGH_TRIALS = 3;
/** A tool call or a recurrence is evidence by itself, worth this many successes. */
const PRESUMED_SUCCESSES = 2;

export const successOf = (trial: string): string => `${trial}Again`;
export const sharedTrial = (sightings: number): Trial =>
  sightings < 2 ? 'shared1' : sightings < 3 ? 'shared2' : 'shared3';

/** Whether such a prefix comes again often enough for a read to repay the write. `levels` has the narrowest first. */
export function repaysWrite(levels: readonly Counters[], trial: Trial, rates: Rates): boolean {
  const level = levels.find((counters) => (counters[trial] ?? 0) >= ENOUGH_TRIALS) ?? levels.at(-1) ?? {};
  const presumed = trial.startsWith('fresh') ? 0 : PRESUMED_SUCCESSES;
  const chance = ((level[successOf(trial)] ?? 0) + presumed) / ((level[trial] ?? 0) + Math.max(1, presumed));
  return chance * (1 - rates.read) > rates.write5m - 1;
}
