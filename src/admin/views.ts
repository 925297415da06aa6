/** The shapes of the inspector's JSON API, shared by the server and the page. */
import type { Tokens } from '../api/pricing.ts';
import type { BreakCause, MissCause } from '../attribution/causes.ts';
import type { Detail, Feature, Outcome, Relation, RequestRecord } from '../telemetry/record.ts';
import type { TotalsSnapshot } from '../telemetry/totals.ts';

export type Cause = BreakCause | MissCause;

export interface Info {
  version: string;
  mode: string;
  upstream: string;
  proxyUrl: string;
  showDiffs: boolean;
  /** Other replicas share this one's state, and their traffic is not shown. */
  replica: boolean;
  enabled: Feature[];
}

export interface Bucket extends Tokens {
  at: number;
  breaks: number;
}

export interface TimelineView {
  stepMs: number;
  /** Oldest first, with no gaps. */
  buckets: Bucket[];
}

export interface Overview {
  totals: TotalsSnapshot;
  timeline: TimelineView;
  offenders: Offender[];
  conversations: number;
}

/** A break, or a missed prefix. */
export interface Loss {
  /** The request's id. */
  id: number;
  kind: 'break' | 'miss';
  at: number;
  client: string;
  model: string;
  conversation?: string;
  turn?: number;
  cause: Cause;
  summary: string;
  fix: string;
  tokens: number;
  dollars?: number;
}

/** What one cause has cost one client since the start. */
export interface Offender {
  client: string;
  cause: Cause;
  count: number;
  tokens: number;
  dollars: number;
  latest: Loss;
}

export interface LossQuery {
  client?: string;
  cause?: string;
  model?: string;
  sort: 'recent' | 'cost';
  offset: number;
  limit: number;
}

export interface LossPage {
  total: number;
  losses: Loss[];
}

export type TurnNotes = Pick<RequestRecord, 'bypass' | 'handsOff' | 'hold' | 'error'> &
  Partial<Pick<Detail, 'changes' | 'repairs'>>;

export interface Turn extends Tokens {
  id: number;
  at: number;
  turn: number;
  model: string;
  outcome: Outcome;
  relation?: Relation;
  idleMs?: number;
  /** Keep-alive pings since the turn before. */
  pings: number;
  dollars?: number;
  /** Of its break, or else of its miss. */
  cause?: Cause;
  lostDollars?: number;
  notes?: TurnNotes;
}

export interface ConversationSummary {
  id: string;
  /** Shared by the conversations of one session, or else by a conversation and its forks. */
  family: string;
  client: string;
  model: string;
  session?: string;
  agent?: string;
  forkOf?: string;
  firstAt: number;
  lastAt: number;
  requests: number;
  tokens: Tokens;
  /** Input, output and pings. Absent while every request was unpriced. */
  dollars?: number;
  breaks: number;
  lostDollars: number;
  pings: number;
  pingDollars: number;
  wastedPings: number;
}

export interface Family {
  id: string;
  size: number;
  /** In tree order, and cut short in a large family. */
  members: (ConversationSummary & { depth: number })[];
}

export interface FamilyQuery {
  /** Part of a client, model, session, agent or conversation id, in any letter case. */
  search?: string;
  family?: string;
  sort: 'recent' | 'cost' | 'lost';
  offset: number;
  limit: number;
}

export interface FamilyPage {
  total: number;
  families: Family[];
}

export interface ConversationView {
  conversation: ConversationSummary;
  /** The latest ones, oldest first. */
  turns: Turn[];
  family: Family;
}
