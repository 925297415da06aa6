export { addCounters, type Counters, POLICY_VERSION, upkeep } from './counters.ts';
export { PING_MARGIN_MS, pingIntervalMs } from './gaps.ts';
export { type Arrival, type Observation, observeEnd, observeReply, observeRequest, type Rhythm } from './observe.ts';
export {
  type IdlePrefix,
  type KeepAliveOutcome,
  keepAliveOutcome,
  type PingQuestion,
  planPings,
  shouldPing,
} from './ping.ts';
export type { Reply } from './situation.ts';
export { chooseTtl, type TtlQuestion } from './ttl.ts';
