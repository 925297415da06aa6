import { LOOKBACK } from '../api/cache.ts';
import { cachedTokens, NO_TOKENS, promptTokens, type Tokens } from '../api/pricing.ts';
import type { Reply } from '../api/reply.ts';
import { toolFacts } from '../attribution/differences.ts';
import { headOf } from '../conversation/head.ts';
import type { Forecast } from '../conversation/ledger.ts';
import type { Head, ToolFacts } from '../conversation/records.ts';
import { originalOf } from '../conversation/situation.ts';
import { TokenScale } from '../conversation/token-scale.ts';
import { sameList } from '../rules/betas.ts';
import type { Plan } from '../rules/plan.ts';

/** A plan, set against what the reply says the cache did. */
export interface Accounting {
  plan: Plan;
  reply: Reply;
  scope: string;
  head: Head;
  tokens: Tokens;
  /** The tokens add up several rounds, so they say little about the prompt. */
  summed: boolean;
  scale: TokenScale;
  /** An estimate for the client's own request. The same object as `tokens` if the proxy made no difference. */
  direct: Tokens;
  /** Tokens up to each of that request's positions. */
  directAt: (position: number) => number;
}

export const toolsOf = ({ situation, draft }: Plan): ToolFacts[] =>
  draft.blocks.slice(0, situation.request.prompt.toolCount).map(toolFacts);

/** The parent's own object where nothing has changed, so that a conversation keeps one. */
function headSent({ situation: { request, kin }, draft }: Plan): Head {
  const earlier = kin?.parent.head;
  if (earlier && request.options.thread === 'continue') return earlier;
  const head = headOf(request, draft);
  const isSame =
    earlier?.key === head.key &&
    earlier.tools === head.tools &&
    sameList(earlier.betas, head.betas) &&
    sameList(Object.values(earlier.params), Object.values(head.params));
  return isSame ? earlier : head;
}

const readsAlike = (a: Forecast, b: Forecast): boolean =>
  a.warm.length === b.warm.length &&
  a.warm.every(({ position, ttl, expires }, at) => {
    const other = b.warm[at]!;
    return position === other.position && ttl === other.ttl && expires === other.expires;
  });

/** A repaired request has other positions than the client's, so there only the tokens per byte carry over. */
function directScale({ situation, repaired }: Plan, tokens: Tokens, scale: TokenScale): Accounting['directAt'] {
  if (!repaired?.request) return (position) => scale.tokensAt(position);
  const { prefixes, end } = situation.request;
  const perWeight = promptTokens(tokens) / Math.max(1, prefixes.weight(end) - repaired.clearedTokens);
  return (position) => Math.round(originalOf(situation).request.prefixes.weight(position) * perWeight);
}

function directTokens(
  { plan, tokens, scale, directAt }: Pick<Accounting, 'plan' | 'tokens' | 'scale' | 'directAt'>,
  held: boolean,
): Tokens {
  const { situation, forecast, rewrites, repaired } = plan;
  const { direct, model, request } = originalOf(situation);
  if (rewrites.length === 0 && !held && readsAlike(direct, forecast)) return tokens;
  // An upstream that cached nothing for our markers would have cached nothing for the client's.
  const marksAsFar = (forecast.marks.at(-1)?.position ?? -1) >= (direct.marks.at(-1)?.position ?? 0);
  if (cachedTokens(tokens) === 0 && marksAsFar && !repaired?.request) return { ...tokens };

  const reach = (mark: { position: number } | undefined): number => {
    // Bytes mislead where the API clears or strips part of the history, so a known size comes first.
    const known = direct.hit?.position === mark?.position ? direct.hit?.tokens : undefined;
    const upTo = mark ? Math.min(known ?? directAt(mark.position), directAt(request.end)) : 0;
    return upTo >= model.minTokens ? upTo : 0;
  };
  const cached = reach(direct.marks.at(-1));
  const hitsAlike = direct.hit?.key === forecast.hit?.key && !repaired?.clearedTokens;
  let read = hitsAlike && scale.met ? tokens.read : (direct.hit?.tokens ?? 0);
  // Whatever surprised the ledger, an eviction or a stranger's write, would have met the client's request too,
  // unless it lay beyond the lookback of the client's markers.
  if (!scale.met && !held && (forecast.hit || tokens.read > 0)) {
    const next = direct.marks.find(({ position }) => directAt(position) >= tokens.read);
    const isOursAlone = rewrites.includes('markers') && next && directAt(next.position - LOOKBACK) >= tokens.read;
    if (tokens.read <= (forecast.hit?.tokens ?? 0)) read = Math.min(read, tokens.read);
    else if (!isOursAlone) read = Math.max(read, tokens.read);
  }
  read = Math.min(read, cached);
  const longLived = Math.max(read, reach(direct.marks.findLast(({ ttl }) => ttl === '1h')));
  return {
    ...NO_TOKENS,
    read,
    write1h: longLived - read,
    write5m: cached - longLived,
    uncached: directAt(request.end) - cached,
  };
}

export function account(plan: Plan, reply: Reply, scope: string, held: boolean): Accounting {
  const { tokens, summed } = reply.prompt;
  const scale = new TokenScale(plan.situation.request.prefixes, plan.forecast, tokens);
  const directAt = directScale(plan, tokens, scale);
  const direct = directTokens({ plan, tokens, scale, directAt }, held);
  return { plan, reply, scope, head: headSent(plan), tokens, summed, scale, direct, directAt };
}
