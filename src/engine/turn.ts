import { cachedTokens, promptTokens, type Tokens } from '../api/pricing.ts';
import { sessionHash } from '../conversation/identity.ts';
import { replyKey, turnKey } from '../conversation/keys.ts';
import { entriesAfter, type Forecast } from '../conversation/ledger.ts';
import type { Entry, Turn } from '../conversation/records.ts';
import { betasHash, signatureOf } from '../rules/retry.ts';
import { otherTtl } from '../warmth/auto-ttl.ts';
import type { Rhythm } from '../warmth/policy/index.ts';
import type { Accounting } from './accounting.ts';

/** Turns for which a conversation is left alone once the upstream has refused a change to its body. */
const REST_TURNS = 20;

/** `refusedBody`: this is the client's own request, sent because the upstream refused our change to its body. */
export function turnOf(accounting: Accounting, rhythm: Rhythm | undefined, refusedBody: boolean): Turn {
  const { plan, reply, head, tokens, summed, scale, direct } = accounting;
  const { situation, draft, forecast } = plan;
  const { id, now, request, kin, continuity, model } = situation;
  const { identity, prompt, options, prefixes } = request;
  const parent = kin?.parent;
  const repeats = kin?.relation === 'repeats';
  const continues = options.thread === 'continue';
  const number = parent ? parent.number + Number(!repeats) : 1;
  const entriesOf = (offer: Forecast, billed: Tokens, met: boolean): Entry[] =>
    entriesAfter(prefixes, offer, {
      startedAt: now,
      read: billed.read,
      cached: cachedTokens(billed),
      met,
      minTokens: model.minTokens,
      tokensAt: (position) => scale.tokensAt(position),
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
    signature: signatureOf(request),
    clientBetas: betasHash(request),
    repeats: repeats && parent ? parent.repeats + 1 : 0,
    completed: reply.complete,
    clientMarks: request.marks.map(({ position }) => position),
    markedTail: (request.marks.at(-1)?.position ?? -1) > request.lastAssistant,
    marks: draft.marks.map(({ position, ttl, place }) => ({ position, ttl, place })),
    promptTokens: promptTokens(tokens),
    cachedTokens: summed ? (forecast.hit?.tokens ?? 0) : cachedTokens(tokens),
    withheld: draft.withheld,
    entries: entriesOf(forecast, tokens, scale.met),
    directEntries: direct === tokens ? undefined : entriesOf(situation.direct, direct, direct.read > 0),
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
  };
}
