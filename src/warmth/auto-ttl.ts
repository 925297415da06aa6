import { TTL_MS, type Ttl } from '../api/cache.ts';
import type { Situation } from '../conversation/situation.ts';
import { isPingable } from './ping-request.ts';
import { chooseTtl } from './policy/index.ts';

export const clientTtl = ({ request }: Situation): Ttl => request.marks.at(-1)?.ttl ?? '5m';

/** What `--ttl auto` gives this request: its earlier choice while that cache is warm, and a new one otherwise. */
export function autoTtl(situation: Situation, earlier: Ttl | undefined, isWarm: boolean): Ttl {
  const { request, kin, recalled, rates, settings } = situation;
  if (earlier && isWarm) return earlier;
  // A conversation met midway may have a warm cache, written with the client's TTL.
  if (!earlier && (isWarm || (!kin && request.assistantTurns > 0))) return clientTtl(situation);
  return chooseTtl({
    levels: recalled.tallies,
    rates,
    keepAlive: settings.keepAlive && isPingable(request),
    clientTtl: clientTtl(situation),
    isSubagent: request.identity.agent !== undefined,
  });
}

/** The TTL that this request would have had with `auto` switched the other way. */
export function otherTtl(situation: Situation): Ttl {
  const { settings, kin, now, continuity } = situation;
  if (settings.ttl === 'auto') return clientTtl(situation);
  const earlier = kin?.parent.otherTtl;
  const isWarm = kin !== undefined && (!continuity.late || now - kin.parent.startedAt < TTL_MS[earlier ?? '5m']);
  return autoTtl(situation, earlier, isWarm && !continuity.changed);
}
