import { TTL_MS } from '../api/cache.ts';
import { cachedTokens, promptTokens } from '../api/pricing.ts';
import { blame, type Evidence } from '../attribution/blame.ts';
import type { MissCause } from '../attribution/causes.ts';
import { differencesOf, type Located, valueChange } from '../attribution/differences.ts';
import { rerenderings } from '../attribution/rerendering.ts';
import type { TextCache } from '../attribution/texts.ts';
import { extendsParent, type Kin } from '../conversation/lineage.ts';
import { Outline } from '../conversation/outline.ts';
import type { Turn } from '../conversation/records.ts';
import { originalOf } from '../conversation/situation.ts';
import type { Difference } from '../telemetry/record.ts';
import type { Accounting } from './accounting.ts';

export interface Verdict {
  blamed: Located;
  also: Difference[];
  tokens: number;
}

/** Less than this is an error of the estimate, or not worth a marker. */
const MIN_MISSED_TOKENS = 512;
const UNEXPLAINED: Difference = { cause: 'unexplained', summary: 'nothing visible changed' };

/** The entry that this request had every right to read, if any. */
function promisedBy({ plan }: Accounting, kin: Kin): (Evidence['cached'] & { tokens: number }) | undefined {
  const { request, continuity } = plan.situation;
  const { parent, relation } = kin;
  const headCount = parent.head.toolCount + parent.head.system.length;
  if (relation === 'forks' && (!extendsParent(kin) || parent.head.key !== request.prefixes.headKey)) return undefined;
  // Where we stopped a hopeless write, the change that makes it hopeless still costs the whole history.
  if (parent.withheld && continuity.changed) {
    const position = headCount + parent.blockCount - 1;
    return { position, tokens: parent.promptTokens, ttl: '5m', expires: parent.startedAt + TTL_MS['5m'] };
  }
  const last = parent.marks.at(-1)?.position ?? -1;
  const limit = relation === 'revises' ? Math.min(last, headCount + kin.shared - 1) : last;
  const entry = parent.entries.findLast(({ position }) => position <= limit);
  const position = request.options.thread === 'continue' ? 0 : (entry?.position ?? 0);
  return entry && { ...entry, position, tokens: Math.min(entry.tokens, parent.cachedTokens) };
}

function serverSide({ plan, reply }: Accounting, { parent, shared }: Kin): Difference[] {
  const { request, model } = plan.situation;
  const { blocks, headCount } = request.prompt;
  const isEdited =
    (reply.appliedEdits && reply.appliedEdits !== parent.appliedEdits) ||
    blocks.slice(headCount + shared).some(({ type }) => type === 'cache_edits');
  const found = rerenderings(request.prompt, blocks.slice(0, headCount + shared), model).map(
    ({ difference }) => difference,
  );
  return isEdited ? [{ cause: 'context_edited', summary: 'the API cleared old content' }, ...found] : found;
}

function differencesFrom({ plan, reply, head, scope }: Accounting, kin: Kin, turn: Turn, texts: TextCache): Located[] {
  const { request, parentTools } = plan.situation;
  const { parent, line } = kin;
  const shelves = [
    turn.conversation,
    parent.conversation,
    line?.forkOf,
    head.tools,
    parent.head.tools,
    head.key,
    parent.head.key,
  ];
  const outline =
    line?.latest === parent.key && request.options.thread !== 'continue' ? new Outline(line.outline) : undefined;
  const differences = differencesOf({
    before: { head: parent.head, tools: parentTools, outline, blockCount: parent.blockCount },
    after: { head, blocks: plan.draft.blocks, layout: request.prompt },
    textOf: (hash) => texts.find(scope, shelves, hash),
  });
  const [from, to] = [parent.servedBy ?? parent.head.model, reply.model ?? head.model];
  const fellBack = parent.head.model === head.model && from !== to;
  return fellBack
    ? [{ position: 0, difference: valueChange('model_changed', 'model', from, to) }, ...differences]
    : differences;
}

/** The session's last request went to another scope, and this one carries on from it. */
function movedScope({ plan, scope }: Accounting): number | undefined {
  const { request, recalled, kin } = originalOf(plan.situation);
  const { trace } = recalled;
  if (!trace || trace.scope === scope || trace.startedAt < (kin?.parent.startedAt ?? 0)) return undefined;
  const carriesOn = request.prefixes.history(request.prompt.headCount + trace.blockCount - 1) === trace.history;
  return carriesOn ? trace.cachedTokens : undefined;
}

