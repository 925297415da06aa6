import { familyOf } from '../api/betas.ts';
import { MAX_BODY_BYTES } from '../api/limits.ts';
import type { TextCache } from '../attribution/texts.ts';
import { keepsText, repairsFor } from '../config/features.ts';
import type { RepairState, Text } from '../conversation/records.ts';
import type { Request } from '../conversation/request.ts';
import type { Situation } from '../conversation/situation.ts';
import type { Hash } from '../prompt/hash.ts';
import { applySplices, lengthOf } from '../prompt/splice.ts';
import type { Store } from '../store/store.ts';
import type { Detail, RepairName } from '../telemetry/record.ts';
import { patchOf } from './apply.ts';
import { callsToClear, clearedTokens } from './cold-clear.ts';
import { contextOf } from './context.ts';
import { repairHead } from './head.ts';
import { repairHistory, shrunkResults } from './history.ts';
import { savePins } from './pins.ts';

/** What the repairs made of one request. */
export interface Repaired {
  /** Absent if the client's request stands. */
  request: Request | undefined;
  applied: RepairName[];
  shown: NonNullable<Detail['repairs']>;
  state: RepairState;
  /** The texts that the state needs: those that are new, and the keys of all. */
  fresh: ReadonlyMap<Hash, Text>;
  keys: Hash[];
  /** Estimated tokens that the API is asked to clear, and whether that is more than on the parent. */
  clearedTokens: number;
  clearsMore: boolean;
}

export interface Workshop {
  texts: TextCache;
  store: Pick<Store, 'degraded'>;
  reread(original: Request, body: Buffer, betas: readonly string[]): Request;
}

/** A request that already has such a message shows that its model takes them. */
export const takesSystemMessages = ({ model, request: { prompt } }: Situation): boolean =>
  model.systemMessages || prompt.blocks.some(({ role }, position) => role === 'system' && position >= prompt.headCount);

/** Undefined where no repair is on, or none may touch the request. */
export function repair(situation: Situation, workshop: Workshop): Repaired | undefined {
  const { request, settings, kin } = situation;
  const { identity, options, prompt } = request;
  const on = repairsFor(settings, identity.client);
  if (on.length === 0 || options.thread || options.resumable || identity.signed || prompt.checksummed) return undefined;
  const earlier = kin?.parent.repairs;
  const [context, inherited] = contextOf(situation, on, workshop.store.degraded);
  const { pins: withHeld, holdingCost } = on.includes('history')
    ? repairHistory(context, inherited, workshop.texts)
    : { pins: { ...inherited, held: [] }, holdingCost: 0 };
  // On another model the inserts rest. Should the first come back, its thinking is still bound to them.
  const speaks = takesSystemMessages(situation);
  const pins = speaks ? repairHead(context, withHeld) : withHeld;
  const sent = speaks ? pins : { ...pins, system: undefined, tools: undefined, inserts: [] };

  const leaveResults = Boolean(earlier?.leaveResults) || shrunkResults(context).shrunk.length > 0;
  const clearedCalls = on.includes('cold-clear') && !leaveResults ? callsToClear(context) : 0;
  const { splices, betas, repairs, shown } = patchOf(context, sent, clearedCalls);
  const pieces = splices.length > 0 ? applySplices(prompt.body, splices) : undefined;
  if (pieces && lengthOf(pieces) > MAX_BODY_BYTES) return undefined;
  const missing = betas.filter((beta) => !request.betas.some((own) => familyOf(own) === familyOf(beta)));

  const repaired = pieces && workshop.reread(request, Buffer.concat(pieces), [...request.betas, ...missing]);
  const { texts } = context;
  const key = keepsText(on) ? savePins(texts, pins) : undefined;
  const keys = key === undefined ? [] : [key, ...(texts.get(key)?.links ?? [])];
  return {
    request: repaired,
    applied: [...repairs],
    shown,
    state: {
      pins: key,
      blockCount: repaired && repaired.end + 1 - repaired.prompt.headCount,
      holdingCost,
      clearedCalls,
      leaveResults,
    },
    fresh: texts.fresh,
    keys,
    clearedTokens: clearedCalls > 0 ? clearedTokens(situation, clearedCalls) : 0,
    clearsMore: clearedCalls > (earlier?.clearedCalls ?? 0),
  };
}
