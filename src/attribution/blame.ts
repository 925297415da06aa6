import { LOOKBACK } from '../api/cache.ts';
import { isUsable, type Offer, reaches } from '../conversation/ledger.ts';
import type { Entry } from '../conversation/records.ts';
import type { Difference } from '../telemetry/record.ts';
import { type Located, valueChange } from './differences.ts';

export interface Evidence {
  differences: readonly Located[];
  /** What the parent left cached. */
  cached: Pick<Entry, 'position' | 'ttl' | 'expires'>;
  offer: Offer;
  now: number;
  idleMs: number;
  /** What the API did by itself, such as clearing old results. */
  serverSide: readonly Difference[];
}

/** On some models these lose the tools and the system prompt too. */
const MAY_LOSE_HEAD = ['thinking', 'output_config.effort', 'output_config.format'];

function timeOrMarkers({ cached, offer: { blocks, marks }, now, idleMs }: Evidence): Difference | undefined {
  if (now >= cached.expires) {
    const idle = `${Math.round(idleMs / 1000)}s`;
    return { cause: 'expired', summary: `idle for ${idle} with a ${cached.ttl} TTL`, from: cached.ttl, to: idle };
  }
  const from = String(cached.position);
  const next = marks.find(({ position }) => position >= cached.position);
  if (!next) {
    const last = marks.at(-1)?.position;
    const has = last === undefined ? 'there is no marker' : `the last marker is at ${last}`;
    return {
      cause: 'markers_missing',
      summary: `the cache ends at position ${from}, and ${has}`,
      from,
      to: last?.toString(),
    };
  }
  if (!reaches(blocks, next.position, cached.position)) {
    const summary = `the cache ends at position ${from}, and the next marker, at ${next.position}, looks back only ${LOOKBACK}`;
    return { cause: 'lookback_exceeded', summary, from, to: String(next.position) };
  }
  return isUsable(cached, marks) ? undefined : valueChange('ttl_changed', 'cache_control.ttl', '5m', '1h');
}

/** The one difference that explains a miss: the earliest change that matters, then time and markers, then betas. */
export function blame(evidence: Evidence): Located | undefined {
  const { differences, cached, serverSide } = evidence;
  const change = differences.find(({ position }) => position !== undefined && position <= cached.position);
  if (change) return change;
  const difference = timeOrMarkers(evidence) ?? serverSide[0];
  if (difference) return { difference };
  return (
    differences.find((located) => MAY_LOSE_HEAD.includes(located.difference.path ?? '')) ??
    differences.find((located) => located.difference.cause === 'betas_changed')
  );
}
