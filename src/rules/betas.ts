import { familyOf } from '../api/betas.ts';
import type { Situation } from '../conversation/situation.ts';
import { type Draft, type Rule, revise } from './rule.ts';

export const sameList = (a: readonly string[], b: readonly string[]): boolean =>
  a.length === b.length && a.every((item, index) => item === b[index]);

/** Sends the client's betas and `kept`, in the order that the parent had them in, new ones last. */
export function sendBetas(situation: Situation, draft: Draft, kept: readonly string[]): string | undefined {
  const earlier = situation.kin?.parent.head.betas ?? [];
  const wanted = new Set([...draft.betas, ...kept]);
  const betas = [...new Set([...earlier.filter((beta) => wanted.has(beta)), ...draft.betas])];
  if (sameList(betas, draft.betas)) return undefined;
  Object.assign(draft, revise(situation, draft, { betas }));
  return kept.length > 0 ? `betas kept on: ${kept.join(', ')}` : 'betas put in their earlier order';
}

export const betas: Rule = {
  name: 'betas',
  apply(situation, draft) {
    const { request, kin, settings, ledger } = situation;
    const earlier = kin?.parent.head;
    if (earlier?.model !== request.options.model || request.options.thread || sameList(earlier.betas, draft.betas)) {
      return undefined;
    }
    const families = new Set(draft.betas.map(familyOf));
    const isLatchable = (beta: string): boolean =>
      settings.latchedBetas.some((name) => name === beta || name === familyOf(beta));
    const dropped = earlier.betas.filter((beta) => !families.has(familyOf(beta)) && isLatchable(beta));
    const { variants } = revise(situation, draft, { betas: [...draft.betas, ...dropped] });
    const isWarm = ledger.warm(variants).some(({ position }) => position >= request.prompt.toolCount);
    return sendBetas(situation, draft, isWarm ? dropped : []);
  },
};
