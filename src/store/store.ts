import type { Cancel } from '../clock.ts';
import type { StoredRecord, Trace } from '../conversation/records.ts';
import type { Hash } from '../prompt/hash.ts';
import type { Counters } from '../warmth/policy/index.ts';

export interface Put<Record = StoredRecord> {
  key: Hash;
  record: Record;
  ttlMs: number;
}

/** Everything that one request needs to know, asked at once. */
export interface Query {
  /** Stands for the scope that it has been tied to, or else for itself. */
  credential: string;
  keys: readonly Hash[];
  /** Of prefixes, leases and tool orders, so that a store which keeps those apart looks in one place for each key. */
  fleetingKeys?: readonly Hash[];
  /** Each is written only if its key is free or holds a weak lease. The whole query is atomic. */
  claims: readonly Put[];
  tallies: readonly Hash[];
  trace?: Hash;
}

export interface Recalled {
  scope: string;
  /** What was under the keys and, before this query, under the claims; and all that those records link to. */
  records: Map<Hash, StoredRecord>;
  /** One for each of the query's, empty where nothing has been counted. Not to be changed. */
  tallies: Counters[];
  trace?: Trace;
}

/** How a request that held leases ended for those waiting on it. `declined`: it will not write their prefix. */
export type Signal = 'written' | 'leader_failed' | 'declined';

export interface Changes {
  /** Ties a credential to the scope. */
  credential?: string;
  /** Applied before `puts`. */
  drops?: readonly Hash[];
  puts?: readonly Put[];
  /** Records and tallies last `RETENTION_MS` from when they were last touched. */
  touches?: readonly Hash[];
  tallies?: readonly { key: Hash; increments: Counters }[];
  trace?: Put<Trace>;
  signal?: { owner: Hash; signal: Signal };
}

export const RETENTION_MS: number = 24 * 3_600_000;

export const lasting = (key: Hash, record: StoredRecord): Put => ({ key, record, ttlMs: RETENTION_MS });

/** Records are immutable: a change is a new record under the same key. */
export interface Store {
  recall(query: Query): Promise<Recalled>;
  /** Never waits and never throws. A later recall from this process sees the changes. */
  commit(scope: string, changes: Changes): void;
  /** Resolves once other replicas would recall what has been committed here, or the shared store is late or down. */
  flush(): Promise<void>;
  /** Calls back once, with the owner's next signal. */
  onSignal(owner: Hash, listener: (signal: Signal) => void): Cancel;
  /** Estimated bytes held in this process. */
  readonly bytes: number;
  /** Conversations that were dropped for lack of memory while their cache was warm. */
  readonly forgotten: number;
  /** Calls to a shared store that failed, and whether local state is standing in for it now. */
  readonly errors: number;
  readonly degraded: boolean;
  close(): Promise<void>;
}

export const keysOf = ({ keys, fleetingKeys = [] }: Query): Hash[] => keys.concat(fleetingKeys);

export const isClaimable = (record: StoredRecord | undefined): boolean =>
  record === undefined || (record.kind === 'lease' && record.weak);
