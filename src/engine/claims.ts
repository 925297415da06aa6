import type { Cancel, Clock } from '../clock.ts';
import { leaseKey, orderKeys } from '../conversation/keys.ts';
import { originalOf } from '../conversation/situation.ts';
import type { Hash } from '../prompt/hash.ts';
import type { Plan } from '../rules/plan.ts';
import type { Signal, Store } from '../store/store.ts';
import { CONTENT_WAIT_MS, leaseOn, standingOf } from '../warmth/hold.ts';

/** What one request has claimed in the store ahead of its answer, and must give up however it ends. */
export class Claims {
  readonly #store: Store;
  readonly #clock: Clock;
  #holder: { scope: string; owner: Hash } | undefined;
  #leases: Hash[] = [];
  #orders: Hash[] = [];
  #stopTimer: Cancel | undefined;

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  /** Notes what the plan's recall won, and gives back what it will not write. Returns the request to wait for. */
  review(plan: Plan): Hash | undefined {
    const { id: owner, request, recalled } = originalOf(plan.situation);
    const { leader, kept, declined } = standingOf(plan);
    this.#holder = { scope: recalled.scope, owner };
    this.#leases = kept.map((position) => leaseKey(request, position));
    if (request.prompt.toolCount > 1 && !request.hasToolCall) {
      this.#orders.push(...orderKeys(request).filter((key) => !recalled.records.has(key)));
    }
    if (declined.length > 0) {
      const puts = declined.map((position) => leaseOn(request, position, owner, true));
      this.#store.commit(recalled.scope, { puts, signal: { owner, signal: 'declined' } });
    }
    return leader;
  }

  /** The upstream took the request, and the commit has replaced the claims on its tool order. */
  accepted(hasContent: boolean): void {
    this.#orders = [];
    if (hasContent) this.release('written');
    else if (this.#leases.length > 0)
      this.#stopTimer ??= this.#clock.after(CONTENT_WAIT_MS, () => this.release('written'));
  }

  release(signal: Signal): void {
    this.#stopTimer?.();
    const drops = [...this.#leases, ...this.#orders];
    if (!this.#holder || drops.length === 0) return;
    [this.#leases, this.#orders] = [[], []];
    this.#store.commit(this.#holder.scope, { drops, signal: { owner: this.#holder.owner, signal } });
  }
}
