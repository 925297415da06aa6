import type { Ttl } from '../api/cache.ts';
import type { Tokens } from '../api/pricing.ts';
import type { BreakCause, ChangeKind, MissCause } from '../attribution/causes.ts';

export const OUTCOMES = [
  'ok',
  'refused',
  'rate_limited',
  'upstream_error',
  'stream_error',
  'truncated',
  'unreachable',
  'timeout',
  'client_closed',
  'too_large',
  'overloaded',
] as const;
/**
 * `refused` is any other 4xx and `upstream_error` a 5xx. `stream_error` is an error event after a 200, and `truncated`
 * a reply that stopped short. `unreachable`, `timeout`, `too_large` and `overloaded` are the proxy's own answers.
 */
export type Outcome = (typeof OUTCOMES)[number];

export const BYPASSES = [
  'malformed',
  'encoding',
  'too_complex',
  'memory',
  'check_failed',
  'error',
  'rewrite_refused',
] as const;
/** Why the client's bytes went upstream in place of a rewrite. The last three are faults of the proxy. */
export type Bypass = (typeof BYPASSES)[number];

export const RULES = ['tool-order', 'key-order', 'betas', 'ttl', 'markers'] as const;
export type RuleName = (typeof RULES)[number];

export const REPAIRS = ['system', 'tools', 'history', 'cold-clear'] as const;
export type RepairName = (typeof REPAIRS)[number];

export type Rewrite = RuleName | `repair-${RepairName}` | 'diagnostics';

/** An opt-in feature, named by the flag that turns it on: see `FEATURE_FLAGS`. */
export type Feature = 'keep-alive' | 'ttl-auto' | `repair-${RepairName}`;
export const FEATURE_FLAGS: Record<Feature, string> = {
  'keep-alive': '--keep-alive',
  'ttl-auto': '--ttl auto',
  'repair-system': '--repair system',
  'repair-tools': '--repair tools',
  'repair-history': '--repair history',
  'repair-cold-clear': '--repair cold-clear',
};

export const HOLD_ENDINGS = ['written', 'leader_failed', 'timed_out', 'client_closed'] as const;
export type HoldEnding = (typeof HOLD_ENDINGS)[number];

/** One way in which a request differs from its parent. Holds no prompt text. */
export interface Difference {
  cause: BreakCause;
  /** One line for a person, such as "system[0] changed at byte 412 (clock)". */
  summary: string;
  /** JSON path in the request, or the name of a parameter or header. */
  path?: string;
  /** Bytes into the changed value. */
  offset?: number;
  kind?: ChangeKind;
  tools?: string[];
  from?: string;
  to?: string;
}

export interface Break extends Difference {
  tokens: number;
  /** What was paid for those tokens minus what reading them would have cost. Absent for an unpriced model. */
  dollars?: number;
  fix: string;
  /** Differences that were not blamed. */
  also: Difference[];
}

export interface Miss {
  cause: MissCause;
  tokens: number;
  dollars?: number;
  fix: string;
}

/** What a feature would have done to this request's bill, or did. Net saving is `saved - cost`, in dollars. */
export interface Effect {
  feature: Feature;
  /** False for advice about a feature that is off. */
  enabled: boolean;
  saved: number;
  cost: number;
}

/** A stretch of the prompt as it went upstream: one block, or several that are alike. */
export interface Segment {
  section: 'tools' | 'system' | 'messages';
  /** Path of its first block. */
  path: string;
  /** A block type, or a tool's name. */
  label: string;
  blocks: number;
  tokens: number;
  cache: 'read' | 'written' | 'uncached';
  /** The marker on its last block. `removed` is a client's marker that did not go upstream. */
  marker?: { ttl: Ttl; origin: 'client' | 'added' | 'retimed' | 'removed' };
  /** Its first block is where the request left its parent. */
  diverges?: true;
}

/** For the inspector alone: never logged or stored. */
export interface Detail {
  /** Present on a break. */
  prefix?: Segment[];
  /** What the proxy changed, a line each, without prompt text. */
  changes: string[];
  /** The changed text with some context, only under --show-diffs. */
  diff?: { before: string; after: string };
  /** What repairs inserted or held back. `text` is present only under --show-diffs. */
  repairs?: { repair: RepairName; action: 'inserted' | 'held'; path: string; summary: string; text?: string }[];
}

export type Relation = 'new' | 'extends' | 'repeats' | 'revises' | 'edits' | 'compacts' | 'forks';

/** Everything known about one `POST /v1/messages`, once it is over. */
export interface RequestRecord {
  type: 'request';
  /** Unique within the process. */
  id: number;
  /** When it started, in milliseconds since the epoch. */
  at: number;
  client: string;
  /** Empty when the body could not be read. */
  model: string;
  outcome: Outcome;
  status?: number;
  /** The upstream's `request-id`. */
  requestId?: string;
  /** The code of a transport error or the type of an exception. */
  error?: string;
  durationMs: number;
  firstByteMs?: number;
  /** Time between the last byte of the request and forwarding it, without the hold. */
  overheadMs: number;
  hold?: { ms: number; ending: HoldEnding };
  session?: string;
  agent?: string;
  conversation?: string;
  /** The conversation that this one was forked from. */
  forkOf?: string;
  /** Counts from 1. */
  turn?: number;
  relation?: Relation;
  /** Since the parent's start. */
  idleMs?: number;
  tokens?: Tokens;
  /** Absent for an unpriced model. `direct` estimates the input bill of the client's own request. */
  dollars?: { input: number; output: number; direct: number };
  rewrites: Rewrite[];
  bypass?: Bypass;
  /** Why the request was only observed. */
  handsOff?: string;
  break?: Break;
  missed?: Miss;
  /** The API's own `cache_miss_reason`. */
  apiMissReason?: string;
  effects?: Effect[];
  detail?: Detail;
}

export const PING_RESULTS = ['hit', 'miss', 'error'] as const;

/** One keep-alive ping. Its dollars are spend that the client would not have had. */
export interface PingRecord {
  type: 'ping';
  at: number;
  client: string;
  model: string;
  conversation: string;
  result: (typeof PING_RESULTS)[number];
  status?: number;
  tokens?: Tokens;
  dollars?: number;
}

/** A pause that ended without a request to profit from it: pings that were, or would have been, wasted. */
export interface LapseRecord {
  type: 'lapse';
  at: number;
  client: string;
  model: string;
  conversation: string;
  /** False for advice: no ping was really sent. */
  enabled: boolean;
  pings: number;
  dollars?: number;
}

export type TrafficRecord = RequestRecord | PingRecord | LapseRecord;
export type Sink = (record: TrafficRecord) => void;
