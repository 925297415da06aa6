import { cachedTokens, promptTokens } from '../api/pricing.ts';
import { Reply } from '../api/reply.ts';
import { type Headers, workspaceScope } from '../conversation/identity.ts';
import type { Turn } from '../conversation/records.ts';
import type { Request } from '../conversation/request.ts';
import { Unreadable } from '../prompt/cursor.ts';
import { makePlan, type Plan, untouched } from '../rules/plan.ts';
import type { Outcome, RequestRecord } from '../telemetry/record.ts';
import { MAX_HOLD_MS, waitForLeader } from '../warmth/hold.ts';
import { type Accounting, account } from './accounting.ts';
import { changesOf, talliesOf, turnPuts } from './changes.ts';
import { Claims } from './claims.ts';
import type { Engine } from './engine.ts';
import { addFindings, billOf } from './findings.ts';
import { turnOf } from './turn.ts';

/** How what goes upstream differs from what the client sent. */
export interface Outgoing {
  body?: Buffer[];
  /** The whole `anthropic-beta` header. */
  betas?: string;
}

const NO_BODY = Buffer.alloc(0);

/**
 * One request's way through the engine: `prepare`, then `advance` whenever `reply` has grown, then `settle` on every
 * exit. None of them throws: on any doubt the client's bytes go upstream, and the record says so.
 */
export class Passage {
  readonly record: RequestRecord;
  readonly reply: Reply = new Reply();
  /** From the reply's headers. */
  workspace: string | undefined;
  readonly #engine: Engine;
  readonly #claims: Claims;
  #plan: Plan | undefined;
  #refused: Plan | undefined;
  #accepted: { accounting: Accounting; turn: Turn } | undefined;
  #endHold: (() => void) | undefined;

  constructor(engine: Engine, client: string) {
    this.#engine = engine;
    this.#claims = new Claims(engine.store, engine.clock);
    const at = engine.clock.now();
    this.record = {
      type: 'request',
      id: engine.nextSerial(),
      at,
      client,
      model: '',
      outcome: 'ok',
      durationMs: 0,
      overheadMs: 0,
      rewrites: [],
    };
  }

  /** Indexes the body, finds its parent, runs the rules, and waits if a sibling is writing the same prefix. */
  async prepare(body: Buffer, headers: Headers): Promise<Outgoing> {
    try {
      const request = this.#engine.read(body, headers, this.record.client);
      this.record.model = request.options.model;
      this.record.session = request.identity.session;
      this.record.agent = request.identity.agent;
      const plan = await this.#planAndHold(request);
      const { mode, disable } = this.#engine.settings;
      const joinsBetas = mode === 'enforce' && !plan.handsOff && !plan.bypass && !disable.includes('betas');
      return {
        body: plan.body,
        betas: joinsBetas && plan.draft.betas.length > 0 ? plan.draft.betas.join(',') : undefined,
      };
    } catch (error) {
      this.#fault(error);
      return {};
    }
  }

  /** The client has gone, so there is no point in holding its request. */
  abandon(): void {
    this.#endHold?.();
  }

  /** Whether a 400 may be our doing, and the client's own request may be sent in its place. */
  get mayFallBack(): boolean {
    const plan = this.#plan;
    if (!plan || plan.situation.request.options.thread === 'continue') return false;
    return plan.body !== undefined || plan.draft.betas.length > plan.situation.request.betas.length;
  }

  fallBack(): void {
    this.#refused = this.#plan;
    this.#plan &&= untouched(this.#plan.situation);
  }

