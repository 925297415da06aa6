import { continuityOf } from './habits.ts';
import { Ledger } from './ledger.ts';
import { extendsParent, type Kin } from './lineage.ts';
import { Outline } from './outline.ts';
import type { Request } from './request.ts';
import { type Situation, sharedPrefixes } from './situation.ts';

/** The same kin, compared by what went upstream instead of what the client sent. */
function kinAsSent(kin: Kin, { prompt }: Request): Kin {
  if (!kin.line) return kin;
  const outline = kin.line.repaired ?? kin.line.outline;
  const blockCount = kin.parent.repairs?.blockCount ?? kin.parent.blockCount;
  const shared = Math.min(blockCount, new Outline(outline).sharedWith(prompt.blocks, prompt.headCount));
  const seen: Kin = { ...kin, shared, parent: { ...kin.parent, blockCount }, line: { ...kin.line, outline } };
  if (kin.relation === 'edits' && extendsParent(seen)) return { ...seen, relation: 'extends' };
  return kin.relation === 'extends' && !extendsParent(seen) ? { ...seen, relation: 'edits' } : seen;
}

/**
 * Where this request or its parent was repaired, the rules and attribution must see what the cache sees. Lineage goes
 * on following the client's own request, which stays at hand as `original`.
 */
export function asSent(situation: Situation, repaired: Request | undefined): Situation {
  const { kin, now, settings, probes, recalled } = situation;
  if (!repaired && !kin?.line?.repaired) return situation;
  const request = repaired ?? situation.request;
  const seen = kin && kinAsSent(kin, request);
  const entries = sharedPrefixes(situation.request, probes, recalled).map(({ entry }) => entry);
  return {
    ...situation,
    request,
    original: situation,
    kin: seen,
    continuity: continuityOf(request, seen, now, settings),
    ledger: new Ledger(request.prefixes, [...(kin?.parent.entries ?? []), ...entries], now),
  };
}
