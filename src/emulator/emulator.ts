import { createHash } from 'node:crypto';
import type { BetaMessage, BetaMessageTokensCount } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { ModelCatalog } from '../api/models.ts';
import { type Clock, systemClock } from '../clock.ts';
import { betasOf, checkBetaNames, hasBeta } from './betas.ts';
import { addBills, type Bill, billOf, EMPTY_BILL } from './bill.ts';
import { shownTokens } from './context-editing.ts';
import { traitsOf } from './model-traits.ts';
import { type EmulatorOptions, type Switches, switchesOf } from './options.ts';
import { prefixesOf } from './prefix.ts';
import { PromptCache } from './prompt-cache.ts';
import { type ErrorEnvelope, Refusal } from './refusal.ts';
import { render } from './render.ts';
import { messageOf, replyBlocks } from './reply.ts';
import { decodeBody, header, type MessagesRequest, parseRequest, type RequestHeaders } from './request.ts';
import { type ScriptedReply, toolLoop } from './responder.ts';
import { Threads } from './threads.ts';
import { sumTokens } from './tokens.ts';
import { checkGeneration } from './validate.ts';

export interface Incoming {
  headers: RequestHeaders;
  body: Buffer | string;
}

/** A request as it arrived. The optional fields are there as far as it could be read. */
export interface Arrival {
  at: number;
  headers: RequestHeaders;
  /** Still compressed, if it was. */
  raw: Buffer;
  workspace?: string;
  betas: string[];
  request?: MessagesRequest;
}

export type Outcome<Body> = { arrival: Arrival; status: number; headers: Record<string, string> } & (
  | { ok: true; body: Body }
  | { ok: false; body: ErrorEnvelope }
);

export type Exchange = Outcome<BetaMessage> & {
  /** Empty for a refusal. */
  bill: Bill;
  /** The response starts: what the request wrote becomes readable. */
  publish(): void;
  /** The response is over. One that was cut short leaves its thread where it was. Only the first call counts. */
  finish(completed?: boolean): void;
};

const WARM_ONLY: ScriptedReply = { content: [], stop_reason: 'max_tokens' };
const plainReply = toolLoop({ turns: 0 });
const digest = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 24);

/** The Messages API without a transport or a model. */
export class Emulator {
  readonly clock: Clock;
  readonly log: Exchange[] = [];
  /** Can be changed between requests. */
  readonly rejectedBetas: Set<string>;
  readonly #options: EmulatorOptions;
  readonly #switches: Switches;
  readonly #models: ModelCatalog;
  readonly #workspaces: Map<string, string>;
  readonly #cache: PromptCache;
  readonly #threads: Threads;
  readonly #bills = new Map<string, Bill>();
  #serial = 0;

  constructor(options: EmulatorOptions = {}) {
    this.clock = options.clock ?? systemClock;
    this.rejectedBetas = new Set(options.rejectedBetas);
    this.#options = options;
    this.#switches = switchesOf(options);
    this.#models = options.models ?? new ModelCatalog();
    this.#workspaces = new Map(Object.entries(options.workspaces ?? {}));
    this.#cache = new PromptCache(this.#switches);
    this.#threads = new Threads(this.clock);
  }

  /** Answers a request that takes no time. */
  handle(incoming: Incoming): Exchange {
    const exchange = this.begin(incoming);
    exchange.publish();
    exchange.finish();
    return exchange;
  }

