import type { Ttl } from '../api/cache.ts';
import type { Forecast } from '../conversation/ledger.ts';
import { variantsOf } from '../conversation/prefixes.ts';
import type { TtlLatch } from '../conversation/records.ts';
import type { Mark } from '../conversation/request.ts';
import type { Situation } from '../conversation/situation.ts';
import type { Block } from '../prompt/block.ts';
import type { Rewrite } from '../telemetry/record.ts';

/** What is to go upstream. It starts as the client's request, and each rule may replace a field. */
export interface Draft {
  /** With the tools in upstream order, and each block's spelling as it is to be. */
  blocks: readonly Block[];
  /** For each upstream tool position, the client's. Absent if they are the same. */
  toolOrder: readonly number[] | undefined;
  betas: readonly string[];
  /** Follows from `blocks` and `betas`: see `revise`. */
  variants: readonly number[];
  marks: readonly Mark[];
  /** For markers that we add, where the ones around them leave a choice. */
  ownTtl: Ttl;
  ttl: TtlLatch;
  withheld: boolean;
  /** The message to ask the API to compare this request with. */
  diagnose: string | null | undefined;
}

export interface Rule {
  name: Rewrite;
  /** If it changed the draft, says how, in a line without prompt text. */
  apply: (situation: Situation, draft: Draft) => string | undefined;
}

export function clientDraft({ request, direct, original }: Situation): Draft {
  return {
    blocks: request.prompt.blocks,
    toolOrder: undefined,
    betas: request.betas,
    variants: original ? variantsOf(request.prompt.blocks, request.prompt.toolCount, request.betas) : direct.variants,
    marks: request.marks,
    ownTtl: '5m',
    ttl: {},
    withheld: false,
    diagnose: undefined,
  };
}

export function revise(
  { request }: Situation,
  draft: Draft,
  change: Partial<Pick<Draft, 'blocks' | 'toolOrder' | 'betas'>>,
): Draft {
  const revised = { ...draft, ...change };
  return { ...revised, variants: variantsOf(revised.blocks, request.prompt.toolCount, revised.betas) };
}

export const forecastOf = ({ ledger }: Situation, draft: Draft): Forecast => ledger.forecast(draft);