  advance(): void {
    const { reply } = this;
    if (!reply.started || !this.#plan) return;
    try {
      if (!this.#accepted && !reply.complete && promptTokens(reply.prompt.tokens) > 0) this.#accept(this.#plan);
      if (this.#accepted) this.#claims.accepted(reply.hasContent);
    } catch (error) {
      this.#fault(error);
    }
  }

  settle(outcome: Outcome): void {
    const { record, reply } = this;
    const { clock, models, texts, report } = this.#engine;
    const plan = this.#plan;
    record.outcome = outcome;
    record.durationMs = clock.now() - record.at;
    if (plan) [record.rewrites, record.handsOff, record.bypass] = [plan.rewrites, plan.handsOff, plan.bypass];
    if (this.#refused && reply.started) record.bypass = 'rewrite_refused';
    if (reply.started) {
      const bill = billOf(reply, models, record.model);
      record.model ||= reply.model ?? '';
      record.tokens = reply.total;
      record.dollars = bill && { ...bill, direct: bill.input };
      record.apiMissReason = reply.missReason;
    }
    try {
      const accepted = plan && reply.started ? this.#conclude(plan) : undefined;
      if (accepted) addFindings(record, accepted.accounting, accepted.turn, models, texts);
    } catch (error) {
      this.#fault(error);
    }
    this.#claims.release('leader_failed');
    report(record);
  }

  async #planAndHold(request: Request): Promise<Plan> {
    const { store, clock, settings } = this.#engine;
    const id = this.#engine.newId();
    const holds = settings.mode === 'enforce' && !settings.disable.includes('hold');
    let heldSince: number | undefined;
    for (;;) {
      const plan = (this.#plan = makePlan(await this.#engine.recall(id, request)));
      const leader = this.#claims.review(plan);
      if (leader === undefined || !holds) return plan;
      heldSince ??= clock.now();
      const ending = await waitForLeader(store, clock, leader, heldSince + MAX_HOLD_MS - clock.now(), (end) => {
        this.#endHold = end;
      });
      this.record.hold = { ms: clock.now() - heldSince, ending: ending === 'declined' ? 'leader_failed' : ending };
      if (ending !== 'declined') return plan;
    }
  }

  /** From here on a fork or a sibling sees this request's latches and entries. */
  #accept(plan: Plan): { accounting: Accounting; turn: Turn } {
    const { store, settings } = this.#engine;
    const { situation } = plan;
    const scope = this.workspace ? workspaceScope(settings.upstream, this.workspace) : situation.recalled.scope;
    const accounting = account(plan, this.reply, scope, this.record.hold?.ending === 'written');
    const refused = this.#refused;
    // A refused beta is released by this very commit. Anything else would be refused again.
    const turn = turnOf(accounting, refused !== undefined && refused.draft.betas.length === plan.draft.betas.length);
    const isFirst = !this.#accepted;
    store.commit(scope, {
      ...changesOf(accounting, turn),
      credential: situation.request.identity.credential,
      tallies: isFirst ? talliesOf(situation) : [],
    });
    if (isFirst) this.#keepTexts(accounting, turn);
    return (this.#accepted = { accounting, turn });
  }

  #keepTexts({ plan, scope, head }: Accounting, turn: Turn): void {
    const { texts } = this.#engine;
    const { request, kin } = plan.situation;
    const { prompt } = request;
    if (request.options.thread !== 'continue') {
      if (!texts.has(scope, head.tools)) texts.keep(scope, head.tools, prompt, 0, prompt.toolCount);
      if (!texts.has(scope, head.key)) texts.keep(scope, head.key, prompt, prompt.toolCount, prompt.headCount);
      texts.keep(scope, turn.conversation, prompt, prompt.headCount + (kin?.shared ?? 0), prompt.blocks.length);
    }
    // A reply can stream for an hour, and needs none of the request's bytes.
    prompt.body = NO_BODY;
    plan.body = undefined;
    if (this.#refused) this.#refused.body = undefined;
  }

  /** Brings the turn up to date with what only the end of a reply tells. */
  #conclude(plan: Plan): { accounting: Accounting; turn: Turn } {
    const { reply } = this;
    let accepted = this.#accepted;
    const { tokens } = reply.prompt;
    const opening = accepted?.accounting.tokens;
    if (
      !accepted ||
      opening?.read !== tokens.read ||
      cachedTokens(opening) !== cachedTokens(tokens) ||
      opening.write1h !== tokens.write1h
    ) {
      accepted = this.#accept(plan);
    } else {
      const turn = { ...accepted.turn, completed: reply.complete, appliedEdits: reply.appliedEdits };
      this.#engine.store.commit(accepted.accounting.scope, { puts: turnPuts(accepted.accounting, turn) });
    }
    this.#claims.accepted(reply.hasContent || reply.complete);
    return accepted;
  }

  #fault(error: unknown): void {
    const isUnreadable = error instanceof Unreadable;
    this.record.bypass = isUnreadable ? error.reason : 'error';
    // Another exception's message could quote the prompt.
    this.record.error = isUnreadable
      ? error.message
      : error instanceof Error
        ? `${error.name} ${frameOf(error)}`
        : 'unknown';
    this.#plan = undefined;
  }
}

const frameOf = ({ stack = '', message }: Error): string => /at .*/.exec(stack.replace(message, ''))?.[0] ?? '';
