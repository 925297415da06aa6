import type { Situation } from '../conversation/situation.ts';
import { areValidMarks } from './check.ts';
import { isRetry } from './retry.ts';

/** Why a request may only be observed, if so. */
export function handsOff(situation: Situation): string | undefined {
  const { request, kin } = situation;
  const { identity, prompt, options, marks } = request;
  if (identity.signed || prompt.checksummed) return 'signed';
  if (options.resumable) return 'resumption';
  if (options.thread === 'continue' && !kin) return 'unknown thread';
  if (options.fallbackCredit && !isRetry(situation)) return 'unknown fallback credit';
  if (kin && kin.parent.number < kin.parent.restsUntil) return 'rewrite refused earlier';
  if (prompt.strayMarker || !areValidMarks(situation, marks)) return 'unusual markers';
  return undefined;
}
