import type { Ttl } from '../api/cache.ts';
import type { Settings } from '../config/settings.ts';
import type { Entry, TtlLatch } from '../conversation/records.ts';
import type { Mark } from '../conversation/request.ts';
import type { Situation } from '../conversation/situation.ts';
import { autoTtl, clientTtl } from '../warmth/auto-ttl.ts';
import type { Draft, Rule } from './rule.ts';

/** A longer run of requests for 1h is a decision, not a flap. */
const MAX_HELD_REQUESTS = 5;

function zoneTtls(marks: readonly Mark[], headCount: number): TtlLatch {
  return {
    head: marks.findLast(({ position }) => position < headCount)?.ttl,
    tail: marks.findLast(({ position }) => position >= headCount)?.ttl,
  };
}

/** The entries worth holding a TTL for: none, if the conversation has gone cold or most of it changed. */
function warmEntries({ kin, ledger, continuity }: Situation, draft: Draft): Entry[] {
  const warm = ledger.warm(draft.variants);
  return kin && !continuity.late && 2 * (warm.at(-1)?.tokens ?? 0) >= kin.parent.cachedTokens ? warm : [];
}

function retime(draft: Draft, ttlOf: (mark: Mark) => Ttl): boolean {
  const marks = draft.marks.map((mark) => (ttlOf(mark) === mark.ttl ? mark : { ...mark, ttl: ttlOf(mark) }));
  const changed = marks.filter((mark, index) => mark !== draft.marks[index]);
  if (changed.length === 0 || changed.some(({ place }) => place === 'nested')) return false;
  draft.marks = marks;
  return true;
}

function latch(situation: Situation, draft: Draft): string | undefined {
  const { headCount } = situation.request.prompt;
  const parent = situation.kin?.parent;
  const warm = warmEntries(situation, draft);
  if (!parent || warm.length === 0) return undefined;
  const asked = zoneTtls(draft.marks, headCount);
  const zone = asked.tail && parent.ttl.tail ? 'tail' : 'head';
  const [was, is] = [parent.ttl[zone], asked[zone]];

  if (was === '1h' && is === '5m') {
    const inZone = draft.marks.filter(({ position }) => position >= headCount === (zone === 'tail'));
    const last = inZone.at(-1)!.position;
    // With a 1h marker still ahead of it, a 5m one is the client's own mix.
    const isMix = inZone.some(({ ttl }) => ttl === '1h');
    return !isMix && retime(draft, (mark) => (mark.position <= last ? '1h' : mark.ttl)) ? 'TTL held at 1h' : undefined;
  }
  if (was !== '5m' || is !== '1h' || warm.at(-1)?.ttl !== '5m') return undefined;
  const { requests, tokensBefore } = parent.ttl.held ?? { requests: 0, tokensBefore: parent.cachedTokens };
  if (requests >= MAX_HELD_REQUESTS || parent.cachedTokens > 2 * tokensBefore) return undefined;
  const longLived = warm.findLast(({ ttl }) => ttl === '1h')?.position ?? -1;
  if (!retime(draft, (mark) => (mark.position > longLived ? '5m' : mark.ttl))) return undefined;
  draft.ttl = { held: { requests: requests + 1, tokensBefore } };
  return 'TTL held at 5m';
}

function force(draft: Draft, ttl: Ttl): string | undefined {
  draft.ownTtl = ttl;
  return retime(draft, () => ttl) ? `TTL set to ${ttl}` : undefined;
}

function auto(situation: Situation, draft: Draft): string | undefined {
  const chosen = autoTtl(situation, situation.kin?.parent.ttl.chosen, warmEntries(situation, draft).length > 0);
  draft.ttl = { chosen };
  // The choice is about the tail, so a longer TTL on the head is still the client's to ask for.
  const keepsHead = chosen === '5m' && clientTtl(situation) === '5m';
  return keepsHead ? undefined : force(draft, chosen);
}

const POLICIES: Record<Exclude<Settings['ttl'], 'client'>, Rule['apply']> = {
  latch,
  auto,
  '5m': (_, draft) => force(draft, '5m'),
  '1h': (_, draft) => force(draft, '1h'),
};

export const ttl: Rule = {
  name: 'ttl',
  apply(situation, draft) {
    const { settings, request } = situation;
    // A thread's top-level marker, and those on its head, are fixed for its life.
    if (settings.ttl === 'client' || request.options.thread) return undefined;
    const note = POLICIES[settings.ttl](situation, draft);
    draft.ttl = { ...draft.ttl, ...zoneTtls(draft.marks, request.prompt.headCount) };
    return note;
  },
};