export function findBreak(accounting: Accounting, turn: Turn, texts: TextCache): Verdict | undefined {
  const { plan, reply, tokens } = accounting;
  const { situation, forecast } = plan;
  const { kin, settings, now, direct, continuity } = situation;
  const lost = (expected: number): number => Math.min(expected, promptTokens(tokens)) - tokens.read;
  const isBreak = (expected: number): boolean => expected - tokens.read >= settings.breakThreshold;

  const elsewhere = movedScope(accounting);
  if (elsewhere !== undefined && isBreak(elsewhere)) {
    const difference: Difference = {
      cause: 'credential_changed',
      summary: "the session's last request used another workspace",
    };
    return { blamed: { difference }, also: [], tokens: lost(elsewhere) };
  }
  const cached = kin && promisedBy(accounting, kin);
  if (!kin || !cached || !isBreak(cached.tokens)) return undefined;

  const differences = differencesFrom(accounting, kin, turn, texts);
  const idleMs = now - kin.parent.startedAt;
  const found = blame({ differences, cached, offer: forecast, now, idleMs, serverSide: serverSide(accounting, kin) });
  const cause = found?.difference.cause;
  const goesBack = continuity.changed && (direct.hit?.position ?? -1) > continuity.stable;
  // These are stated prices rather than bugs: holding a TTL, and not having written a prompt that the client left.
  const isOurs =
    !goesBack &&
    cause !== 'ttl_changed' &&
    cause !== 'expired' &&
    (direct.hit?.tokens ?? 0) - Math.max(tokens.read, forecast.hit?.tokens ?? 0) >= settings.breakThreshold;
  let blamed = found ?? { difference: UNEXPLAINED };
  if (kin.relation === 'compacts' || reply.passes.some(({ type }) => type === 'compaction')) {
    blamed = {
      position: found?.position,
      difference: { cause: 'compacted', summary: 'the history was replaced by a summary' },
    };
  } else if (plan.repaired?.clearsMore) {
    blamed = {
      difference: {
        cause: 'context_edited',
        summary: `old tool results cleared, having been ${found?.difference.summary ?? 'idle'}`,
      },
    };
  } else if (isOurs && !kin.line?.repaired) {
    const summary = `the client's own request would have hit (${blamed.difference.summary})`;
    blamed = { ...blamed, difference: { ...blamed.difference, cause: 'proxy_rewrite', summary } };
  }
  const also = differences.filter((located) => located !== blamed).map(({ difference }) => difference);
  return { blamed, also, tokens: lost(cached.tokens) };
}

function causeOfMiss({ plan, tokens }: Accounting, recurring: number): MissCause | undefined {
  const { request, kin, sighting, continuity, model } = plan.situation;
  const position = sighting?.position ?? continuity.stable;
  if (recurring < model.minTokens) return 'below_minimum';
  if (sighting?.inFlight && sighting.marked) return 'cold_fan_out';
  const marks = kin?.parent.marks.map((mark) => mark.position) ?? [];
  const wasMarked = sighting ? sighting.marked : (marks.at(-1) ?? -1) >= position;
  if (!wasMarked || (plan.draft.marks.at(-1)?.position ?? -1) < position) return 'no_markers';
  if (cachedTokens(tokens) === 0) return undefined;
  const wasCached = plan.situation.recalled.records.get(request.prefixes.key(position));
  const markedPast = sighting ? wasCached?.kind === 'prefix' && !wasCached.entry : kin?.relation === 'revises';
  return markedPast ? 'volatile_marker' : undefined;
}

/** A prefix that came again and was never cached. Only for a request that had no break. */
export function findMiss(accounting: Accounting): { cause: MissCause; tokens: number } | undefined {
  const { plan, tokens, scale } = accounting;
  const { request, kin, sighting, continuity } = plan.situation;
  const diverged = kin?.relation === 'forks' && kin.parent.head.key !== request.prefixes.headKey;
  const position = diverged ? request.prompt.headCount + kin.shared - 1 : (sighting?.position ?? continuity.stable);
  const isThread = request.options.thread === 'continue' && kin;
  const recurring = isThread ? kin.parent.promptTokens : scale.tokensAt(position);
  if (recurring - tokens.read < (tokens.read > 0 ? MIN_MISSED_TOKENS : MIN_MISSED_TOKENS / 2)) return undefined;
  const cause = diverged ? 'fork_diverged' : causeOfMiss(accounting, recurring);
  return cause && { cause, tokens: recurring - tokens.read };
}
