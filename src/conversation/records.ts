import type { Ttl } from '../api/cache.ts';
import type { Hash } from '../prompt/hash.ts';
import type { Params } from '../prompt/params.ts';
import type { Rhythm } from '../warmth/policy/index.ts';
import type { Mark } from './request.ts';

/** A prefix that should be in the API's cache. */
export interface Entry {
  position: number;
  key: Hash;
  variant: number;
  tokens: number;
  ttl: Ttl;
  expires: number;
}

/** What a request had ahead of its messages, as it went upstream. */
export interface Head {
  model: string;
  /** The key of its `ToolList`. */
  tools: Hash;
  toolSet: Hash;
  toolCount: number;
  system: Hash[];
  params: Params;
  betas: readonly string[];
  /** `Prefixes.headKey`. */
  key: Hash;
}

/** What a conversation has shown about which of its blocks come again. See habits.ts. */
export interface Habits {
  churn: number;
  unread: number;
  lastChange: number;
  volatileBlocks: number;
  volatileProofs: number;
  /** The client's last marker is a 1h one that moves along the history. */
  advances1h: boolean;
  /** The last few heads that it has moved away from, and until when what it wrote under each would be warm. */
  leftHeads: [key: Hash, until: number][];
}

/** The TTLs that the client's markers went upstream with. */
export interface TtlLatch {
  head?: Ttl;
  tail?: Ttl;
  /** Requests running on which 5m was held against 1h, and the tokens cached before the first of them. */
  held?: { requests: number; tokensBefore: number };
  /** The choice of `--ttl auto`. */
  chosen?: Ttl;
}

export interface RepairState {
  /** The key of its pins: see repairs/pins.ts. */
  pins: Hash | undefined;
  /** Message blocks as it went upstream, if it was repaired. */
  blockCount?: number;
  holdingCost: number;
  clearedCalls: number;
  /** The client clears results itself, or the API did not keep to the set that we asked it to clear. */
  leaveResults: boolean;
}

/** One accepted request. A conversation keeps its latest two. */
export interface Turn {
  kind: 'turn';
  /** Its own key, and a random id of the request. */
  key: Hash;
  id: Hash;
  conversation: Hash;
  number: number;
  speaker: Hash;
  agent: Hash;
  startedAt: number;
  head: Head;
  servedBy: string | undefined;
  /** Message blocks, and the assistant turns among them. */
  blockCount: number;
  assistantTurns: number;
  /** The client's head and markers, and its betas, to know a retry by; and how often the request has come again. */
  signature: Hash;
  clientBetas: Hash;
  repeats: number;
  completed: boolean;
  clientMarks: number[];
  markedTail: boolean;
  marks: Omit<Mark, 'source'>[];
  promptTokens: number;
  cachedTokens: number;
  /** Its history would have been cached, had the proxy not seen that it keeps changing. */
  withheld: boolean;
  entries: Entry[];
  /** What the client's own requests would have left, where that differs. */
  directEntries: Entry[] | undefined;
  habits: Habits;
  /** Requests running that found nothing where the ledger expected a read, or had more of their history cleared. */
  misses: number;
  ttl: TtlLatch;
  /** The tally that a follow-up confirms. */
  trial: string | undefined;
  /** The upstream refused a rewrite: up to this turn the conversation is only observed. */
  restsUntil: number;
  appliedEdits: string;
  /** Under --diagnostics: the id of its reply, and the one that it was compared with. */
  replyId: string | undefined;
  comparedWith: string | undefined;
  /** TTLs of the markers that a thread keeps on its tools and system prompt. */
  threadMarks: Ttl[] | undefined;
  /** Absent for a thread or an aside. */
  rhythm: Rhythm | undefined;
  /** Keep-alive pings since it was sent, real or reckoned, and the dollars of all the conversation's pings. */
  pings: { count: number; lastAt: number; dollars: number | undefined } | undefined;
  pingSpend: number;
  /** Its TTL with `--ttl auto` switched the other way. */
  otherTtl: Ttl | undefined;
  repairs: RepairState | undefined;
}

/** A conversation, under its id. */
export interface Line {
  kind: 'line';
  latest: Hash;
  previous: Hash | undefined;
  forkOf: Hash | undefined;
  /** Of the latest turn, and of what went upstream for it if that was repaired. */
  outline: Float64Array;
  repaired: Float64Array | undefined;
}

/** Leads from a piece of history, or from a session, to its conversation. */
export interface Pointer {
  kind: 'pointer';
  conversation: Hash;
}

export interface ToolFacts {
  name: string;
  hash: Hash;
  order: number;
  spelling: readonly number[];
}

export interface ToolList {
  kind: 'tools';
  tools: ToolFacts[];
}

/** The order in which a set of tools last went upstream, or is about to. */
export interface ToolOrder {
  kind: 'order';
  tools: Hash[];
  pending: boolean;
}

/** What a scope knows of one prefix. */
export interface Prefix {
  kind: 'prefix';
  seenAt: number;
  /** Conversations that opened with it, each soon after the last. */
  sightings: number;
  /** The request had a marker at or after it. */
  marked: boolean;
  entry: Entry | undefined;
  directEntry: Entry | undefined;
}

/** A request with this prefix is on its way upstream. */
export interface Lease {
  kind: 'lease';
  owner: Hash;
  /** The key of that request's whole prompt. */
  whole: Hash;
  /** Nobody should wait for it, and the next claim takes its place. */
  weak: boolean;
}

/** A session's latest main-line request. The only record outside a scope: it holds no latch. */
export interface Trace {
  kind: 'trace';
  scope: string;
  history: Hash;
  blockCount: number;
  cachedTokens: number;
  startedAt: number;
}

/** When something last happened in a session. */
export interface Moment {
  kind: 'moment';
  at: number;
}

/** Prompt text that a repair has to send again. A store that keeps it outside the process must encrypt it. */
export interface Text {
  kind: 'text';
  bytes: Buffer;
  /** Other texts that this one needs. */
  links?: Hash[];
}

/** Leads from a thinking block's signature to the pins that it was made under. */
export interface Binding {
  kind: 'binding';
  pins: Hash;
}

/** Everything that a store holds. `Text` apart, it is hashes, counts, orderings and names. */
export type StoredRecord =
  Turn | Line | Pointer | ToolList | ToolOrder | Prefix | Lease | Trace | Moment | Text | Binding;

export const labelOf = (conversation: Hash): string => conversation.toString(36);

/** The keys that a recall follows from a record. */
export function linksOf(record: StoredRecord): Hash[] {
  switch (record.kind) {
    case 'turn': {
      const pins = record.repairs?.pins;
      return pins === undefined
        ? [record.conversation, record.head.tools]
        : [record.conversation, record.head.tools, pins];
    }
    case 'line':
      return [record.latest];
    case 'pointer':
      return [record.conversation];
    case 'binding':
      return [record.pins];
    case 'text':
      return record.links ?? [];
    default:
      return [];
  }
}

export function recordAt<Kind extends StoredRecord['kind']>(
  records: ReadonlyMap<Hash, StoredRecord>,
  key: Hash | undefined,
  kind: Kind,
): Extract<StoredRecord, { kind: Kind }> | undefined {
  const record = key === undefined ? undefined : records.get(key);
  return record?.kind === kind ? (record as Extract<StoredRecord, { kind: Kind }>) : undefined;
}
