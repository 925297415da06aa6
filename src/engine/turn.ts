import { cachedTokens, promptTokens, type Tokens } from '../api/pricing.ts';
import { sessionHash } from '../conversation/identity.ts';
import { replyKey, turnKey } from '../conversation/keys.ts';
import { type Billed, entriesAfter } from '../conversation/ledger.ts';
import type { Turn } from '../conversation/records.ts';
import { originalOf } from '../conversation/situation.ts';
import { betasHash, signatureOf } from '../rules/retry.ts';
import { otherTtl } from '../warmth/auto-ttl.ts';
import type { Rhythm } from '../warmth/policy/index.ts';
import type { Accounting } from './accounting.ts';

/** Turns for which a conversation is left alone once the upstream has refused a change to its body. */
const REST_TURNS = 20;

function repairStateOf({ plan: { repaired, forecast }, scale }: Accounting): Turn['repairs'] {
  // How the API counts what to keep is not documented. If a fixed set does not stay cached, it counts otherwise.
  const drifted = repaired?.state.clearedCalls && !repaired.clearsMore && forecast.hit && !scale.met;
  return drifted ? { ...repaired.state, leaveResults: true } : repaired?.state;
}

/** `refusedBody`: this is the client's own request, sent because the upstream refused our change to its body. */
export function turnOf(accounting: Accounting, rhythm: Rhythm | undefined, refusedBody: boolean): Turn {
  const { plan, reply, head, tokens, summed, scale, direct, directAt } = accounting;
  const { situation, draft, forecast } = plan;
  const { id, now, continuity, model } = situation;
  const { request, kin } = originalOf(situation);
  const { identity, prompt, options } = request;
  const parent = kin?.parent;
  const repeats = kin?.relation === 'repeats';
  const continues = options.thread === 'continue';
  const number = parent ? parent.number + Number(!repeats) : 1;
  const billed = (bill: Tokens, met: boolean, tokensAt: Billed['tokensAt']): Billed => ({
    startedAt: now,
    read: bill.read,
    cached: cachedTokens(bill),
    met,
    minTokens: model.minTokens,
    tokensAt,
  });
  const foundNothing = forecast.hit !== undefined && tokens.read === 0;
  const headMarks = (): Turn['threadMarks'] =>
    draft.marks.filter(({ position }) => position < prompt.headCount).map(({ ttl }) => ttl);

  return {
    kind: 'turn',
    key: continues ? replyKey(reply.id ?? '') : turnKey(request),
    id,
    conversation: parent && !kin.branches ? parent.conversation : id,
    number,
    speaker: identity.speaker,
    agent: sessionHash(identity.agent),
    startedAt: now,
    head,
    servedBy: reply.model === head.model ? undefined : reply.model,
    blockCount: prompt.blocks.length - prompt.headCount,
    assistantTurns: request.assistantTurns,
    signature: signatureOf(situation.request),
    clientBetas: betasHash(situation.request),
    repeats: repeats && parent ? parent.repeats + 1 : 0,
    completed: reply.complete,
    clientMarks: request.marks.map(({ position }) => position),
    markedTail: (request.marks.at(-1)?.position ?? -1) > request.lastAssistant,
    marks: draft.marks.map(({ position, ttl, place }) => ({ position, ttl, place })),
    promptTokens: promptTokens(tokens),
    cachedTokens: summed ? (forecast.hit?.tokens ?? 0) : cachedTokens(tokens),
    withheld: draft.withheld,
    entries: entriesAfter(
      situation.request.prefixes,
      forecast,
      billed(tokens, scale.met, (at) => scale.tokensAt(at)),
    ),
    directEntries:
      direct === tokens
        ? undefined
        : entriesAfter(request.prefixes, situation.direct, billed(direct, direct.read > 0, directAt)),
    habits: continuity.habits,
    misses: tokens.read > 0 ? 0 : (parent?.misses ?? 0) + Number(foundNothing),
    ttl: draft.ttl,
    trial: repeats ? parent?.trial : situation.trial,
    restsUntil: refusedBody ? number + REST_TURNS : (parent?.restsUntil ?? 0),
    appliedEdits: reply.appliedEdits,
    replyId: draft.diagnose === undefined ? undefined : reply.id,
    comparedWith: draft.diagnose ?? undefined,
    threadMarks: options.thread && (continues ? parent?.threadMarks : headMarks()),
    rhythm,
    pings: undefined,
    pingSpend: parent && !kin.branches ? parent.pingSpend : 0,
    otherTtl: rhythm && otherTtl(situation),
    repairs: repairStateOf(accounting),
  };
}
