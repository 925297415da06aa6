import { extendsParent } from '../conversation/lineage.ts';
import type { Request } from '../conversation/request.ts';
import type { Situation } from '../conversation/situation.ts';
import { type Hash, hashText, mix } from '../prompt/hash.ts';
import { sendBetas } from './betas.ts';
import type { Rule } from './rule.ts';

export function signatureOf({ prompt, prefixes, marks }: Request): Hash {
  let signature = prefixes.toolSet;
  for (let at = prompt.toolCount; at < prompt.headCount; at++) signature = mix(signature, prompt.blocks[at]!.hash);
  for (const { position, ttl, place } of marks) {
    signature = mix(signature, 2 * (place === 'automatic' ? 0 : position + 1) + Number(ttl === '1h'));
  }
  return signature;
}

export const betasHash = ({ betas }: Request): Hash => (betas.length > 0 ? hashText(betas.toSorted().join()) : 0);

/** Whether the request must go out exactly as its parent did. */
export function isRetry({ request, kin, continuity }: Situation): boolean {
  if (!kin || !extendsParent(kin) || !(request.options.fallbackCredit || kin.relation === 'repeats')) return false;
  const { parent } = kin;
  if (parent.signature !== signatureOf(request)) return false;
  if (request.options.fallbackCredit) return true;
  // A prompt that is answered in full again and again is a workload, and worth caching.
  const recurs = parent.completed && parent.repeats > 0 && parent.cachedTokens < parent.promptTokens / 2;
  return (
    !recurs &&
    !continuity.late &&
    parent.head.key === request.prefixes.headKey &&
    parent.clientBetas === betasHash(request)
  );
}

/** A fallback-credit retry may differ from the first attempt in these, so they are the client's to choose. */
const EXEMPT_BETAS = /^(server-side-fallback|fallback-credit|oauth)-/;

export const repeatBetas: Rule = {
  name: 'betas',
  apply(situation, draft) {
    const earlier = situation.kin?.parent.head.betas ?? [];
    return sendBetas(
      situation,
      draft,
      earlier.filter((beta) => !draft.betas.includes(beta) && !EXEMPT_BETAS.test(beta)),
    );
  },
};

export const repeatMarkers: Rule = {
  name: 'markers',
  apply({ kin, request }, draft) {
    if (!kin) return undefined;
    const { marks, ttl, withheld } = kin.parent;
    const unclaimed = [...request.marks];
    const repeated = marks.map((mark) => {
      const index = unclaimed.findIndex(
        ({ position, place }) => place === mark.place && (place === 'automatic' || position === mark.position),
      );
      const [own] = index < 0 ? [] : unclaimed.splice(index, 1);
      return own?.ttl === mark.ttl ? own : { ...mark, ...own, ttl: mark.ttl };
    });
    Object.assign(draft, { ttl, withheld });
    if (unclaimed.length === 0 && repeated.every((mark, index) => mark === request.marks[index])) return undefined;
    draft.marks = repeated;
    return 'markers as on the first attempt';
  },
};
