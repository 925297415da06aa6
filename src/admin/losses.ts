import { LRUCache } from 'lru-cache';
import { MISS_CAUSES } from '../attribution/causes.ts';
import type { Break, Miss, RequestRecord } from '../telemetry/record.ts';
import { costliestFirst } from '../telemetry/totals.ts';
import { label, pack, packedBytes, textBytes, unpack } from './retained.ts';
import type { Loss, LossPage, LossQuery, Offender } from './views.ts';

const ENTRY_BYTES = 640;

/** A request with a break, a miss or both. Packed, its record is one object of a known size. */
interface Incident {
  losses: Loss[];
  packed: string;
  bytes: number;
}

function describe(record: RequestRecord, loss: Break | Miss): Loss {
  const isBreak = 'summary' in loss;
  return {
    id: record.id,
    kind: isBreak ? 'break' : 'miss',
    at: record.at,
    client: label(record.client),
    model: label(record.model),
    conversation: record.conversation,
    turn: record.turn,
    cause: loss.cause,
    summary: isBreak ? label(loss.summary) : MISS_CAUSES[loss.cause].meaning,
    fix: loss.fix,
    tokens: loss.tokens,
    dollars: loss.dollars,
  };
}

const lossBytes = ({ client, model, conversation, summary, fix }: Loss): number =>
  [client, model, conversation, summary, fix].reduce((sum, text) => sum + textBytes(text), ENTRY_BYTES);

/** Recent breaks and misses. Each client's latest of each cause is kept apart, so that a flood cannot hide a rare one. */
export class Losses {
  readonly #recent: LRUCache<number, Incident>;
  readonly #offenders: LRUCache<string, { offender: Offender; incident: Incident }>;

  constructor(maxBytes: number) {
    this.#recent = new LRUCache({ maxSize: Math.ceil(maxBytes * 0.75), sizeCalculation: ({ bytes }) => bytes });
    this.#offenders = new LRUCache({
      maxSize: Math.ceil(maxBytes * 0.25),
      sizeCalculation: ({ incident }) => incident.bytes + ENTRY_BYTES,
    });
  }

  add(record: RequestRecord): void {
    if (!record.break && !record.missed) return;
    const losses = [record.break, record.missed].flatMap((loss) => (loss ? [describe(record, loss)] : []));
    const packed = pack(record);
    const incident = {
      losses,
      packed,
      bytes: losses.reduce((sum, loss) => sum + lossBytes(loss), packedBytes(packed)),
    };
    this.#recent.set(record.id, incident);
    for (const latest of losses) {
      const { client, cause } = latest;
      const key = `${cause} ${client}`;
      const before = this.#offenders.peek(key)?.offender ?? { count: 0, tokens: 0, dollars: 0 };
      const offender = {
        client,
        cause,
        count: before.count + 1,
        tokens: before.tokens + latest.tokens,
        dollars: before.dollars + (latest.dollars ?? 0),
        latest,
      };
      this.#offenders.set(key, { offender, incident });
    }
  }

  offenders(): Offender[] {
    return Array.from(this.#offenders.values(), ({ offender }) => offender).sort(costliestFirst);
  }

  list({ client, cause, model, sort, offset, limit }: LossQuery): LossPage {
    const matches = [...this.#incidents()]
      .flatMap(({ losses }) => losses)
      .filter((loss) => (!client || loss.client === client) && (!cause || loss.cause === cause))
      .filter((loss) => !model || loss.model === model)
      .sort((a, b) => (sort === 'cost' && ((b.dollars ?? 0) - (a.dollars ?? 0) || b.tokens - a.tokens)) || b.id - a.id);
    return { total: matches.length, losses: matches.slice(offset, offset + limit) };
  }

  record(id: number): RequestRecord | undefined {
    for (const { losses, packed } of this.#incidents()) if (losses[0]?.id === id) return unpack(packed);
    return undefined;
  }

  #incidents(): Set<Incident> {
    const incidents = new Set(this.#recent.values());
    for (const { incident } of this.#offenders.values()) incidents.add(incident);
    return incidents;
  }
}
