import { cachedTokens } from '../api/pricing.ts';
import type { TextCache } from '../attribution/texts.ts';
import { repairsFor } from '../config/features.ts';
import { sessionHash } from '../conversation/identity.ts';
import { tallyKeys } from '../conversation/keys.ts';
import type { Turn } from '../conversation/records.ts';
import { originalOf } from '../conversation/situation.ts';
import type { Changes } from '../store/store.ts';
import type { Pause } from '../warmth/pause.ts';
import { isPingable, type Resend } from '../warmth/ping-request.ts';
import { addCounters, type Counters, observeReply, upkeep } from '../warmth/policy/index.ts';
import type { Accounting } from './accounting.ts';
import { changesOf, evidenceOf, turnPuts } from './changes.ts';
import type { Engine } from './engine.ts';
import { observePace } from './pacing.ts';
import { turnOf } from './turn.ts';

/** A level's tallies are tidied once in this many conversations. */
const UPKEEP_EVERY = 8;

/** A request that the upstream has taken. From its construction on, a fork or a sibling sees its latches and entries. */
export class Acceptance {
  readonly #engine: Engine;
  readonly #pause: Pause;
  readonly #refusedBody: boolean;
  #accounting: Accounting;

  /** `sent` gives the request as it went upstream, and is called only if it may be pinged with. */
  constructor(engine: Engine, accounting: Accounting, sent: () => Resend, refusedBody: boolean) {
    const { plan, scope } = accounting;
    const { request, model, now } = originalOf(plan.situation);
    const { credential, client, session, agent } = request.identity;
    const pace = observePace(accounting);
    const turn = turnOf(accounting, pace?.rhythm, refusedBody);
    this.#engine = engine;
    this.#accounting = accounting;
    this.#refusedBody = refusedBody;
    this.#pause = {
      scope,
      credential,
      client,
      model,
      turn,
      session: sessionHash(session),
      tallies: tallyKeys(request),
      resend: undefined,
    };

    const increments = addCounters(evidenceOf(plan.situation), pace?.increments ?? {});
    const tallies = this.#counting(increments).concat(this.#upkeep());
    const { puts, drops, touches, trace } = changesOf(accounting, turn);
    engine.store.commit(scope, { credential, puts, drops, touches, trace, tallies });
    keepTexts(engine.texts, accounting, turn);
    if (session && agent) engine.keepAlive.sessions.noteSubagent(this.#pause.session, now);
    if (!turn.rhythm || turn.cachedTokens < engine.settings.breakThreshold || !isPingable(request)) return;
    if (engine.settings.keepAlive) this.#pause.resend = sent();
    engine.keepAlive.watch(this.#pause);
  }

  get accounting(): Accounting {
    return this.#accounting;
  }

  get keepsBody(): boolean {
    return this.#pause.resend !== undefined;
  }

  get turn(): Turn {
    return this.#pause.turn;
  }

  /** Brings the turn up to date with what only the end of the reply tells. */
  conclude(reaccount: () => Accounting): void {
    const pause = this.#pause;
    const { reply, tokens: opening, plan } = this.#accounting;
    const { tokens } = reply.prompt;
    const isRevised =
      opening.read !== tokens.read ||
      opening.write1h !== tokens.write1h ||
      cachedTokens(opening) !== cachedTokens(tokens);
    if (isRevised) {
      this.#accounting = reaccount();
      pause.turn = turnOf(this.#accounting, pause.turn.rhythm, this.#refusedBody);
    }
    const { stopReason, pendingTool, complete, appliedEdits } = reply;
    const pace =
      pause.turn.rhythm &&
      observeReply(pause.turn.rhythm, { stopReason, pendingTools: pendingTool ? [pendingTool] : [] });
    // What the API clears anew spoils the last write, as surely as an entry that has gone.
    const parent = plan.situation.kin?.parent;
    const isSpoilt = parent && appliedEdits && appliedEdits !== parent.appliedEdits;
    const misses = isSpoilt ? parent.misses + 1 : pause.turn.misses;
    pause.turn = { ...pause.turn, misses, completed: complete, appliedEdits, rhythm: pace?.rhythm };
    const changes: Changes = isRevised
      ? changesOf(this.#accounting, pause.turn)
      : { puts: turnPuts(this.#accounting, pause.turn) };
    changes.tallies = this.#counting(pace?.increments ?? {});
    this.#engine.store.commit(pause.scope, changes);
    // A subagent that has given its answer is done.
    if (plan.situation.request.identity.agent && stopReason === 'end_turn')
      this.#engine.keepAlive.forget(pause.turn.conversation);
  }

  #counting(increments: Counters): NonNullable<Changes['tallies']> {
    return Object.keys(increments).length > 0 ? this.#pause.tallies.map((key) => ({ key, increments })) : [];
  }

  #upkeep(): NonNullable<Changes['tallies']> {
    const { kin, continuity, recalled, now } = this.#accounting.plan.situation;
    if ((kin && !continuity.late) || recalled.scope !== this.#pause.scope) return [];
    return recalled.tallies.flatMap((level, index) =>
      kin || (level.conversations ?? 1) % UPKEEP_EVERY === 0
        ? [{ key: this.#pause.tallies[index]!, increments: upkeep(level, now) }]
        : [],
    );
  }
}

function keepTexts(texts: TextCache, { plan, scope, head }: Accounting, turn: Turn): void {
  const { request, kin, settings } = plan.situation;
  const { prompt } = request;
  if (request.options.thread === 'continue') return;
  if (!texts.has(scope, head.tools)) texts.keep(scope, head.tools, prompt, 0, prompt.toolCount);
  if (!texts.has(scope, head.key)) texts.keep(scope, head.key, prompt, prompt.toolCount, prompt.headCount);
  // To hold a result, this replica needs it too, even if it came on a turn that another one served.
  const known = repairsFor(settings, request.identity.client).includes('history')
    ? texts.extent(scope, turn.conversation)
    : Infinity;
  texts.keep(
    scope,
    turn.conversation,
    prompt,
    prompt.headCount + Math.min(known, kin?.shared ?? 0),
    prompt.blocks.length,
  );
}
