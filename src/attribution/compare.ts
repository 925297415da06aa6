import type { Model, ModelCatalog } from '../api/models.ts';
import { NO_TOKENS, ratesOf, type Tokens, tariff } from '../api/pricing.ts';
import { headOf } from '../conversation/head.ts';
import { entriesAfter, type Forecast, Ledger } from '../conversation/ledger.ts';
import { Outline, packOutline } from '../conversation/outline.ts';
import { variantsOf } from '../conversation/prefixes.ts';
import type { Entry } from '../conversation/records.ts';
import type { Request } from '../conversation/request.ts';
import { parseSpan } from '../prompt/cursor.ts';
import type { Hash } from '../prompt/hash.ts';
import { fieldOf } from '../prompt/params.ts';
import { pathAt } from '../prompt/paths.ts';
import type { Difference } from '../telemetry/record.ts';
import { blame } from './blame.ts';
import { BREAK_CAUSES, type BreakCause, MISS_CAUSES, type MissCause } from './causes.ts';
import { differencesOf, type Located, toolFacts } from './differences.ts';
import { premiumOn } from './loss.ts';
import { rerenderings } from './rerendering.ts';

/** What request B gets from request A's cache. Tokens are estimates. */
export interface CacheComparison {
  /** `uncached`: A leaves nothing to read. */
  result: 'hit' | 'miss' | 'uncached';
  cachedTokens: number;
  /** The path in A of the last block that it cached. */
  cachedThrough?: string;
  readTokens: number;
  lostTokens: number;
  /** What B pays for the lost tokens beyond a read. Absent for an unpriced model. */
  dollars?: number;
  reason?: Omit<Difference, 'cause'> & { cause: BreakCause | MissCause; fix: string; excerpt?: Located['excerpt'] };
  /** Differences that are not to blame. */
  also: Difference[];
}

const asItIs = ({ prompt: { blocks, toolCount }, marks, betas }: Request) => ({
  blocks,
  marks,
  betas,
  variants: variantsOf(blocks, toolCount, betas),
});

const forecastOf = (request: Request, entries: readonly Entry[], now: number): Forecast =>
  new Ledger(request.prefixes, entries, now).forecast(asItIs(request));

function textIn({ prompt: { blocks, body, starts } }: Request, hash: Hash): unknown {
  const at = blocks.findIndex((block) => block.hash === hash && block.size > 0);
  return at < 0 ? undefined : parseSpan(body, starts[at]!, starts[at]! + blocks[at]!.size);
}

function differencesBetween(a: Request, b: Request): Located[] {
  const { blocks, toolCount, headCount } = a.prompt;
  return differencesOf({
    before: {
      head: headOf(a, asItIs(a)),
      tools: blocks.slice(0, toolCount).map(toolFacts),
      outline: new Outline(packOutline(blocks, headCount)),
      blockCount: blocks.length - headCount,
    },
    after: { head: headOf(b, asItIs(b)), blocks: b.prompt.blocks, layout: b.prompt },
    textOf: (hash) => textIn(a, hash) ?? textIn(b, hash),
  });
}

/** The tokens up to the request's last marker, or last 1h marker, if that is enough to cache. */
function reachOf({ marks, prefixes }: Request, { minTokens }: Model, only?: '1h'): number {
  const tokens = prefixes.weight(marks.findLast(({ ttl }) => ttl === (only ?? ttl))?.position ?? -1);
  return tokens >= minTokens ? tokens : 0;
}

function dollarsFor(lost: number, read: number, request: Request, model: Model): number | undefined {
  const whole = request.prefixes.weight(request.end);
  const longLived = Math.max(read, reachOf(request, model, '1h'));
  const cached = Math.max(longLived, reachOf(request, model));
  const tokens: Tokens = {
    ...NO_TOKENS,
    write1h: longLived - read,
    write5m: cached - longLived,
    uncached: whole - cached,
  };
  const inferenceGeo = fieldOf(request.prompt, 'inference_geo') === 'us' ? 'us' : undefined;
  const price = tariff(model, whole, { speed: request.options.params.speed, inferenceGeo });
  return price && premiumOn(lost, tokens, ratesOf(model)) * price.input;
}

/** Takes both requests as they are, with no rule applied, and B as starting `idleMs` after A into an empty cache. */
export function compareRequests(a: Request, b: Request, models: ModelCatalog, idleMs = 0): CacheComparison {
  const [earlierModel, model] = [models.get(a.options.model), models.get(b.options.model)];
  const entries = entriesAfter(a.prefixes, forecastOf(a, [], 0), {
    startedAt: 0,
    read: 0,
    cached: reachOf(a, earlierModel),
    met: false,
    minTokens: earlierModel.minTokens,
    tokensAt: (position) => a.prefixes.weight(position),
  });
  const differences = differencesBetween(a, b);
  const besides = (blamed?: Located): Difference[] =>
    differences.filter((located) => located !== blamed).map(({ difference }) => difference);
  const cached = entries.at(-1);
  if (!cached) {
    const [cause, summary] =
      a.marks.length === 0
        ? (['no_markers', 'it has no cache_control marker'] as const)
        : (['below_minimum', `its marked prefix is under the model's ${earlierModel.minTokens} tokens`] as const);
    const reason = { cause, summary, fix: MISS_CAUSES[cause].fix };
    return { result: 'uncached', cachedTokens: 0, readTokens: 0, lostTokens: 0, reason, also: besides() };
  }

  // The proxy sees this in the usage. Here it has to be foreseen.
  const [rerendered] = rerenderings(b.prompt, a.prompt.blocks, model);
  const readable = entries.filter(({ position }) => position < (rerendered?.position ?? Infinity));
  const offer = forecastOf(b, readable, idleMs);
  const readTokens = offer.hit?.tokens ?? 0;
  const facts = { cachedTokens: cached.tokens, cachedThrough: pathAt(a.prompt, cached.position), readTokens };
  if (offer.hit === cached) return { result: 'hit', ...facts, lostTokens: 0, dollars: 0, also: besides() };

  const serverSide = readable.includes(cached) || !rerendered ? [] : [rerendered.difference];
  const blamed = blame({ differences, cached, offer, now: idleMs, idleMs, serverSide });
  const difference: Difference = blamed?.difference ?? { cause: 'unexplained', summary: 'nothing visible changed' };
  const lostTokens = Math.min(cached.tokens, b.prefixes.weight(b.end)) - readTokens;
  return {
    result: 'miss',
    ...facts,
    lostTokens,
    dollars: dollarsFor(lostTokens, readTokens, b, model),
    reason: { ...difference, fix: BREAK_CAUSES[difference.cause].fix, excerpt: blamed?.excerpt },
    also: besides(blamed),
  };
}
