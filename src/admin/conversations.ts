import { LRUCache } from 'lru-cache';
import { addTokens, NO_TOKENS } from '../api/pricing.ts';
import type { LapseRecord, PingRecord, RequestRecord } from '../telemetry/record.ts';
import { label, pack, packedBytes, textBytes, unpack } from './retained.ts';
import type { ConversationSummary, Turn, TurnNotes } from './views.ts';

/** Heap use without strings, rounded up. A test holds these against the real heap. */
const CONVERSATION_BYTES = 700;
const TURN_BYTES = 240;
const MAX_TURNS = 500;
/** The share of the whole that one conversation may take. */
const MAX_SHARE = 1 / 16;

/** Notes are packed: one object, of a known size. */
type StoredTurn = Omit<Turn, 'notes'> & { notes: string | undefined };

interface Stored {
  summary: ConversationSummary;
  turns: StoredTurn[];
  pingsSinceTurn: number;
  bytes: number;
}

const turnBytes = ({ notes }: StoredTurn): number => TURN_BYTES + packedBytes(notes);

function notesOf({ bypass, handsOff, hold, error, detail }: RequestRecord): string | undefined {
  const changes = detail?.changes.length ? detail.changes : undefined;
  const repairs = detail?.repairs?.length ? detail.repairs : undefined;
  if (!(bypass || handsOff || hold || error || changes || repairs)) return undefined;
  return pack({ bypass, handsOff, hold, error, changes, repairs } satisfies TurnNotes);
}

/** The latest turns of the most recently active conversations. A summary covers the turns that were dropped too. */
export class Conversations {
  readonly #stored: LRUCache<string, Stored>;
  readonly #maxBytesEach: number;

  constructor(maxBytes: number) {
    this.#stored = new LRUCache({ maxSize: Math.ceil(maxBytes), sizeCalculation: ({ bytes }) => bytes });
    this.#maxBytesEach = maxBytes * MAX_SHARE;
  }

  get size(): number {
    return this.#stored.size;
  }

  addRequest(record: RequestRecord): void {
    const { conversation: id, tokens = NO_TOKENS, dollars } = record;
    if (id === undefined) return;
    const stored = this.#stored.peek(id) ?? this.#start(id, record);
    const { summary, turns } = stored;
    const loss = record.break ?? record.missed;
    const bill = dollars && dollars.input + dollars.output;

    if (record.model !== summary.model) {
      summary.model = label(record.model);
      stored.bytes += textBytes(summary.model);
    }
    summary.lastAt = Math.max(summary.lastAt, record.at);
    summary.requests++;
    summary.tokens = addTokens(summary.tokens, tokens);
    if (bill !== undefined) summary.dollars = (summary.dollars ?? 0) + bill;
    if (record.break) summary.breaks++;
    summary.lostDollars += (record.break?.dollars ?? 0) + (record.missed?.dollars ?? 0);

    const turn: StoredTurn = {
      id: record.id,
      at: record.at,
      turn: record.turn ?? summary.requests,
      model: summary.model,
      outcome: record.outcome,
      relation: record.relation,
      idleMs: record.idleMs,
      pings: stored.pingsSinceTurn,
      read: tokens.read,
      write5m: tokens.write5m,
      write1h: tokens.write1h,
      uncached: tokens.uncached,
      output: tokens.output,
      dollars: bill,
      cause: loss?.cause,
      lostDollars: loss?.dollars,
      notes: notesOf(record),
    };
    stored.pingsSinceTurn = 0;
    turns.push(turn);
    stored.bytes += turnBytes(turn);
    while (turns.length > MAX_TURNS || (turns.length > 1 && stored.bytes > this.#maxBytesEach)) {
      const dropped = turns.shift() as StoredTurn;
      stored.bytes -= turnBytes(dropped) + (dropped.model === turns[0]?.model ? 0 : textBytes(dropped.model));
    }

    // The cache measures an entry only when it goes in.
    this.#stored.delete(id);
    this.#stored.set(summary.id, stored);
  }

  addPing({ conversation, dollars }: PingRecord): void {
    const stored = this.#stored.get(conversation);
    if (!stored) return;
    const { summary } = stored;
    stored.pingsSinceTurn++;
    summary.pings++;
    summary.pingDollars += dollars ?? 0;
    if (dollars !== undefined) summary.dollars = (summary.dollars ?? 0) + dollars;
  }

  addLapse({ conversation, enabled, pings }: LapseRecord): void {
    const stored = this.#stored.peek(conversation);
    if (stored && enabled) stored.summary.wastedPings += pings;
  }

  /** Most recently active first. */
  summaries(): ConversationSummary[] {
    return Array.from(this.#stored.values(), ({ summary }) => summary);
  }

  get(id: string): { conversation: ConversationSummary; turns: Turn[] } | undefined {
    const stored = this.#stored.peek(id);
    if (!stored) return undefined;
    const turns = stored.turns.map(
      (turn): Turn => ({ ...turn, notes: turn.notes === undefined ? undefined : unpack(turn.notes) }),
    );
    return { conversation: stored.summary, turns };
  }

  #start(id: string, record: RequestRecord): Stored {
    const { at, forkOf } = record;
    const client = label(record.client);
    const session = record.session && label(record.session);
    const agent = record.agent && label(record.agent);
    const summary: ConversationSummary = {
      id,
      family: session || (forkOf && (this.#stored.peek(forkOf)?.summary.family ?? forkOf)) || id,
      client,
      model: '',
      session,
      agent,
      forkOf,
      firstAt: at,
      lastAt: at,
      requests: 0,
      tokens: NO_TOKENS,
      dollars: undefined,
      breaks: 0,
      lostDollars: 0,
      pings: 0,
      pingDollars: 0,
      wastedPings: 0,
    };
    const names = textBytes(id) + textBytes(client) + textBytes(session) + textBytes(agent) + textBytes(forkOf);
    return { summary, turns: [], pingsSinceTurn: 0, bytes: CONVERSATION_BYTES + names };
  }
}
