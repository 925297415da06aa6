import { NO_TOKENS } from '../../src/api/pricing.ts';
import { BREAK_CAUSES, type BreakCause } from '../../src/attribution/causes.ts';
import type { Break, LapseRecord, PingRecord, RequestRecord } from '../../src/telemetry/record.ts';

export const START = Date.UTC(2027, 0, 1);
const WHO = { at: START, client: 'agent', model: 'claude-opus-5-5', conversation: 'c1' };
let lastId = 0;

export const request = (fields: Partial<RequestRecord> = {}): RequestRecord => ({
  type: 'request',
  id: ++lastId,
  ...WHO,
  outcome: 'ok',
  durationMs: 900,
  overheadMs: 0.3,
  tokens: { ...NO_TOKENS, read: 600, write5m: 200, write1h: 100, uncached: 100, output: 50 },
  dollars: { input: 1, output: 0.5, direct: 3 },
  rewrites: [],
  ...fields,
});

export const broke = (cause: BreakCause, fields: Partial<Break> = {}): Break => ({
  cause,
  summary: BREAK_CAUSES[cause].meaning,
  fix: BREAK_CAUSES[cause].fix,
  tokens: 5000,
  dollars: 0.25,
  also: [],
  ...fields,
});

export const ping = (fields: Partial<PingRecord> = {}): PingRecord => ({
  type: 'ping',
  ...WHO,
  result: 'hit',
  tokens: { ...NO_TOKENS, read: 900 },
  dollars: 0.125,
  ...fields,
});

export const lapse = (fields: Partial<LapseRecord> = {}): LapseRecord => ({
  type: 'lapse',
  ...WHO,
  enabled: true,
  pings: 2,
  dollars: 0.25,
  ...fields,
});