  /** Reads the cache, bills and composes the reply now. The caller says when the response starts and ends. */
  begin(incoming: Incoming): Exchange {
    const effects: Pick<Exchange, 'bill' | 'publish' | 'finish'> = { bill: EMPTY_BILL, publish() {}, finish() {} };
    const outcome = this.#receive(incoming, ({ headers, betas, at, workspace, request: sent }, bytes) => {
      checkGeneration(sent, header(headers, 'anthropic-version'));
      const turn = sent.thread ? this.#threads.open(workspace, sent, betas, bytes) : undefined;
      const request = turn?.request ?? sent;
      const model = traitsOf(this.#models, request.model);
      const { parts, tools, applied, binding } = render(request, betas, model, this.#switches);

      const id = this.#newId('msg');
      const context = { tools, headers };
      const script =
        request.max_tokens === 0
          ? WARM_ONLY
          : (this.#options.respond?.(request, context) ?? plainReply(request, context));
      const content = binding.sign(
        replyBlocks(request, script, (kind) => this.#newId(kind)),
        id.slice(-8),
      );

      const prefixes = prefixesOf({ workspace, request, parts, betas, model }, this.#switches);
      const use = this.#cache.use(prefixes, model.minTokens, at);
      const output = script.outputTokens ?? Math.min(sumTokens(content), request.max_tokens ?? 0);
      const tokens = { ...use.tokens, output };
      const endTurn = turn?.accept(id, content);
      effects.bill = billOf(request, model, tokens);
      effects.publish = () => use.publish();
      effects.finish = (completed = true) => endTurn?.(completed);
      this.#bills.set(workspace, addBills(this.totals(workspace), effects.bill));

      const message = messageOf(request, { id, content, tokens, stop_reason: script.stop_reason });
      if (request.context_management) message.context_management = { applied_edits: applied };
      if (hasBeta(betas, 'thinking-binding-controls')) message.input_transformations = binding.transformations;
      return message;
    });
    const exchange = { ...outcome, ...effects };
    if (this.#options.log) this.log.push(exchange);
    return exchange;
  }

  countTokens(incoming: Incoming): Outcome<BetaMessageTokensCount> {
    return this.#receive(incoming, ({ request, betas }) => {
      const { parts, applied } = render(request, betas, traitsOf(this.#models, request.model), this.#switches);
      const input_tokens = shownTokens(parts);
      const original_input_tokens = applied.reduce((sum, edit) => sum + edit.cleared_input_tokens, input_tokens);
      return { input_tokens, context_management: request.context_management ? { original_input_tokens } : null };
    });
  }

  workspaceOf(credential: string): string {
    return this.#workspaces.get(credential) ?? `wrkspc_${digest(credential)}`;
  }

  /** What one workspace, or all of them, has been billed. */
  totals(workspace?: string): Bill {
    if (workspace === undefined) return [...this.#bills.values()].reduce(addBills, EMPTY_BILL);
    return this.#bills.get(workspace) ?? EMPTY_BILL;
  }

  evictAll(): void {
    this.#cache.clear();
  }

  /** Repeatable on a virtual clock, and distinct between runs on the real one. */
  #newId(kind: string): string {
    return `${kind}_${digest(`${this.clock.now()} ${this.#serial++}`)}`;
  }

  #receive<Body>(incoming: Incoming, answer: (arrival: Required<Arrival>, bytes: number) => Body): Outcome<Body> {
    const raw = typeof incoming.body === 'string' ? Buffer.from(incoming.body) : incoming.body;
    const arrival: Arrival = { at: this.clock.now(), headers: incoming.headers, raw, betas: betasOf(incoming.headers) };
    const requestId = this.#newId('req');
    const headers: Record<string, string> = { 'request-id': requestId };
    try {
      const workspace = this.#authenticate(arrival);
      arrival.workspace = workspace;
      headers['anthropic-organization-id'] = 'org_emulated';
      headers['anthropic-workspace-id'] = workspace;
      const body = decodeBody(arrival.headers, raw);
      const request = parseRequest(body);
      arrival.request = request;
      checkBetaNames(arrival.betas, this.rejectedBetas, this.#options.knownBetas);
      return { arrival, ok: true, status: 200, headers, body: answer({ ...arrival, workspace, request }, body.length) };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return { arrival, ok: false, status: error.status, headers, body: error.envelope(requestId) };
    }
  }

  #authenticate({ headers, betas }: Arrival): string {
    const credential = header(headers, 'x-api-key') || header(headers, 'authorization').replace(/^Bearer\s*/i, '');
    if (!credential) throw new Refusal(401, 'x-api-key header is required');
    if (credential.startsWith('sk-ant-oat') && !hasBeta(betas, 'oauth')) {
      throw new Refusal(401, 'An OAuth token needs the OAuth beta.');
    }
    return header(headers, 'anthropic-workspace-id') || this.workspaceOf(credential);
  }
}
