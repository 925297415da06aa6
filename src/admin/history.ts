import type { RequestRecord, TrafficRecord } from '../telemetry/record.ts';
import { Totals } from '../telemetry/totals.ts';
import { Conversations } from './conversations.ts';
import { familyOf, pageOfFamilies } from './families.ts';
import { Losses } from './losses.ts';
import { Timeline } from './timeline.ts';
import type { ConversationView, FamilyPage, FamilyQuery, LossPage, LossQuery, Overview } from './views.ts';

const DEFAULT_MAX_BYTES = 24 * 1024 * 1024;
const MAX_OFFENDERS = 200;

export interface HistoryOptions {
  maxBytes?: number;
}

/** What the inspector shows: totals since the start, and as much recent detail as fits. It lives in memory alone. */
export class History {
  readonly #totals = new Totals();
  readonly #timeline = new Timeline();
  readonly #conversations: Conversations;
  readonly #losses: Losses;

  constructor({ maxBytes = DEFAULT_MAX_BYTES }: HistoryOptions = {}) {
    this.#conversations = new Conversations(maxBytes * 0.75);
    this.#losses = new Losses(maxBytes * 0.25);
  }

  add(record: TrafficRecord): void {
    this.#totals.add(record);
    if (record.type === 'ping') this.#conversations.addPing(record);
    else if (record.type === 'lapse') this.#conversations.addLapse(record);
    else {
      this.#timeline.add(record);
      this.#conversations.addRequest(record);
      this.#losses.add(record);
    }
  }

  overview(): Overview {
    return {
      totals: this.#totals.snapshot(),
      timeline: this.#timeline.view(),
      offenders: this.#losses.offenders().slice(0, MAX_OFFENDERS),
      conversations: this.#conversations.size,
    };
  }

  losses(query: LossQuery): LossPage {
    return this.#losses.list(query);
  }

  /** The whole record of a request that had a break or a miss. */
  loss(id: number): RequestRecord | undefined {
    return this.#losses.record(id);
  }

  families(query: FamilyQuery): FamilyPage {
    return pageOfFamilies(this.#conversations.summaries(), query);
  }

  conversation(id: string): ConversationView | undefined {
    const found = this.#conversations.get(id);
    return found && { ...found, family: familyOf(found.conversation.family, this.#conversations.summaries()) };
  }
}
