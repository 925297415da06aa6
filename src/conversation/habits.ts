import { TTL_MS } from '../api/cache.ts';
import type { Settings } from '../config/settings.ts';
import { KEYED_PARAMS } from '../prompt/params.ts';
import { extendsParent, type Kin } from './lineage.ts';
import type { Habits, Head, Turn } from './records.ts';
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
  /** After any TTL that a marker on the parent's tail might have had. */
  tooLate: boolean;
  habits: Habits;
}

const FRESH: Habits = {
  churn: 0,
  unread: 0,
  lastChange: 0,
  volatileBlocks: 0,
  volatileProofs: 0,
  advances1h: false,
  leftHeads: [],
};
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
const KEPT_HEADS = 4;
const RETRY_EVERY = 8;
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

export const changedOfLate = ({ lastChange }: Habits, { number }: Turn): boolean =>
  lastChange > 0 && number - lastChange < RECENT_TURNS;

/** The parent's habits, credited, if they say that its tail goes unread and this request reads that tail after all. */
export function vindicated(request: Request, kin: Kin, tooLate: boolean): Habits | undefined {
  const { habits, head } = kin.parent;
  const readsTail = extendsParent(kin) && head.key === request.prefixes.headKey && !tooLate;
  return readsTail && habits.churn > 0
    ? { ...habits, churn: score(habits.churn, false), unread: score(habits.unread, false) }
    : undefined;
}

function advances1h({ marks, prompt }: Request, { habits, clientMarks, head }: Turn): boolean {
  const last = marks.at(-1);
  if (last?.ttl !== '1h' || last.position < prompt.headCount) return false;
  const before = (clientMarks.at(-1) ?? -1) - head.toolCount - head.system.length;
  return habits.advances1h || last.position - prompt.headCount > before;
}

export function continuityOf(request: Request, kin: Kin | undefined, now: number, settings: Settings): Continuity {
  if (!kin) return NO_PARENT;
  const { parent, relation, shared } = kin;
  const { habits } = parent;
  const late = now > Math.max(parent.startedAt + TTL_MS['5m'], parent.entries.at(-1)?.expires ?? 0);
  // A 1h entry that stays where it is says nothing for a 5m marker behind it.
  const tailLate = late || (!habits.advances1h && !parent.markedTail && now > parent.startedAt + TTL_MS['5m']);
  const outlasts5m = settings.keepAlive || settings.ttl === 'auto' || settings.ttl === '1h';
  // Whether a ping or a 1h TTL is granted is decided elsewhere. If they keep failing to come, try only now and then.
  const isHopeful = habits.unread < PROOFS || parent.number % RETRY_EVERY === 0;
  const tooLate = tailLate && !(outlasts5m && isHopeful && now <= parent.startedAt + TTL_MS['1h']);
  const unchanged = { ...NO_PARENT, late, tooLate, habits };
  if (request.options.thread === 'continue') return { ...unchanged, stable: 0 };

  const stable = stablePosition(request, parent.head, shared);
  if (relation === 'forks' || relation === 'compacts') return { ...unchanged, stable };
  const { headKey } = request.prefixes;
  const changed = relation === 'edits' || parent.head.key !== headKey;
  const revised = relation === 'revises';
  const proof = revised ? 1 : relation === 'repeats' ? 0 : -1;
  // A client that takes turns between two models, or two sets of tools, reads each write a turn later.
  const returns = relation !== 'edits' && habits.leftHeads.some(([key, until]) => key === headKey && now < until);
  const wasted = changed && !returns;
  const left: Habits['leftHeads'][number] = [
    parent.head.key,
    parent.startedAt + TTL_MS[parent.marks.at(-1)?.ttl ?? '5m'],
  ];
  return {
    stable,
    changed,
    changedAgain: changed && changedOfLate(habits, parent),
    late,
    tooLate,
    habits: {
      churn: score(habits.churn, wasted),
      unread: score(habits.unread, wasted || late || tooLate),
      lastChange: changed ? parent.number : habits.lastChange,
      volatileBlocks: revised ? parent.blockCount - shared : habits.volatileBlocks,
      volatileProofs: Math.min(PROOFS, Math.max(0, habits.volatileProofs + proof)),
      leftHeads: parent.head.key === headKey ? habits.leftHeads : [left, ...habits.leftHeads].slice(0, KEPT_HEADS),
      advances1h: advances1h(request, parent),
    },
  };
}
