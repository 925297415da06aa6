import type { ModelCatalog } from '../api/models.ts';
import type { Clock } from '../clock.ts';
import type { KeyRules } from './prefix.ts';
import type { CacheRules } from './prompt-cache.ts';
import type { Responder } from './responder.ts';

/** Each switch picks a reading of something that the API's documentation leaves open. */
export interface Switches extends KeyRules, CacheRules {
  /** Refuse any marker inside `tool_result.content`, not only a second one. */
  refuseNestedMarkers: boolean;
  /** What becomes of thinking bound to another conversation when the request does not say. */
  thinkingMismatch: 'error' | 'allow';
  /** Refuse thinking signatures that no emulator made. */
  strictSignatures: boolean;
}

export interface EmulatorOptions extends Partial<Switches> {
  clock?: Clock;
  models?: ModelCatalog;
  respond?: Responder;
  /** The workspace id of each credential that shares one. Any other credential has its own. */
  workspaces?: Record<string, string>;
  rejectedBetas?: Iterable<string>;
  /** When given, every other beta is refused. */
  knownBetas?: readonly string[];
  /** Keep every request in `log`, without bound. */
  log?: boolean;
}

export const switchesOf = ({
  collapseRuns = true,
  stringEqualsBlock = 'everywhere',
  keyedBetas = ['fast-mode', 'context-management'],
  refreshAncestors = false,
  writeBeforeHit = true,
  maxEntries = 200_000,
  refuseNestedMarkers = false,
  thinkingMismatch = 'error',
  strictSignatures = false,
}: EmulatorOptions): Switches => ({
  collapseRuns,
  stringEqualsBlock,
  keyedBetas,
  refreshAncestors,
  writeBeforeHit,
  maxEntries,
  refuseNestedMarkers,
  thinkingMismatch,
  strictSignatures,
});
