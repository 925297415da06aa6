import { percent, plural } from '../inspector/format.ts';
import type { TotalsSnapshot } from '../telemetry/totals.ts';

export interface Gates {
  failOnBreak?: boolean;
  minHitRate?: number;
}

/** Why the traffic does not pass, a line for each gate. With nothing to measure, no gate passes. */
export function gateFailures({ hitRate, breaks }: TotalsSnapshot, { failOnBreak, minHitRate }: Gates): string[] {
  const unexpected = breaks.reduce((sum, { count, expected }) => sum + (expected ? 0 : count), 0);
  const unmeasured = hitRate === undefined && 'no request was answered';
  const failures: string[] = [];
  if (failOnBreak && (unmeasured || unexpected > 0)) {
    failures.push(`--fail-on-break: ${unmeasured || plural(unexpected, 'cache break')}`);
  }
  if (minHitRate !== undefined && (hitRate === undefined || hitRate < minHitRate)) {
    failures.push(`--min-hit-rate: ${unmeasured || `${percent(hitRate)} is under ${percent(minHitRate)}`}`);
  }
  return failures;
}
