import type { Clock } from '../clock.ts';
import { leaseKey } from '../conversation/keys.ts';
import { reaches } from '../conversation/ledger.ts';
import { type Lease, recordAt } from '../conversation/records.ts';
import { markedPositions, type Request } from '../conversation/request.ts';
import { originalOf } from '../conversation/situation.ts';
import type { Hash } from '../prompt/hash.ts';
import type { Plan } from '../rules/plan.ts';
import { isClaimable, type Put, type Signal, type Store } from '../store/store.ts';

export const MAX_HOLD_MS = 5000;
/** How long after `message_start` siblings are freed, if no content has come: either may be when a write is readable. */
export const CONTENT_WAIT_MS = 250;
/** A leader that died unseen stops mattering after this long. */
const LEASE_MS = 30_000;

/** Where siblings are likely to part: the client's markers, the end of the head, and just before the last block. */
export function leasePositions({ marks, prompt, prefixes, end, hasToolCall }: Request, minTokens: number): number[] {
  const positions = markedPositions(marks);
  if (!hasToolCall) positions.push(prompt.headCount - 1, end - 1);
  return [...new Set(positions)].filter((position) => prefixes.weight(position) >= minTokens).sort((a, b) => a - b);
}

export function leaseOn(request: Request, position: number, owner: Hash, weak: boolean): Put<Lease> {
  const record: Lease = { kind: 'lease', owner, whole: request.prefixes.key(request.end), weak };
  return { key: leaseKey(request, position), record, ttlMs: LEASE_MS };
}

export interface Standing {
  /** The request to wait for. */
  leader: Hash | undefined;
  /** Positions whose leases this request holds: those that it keeps, and the cold ones that it will not write. */
  kept: number[];
  declined: number[];
}

export function standingOf({ situation, forecast }: Plan): Standing {
  const { id, request, probes, recalled, settings } = originalOf(situation);
  const { blocks, marks, hit } = forecast;
  const standing: Standing = { leader: undefined, kept: [], declined: [] };
  let leads = false;
  for (const position of probes.leased) {
    const lease = recordAt(recalled.records, leaseKey(request, position), 'lease');
    // Leases are on the client's prefixes, which a repaired request does not write.
    const isCold =
      !situation.original &&
      request.prefixes.weight(position) - request.prefixes.weight(hit?.position ?? -1) >= settings.holdMinTokens;
    if (lease && lease.owner !== id && !isClaimable(lease)) {
      // Waiting only for shallower prefixes than the ones it leads keeps two requests from waiting for each other.
      if (isCold && !leads && marks.some((mark) => reaches(blocks, mark.position, position)))
        standing.leader = lease.owner;
    } else if (request.options.stream) {
      const writes = marks.some((mark) => mark.position === position);
      (isCold && !writes ? standing.declined : standing.kept).push(position);
      leads ||= isCold && writes;
    }
  }
  return standing;
}

export type WaitEnding = Signal | 'timed_out' | 'client_closed';

/** `onClose` is given the function to call if the client leaves. */
export function waitForLeader(
  store: Store,
  clock: Clock,
  leader: Hash,
  ms: number,
  onClose: (end: () => void) => void,
): Promise<WaitEnding> {
  return new Promise((resolve) => {
    const end = (ending: WaitEnding): void => {
      stopListening();
      stopTimer();
      resolve(ending);
    };
    const stopListening = store.onSignal(leader, end);
    const stopTimer = clock.after(ms, () => end('timed_out'));
    onClose(() => end('client_closed'));
  });
}
