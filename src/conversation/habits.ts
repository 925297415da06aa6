import { TTL_MS } from '../api/cache.ts';
import type { Settings } from '../config/settings.ts';
import { KEYED_PARAMS } from '../prompt/params.ts';
import type { Kin } from './lineage.ts';
import type { Habits, Head } from './records.ts';
import type { Request } from './request.ts';

/** How this request follows on from its parent. */
export interface Continuity {
  /** The last position up to which the two are the same prompt, or -1. */
  stable: number;
  /** The head or the history changed, so that what the parent wrote at its tail goes unread. */
  changed: boolean;
  /** And this is not the first change of late. */
  changedAgain: boolean;
  /** It came after the parent's TTL. */
  late: boolean;
  /** And after any that the settings might have given the parent. */
  tooLate: boolean;
  habits: Habits;
}

const FRESH: Habits = { churn: 0, unread: 0, lastChange: 0, volatileBlocks: 0, volatileProofs: 0 };
const NO_PARENT: Continuity = {
  stable: -1,
  changed: false,
  changedAgain: false,
  late: false,
  tooLate: false,
  habits: FRESH,
};

/** A write that goes unread costs a quarter of what a missing one does, so a good turn makes up for four bad ones. */
const CREDIT = 4;
const MAX_SCORE = 6;
const RECENT_TURNS = 10;
export const PROOFS = 3;

const score = (previous: number, wasted: boolean): number =>
  wasted ? Math.min(previous + 1, MAX_SCORE) : Math.max(previous - CREDIT, -CREDIT);

function stablePosition({ prompt, prefixes, options }: Request, head: Head, shared: number): number {
  const { blocks, toolCount, headCount } = prompt;
  if (head.key === prefixes.headKey) return headCount + shared - 1;
  if (head.model !== options.model || head.toolSet !== prefixes.toolSet) return -1;
  if (KEYED_PARAMS.system.some((name) => head.params[name] !== options.params[name])) return toolCount - 1;
  let position = toolCount;
  while (position < headCount && blocks[position]!.hash === head.system[position - toolCount]) position++;
  return position - 1;
}

export function continuityOf(request: Request, kin: Kin | undefined, now: number, settings: Settings): Continuity {
  if (!kin) return NO_PARENT;
  const { parent, relation, shared } = kin;
  const { habits } = parent;
  const late = now > Math.max(parent.startedAt + TTL_MS['5m'], parent.entries.at(-1)?.expires ?? 0);
  const outlasts5m = settings.keepAlive || settings.ttl === 'auto' || settings.ttl === '1h';
  const tooLate = late && !(outlasts5m && now <= parent.startedAt + TTL_MS['1h']);
  const unchanged = { ...NO_PARENT, late, tooLate, habits };
  if (request.options.thread === 'continue') return { ...unchanged, stable: 0 };

  const stable = stablePosition(request, parent.head, shared);
  if (relation === 'forks' || relation === 'repeats' || relation === 'compacts') return { ...unchanged, stable };
  const changed = relation === 'edits' || parent.head.key !== request.prefixes.headKey;
  const revised = relation === 'revises';
  return {
    stable,
    changed,
    changedAgain: changed && habits.lastChange > 0 && parent.number - habits.lastChange < RECENT_TURNS,
    late,
    tooLate,
    habits: {
      churn: score(habits.churn, changed),
      unread: score(habits.unread, changed || tooLate),
      lastChange: changed ? parent.number : habits.lastChange,
      volatileBlocks: revised ? parent.blockCount - shared : habits.volatileBlocks,
      volatileProofs: Math.min(PROOFS, Math.max(0, habits.volatileProofs + (revised ? 1 : -1))),
    },
  };
}
