import { promptTokens } from '../api/pricing.ts';
import { Reply } from '../api/reply.ts';
import { keepsText, repairsFor } from '../config/features.ts';
import { type Headers, workspaceScope } from '../conversation/identity.ts';
import type { Request } from '../conversation/request.ts';
import { originalOf } from '../conversation/situation.ts';
import { describeFault } from '../fault.ts';
import { Unreadable } from '../prompt/cursor.ts';
import { makePlan, type Plan, planAsReceived } from '../rules/plan.ts';
import type { Outcome, RequestRecord } from '../telemetry/record.ts';
import { MAX_HOLD_MS, waitForLeader } from '../warmth/hold.ts';
import type { Resend } from '../warmth/ping-request.ts';
import { Acceptance } from './acceptance.ts';
import { type Accounting, account } from './accounting.ts';
import { Claims } from './claims.ts';
import type { Engine } from './engine.ts';
import { addFindings, billOf } from './findings.ts';

/** How what goes upstream differs from what the client sent. */
export interface Outgoing {
  body?: Buffer[];
  /** The whole `anthropic-beta` header. */
  betas?: string;
}

const MESSAGES_PATH = '/v1/messages';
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
  #acceptance: Acceptance | undefined;
  #target: Omit<Resend, 'body'> = { path: MESSAGES_PATH, headers: {} };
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
  async prepare(body: Buffer, headers: Headers, path: string = MESSAGES_PATH): Promise<Outgoing> {
    this.#target = { path, headers };
    try {
      const request = this.#engine.read(body, headers, this.record.client);
      this.record.model = request.options.model;
      this.record.session = request.identity.session;
      this.record.agent = request.identity.agent;
      const plan = await this.#planAndHold(request);
      const { mode, disable } = this.#engine.settings;
      const joinsBetas =
        plan.body !== undefined || (mode === 'enforce' && !plan.handsOff && !plan.bypass && !disable.includes('betas'));
      return {
        body: plan.body,
        betas: joinsBetas && plan.draft.betas.length > 0 ? plan.draft.betas.join(',') : undefined,
      };
    } catch (error) {
      this.#fault(error);
      return {};
    }
  }

  /** Without its pins, a repaired conversation's thinking would be refused. */
  get mustInspect(): boolean {
    return keepsText(repairsFor(this.#engine.settings, this.record.client));
  }

  /** The request was accepted, and will not be sent again as a ping. */
  get isDoneWithBody(): boolean {
    return this.#acceptance?.keepsBody === false;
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
    this.#plan &&= planAsReceived(this.#plan.situation);
  }

  advance(): void {
    const { reply } = this;
    if (!reply.started || !this.#plan) return;
    try {
      if (promptTokens(reply.prompt.tokens) > 0) this.#acceptance ??= this.#accept(this.#plan);
      if (this.#acceptance) this.#claims.accepted(reply.hasContent);
    } catch (error) {
      this.#fault(error);
    }
  }

  settle(outcome: Outcome): void {
    const { record, reply } = this;
    const { clock, models, report } = this.#engine;
    const plan = this.#plan;
    record.outcome = outcome;
    record.durationMs = clock.now() - record.at;
    if (plan) [record.rewrites, record.handsOff, record.bypass] = [plan.rewrites, plan.handsOff, plan.bypass];
    if (this.#refused && reply.started) record.bypass = 'rewrite_refused';
    if (reply.started) {
      const bill = billOf(reply, models, record.model);
      record.model ||= reply.model ?? '';
      record.tokens = reply.total;
      record.dollars = bill && { input: bill.input, output: bill.output, direct: bill.input };
      record.apiMissReason = reply.missReason;
    }
    try {
      if (plan && reply.started) this.#conclude(plan);
    } catch (error) {
      this.#fault(error);
    }
    this.#claims.release('leader_failed');
    report(record);
  }

  async #planAndHold(request: Request): Promise<Plan> {
    const { store, clock, settings, keepAlive } = this.#engine;
    const id = this.#engine.newId();
    const holds = settings.mode === 'enforce' && !settings.disable.includes('hold');
    let heldSince: number | undefined;
    for (;;) {
      const plan = (this.#plan = makePlan(await this.#engine.recall(id, request), this.#engine));
      const { kin } = plan.situation;
      if (kin && !kin.branches) keepAlive.forget(kin.parent.conversation);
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

  #account(plan: Plan): Accounting {
    const { workspace } = this;
    const scope = workspace ? workspaceScope(this.#engine.settings.upstream, workspace) : plan.situation.recalled.scope;
    return account(plan, this.reply, scope, this.record.hold?.ending === 'written');
  }

  #accept(plan: Plan): Acceptance {
    const refused = this.#refused;
    const { prompt } = plan.situation.request;
    const { path, headers } = this.#target;
    const betas = plan.draft.betas.join(',') || undefined;
    const sent = (): Resend => ({
      path,
      headers: { ...headers, 'anthropic-beta': betas },
      body: plan.body ?? [prompt.body],
    });
    // A refused beta is released by this very commit. Anything else would be refused again.
    const refusedBody = refused !== undefined && refused.draft.betas.length === refused.situation.request.betas.length;
    const acceptance = new Acceptance(this.#engine, this.#account(plan), sent, refusedBody);
    // A reply can stream for an hour, and needs none of the request's bytes.
    prompt.body = originalOf(plan.situation).request.prompt.body = NO_BODY;
    plan.body = undefined;
    if (refused) refused.body = undefined;
    return acceptance;
  }

  #conclude(plan: Plan): void {
    const { reply, record } = this;
    const acceptance = this.#acceptance ?? this.#accept(plan);
    acceptance.conclude(() => this.#account(plan));
    this.#claims.accepted(reply.hasContent || reply.complete);
    addFindings(record, acceptance.accounting, acceptance.turn, this.#engine);
  }

  #fault(error: unknown): void {
    const isUnreadable = error instanceof Unreadable;
    this.record.bypass = isUnreadable ? error.reason : 'error';
    this.record.error = isUnreadable ? error.message : describeFault(error);
    this.#plan = undefined;
  }
}
