import { setImmediate as nextTurn } from 'node:timers/promises';
import type { BetaStopReason } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { LRUCache } from 'lru-cache';
import { Reply } from '../api/reply.ts';
import { type Cancel, VirtualClock } from '../clock.ts';
import type { Settings } from '../config/settings.ts';
import { type Headers, headerOf } from '../conversation/identity.ts';
import { Emulator, type Exchange } from '../emulator/emulator.ts';
import type { ScriptedReply } from '../emulator/responder.ts';
import { streamEvents } from '../emulator/stream-events.ts';
import { Engine } from '../engine/engine.ts';
import { Passage } from '../engine/passage.ts';
import { MemoryStore } from '../store/memory.ts';
import { Totals } from '../telemetry/totals.ts';
import type { Resend } from '../warmth/ping-request.ts';
import { bodyOf, type Captured } from './reader.ts';
import { headersOf } from './sender.ts';

const MAX_REMEMBERED = 50_000;
const MAX_REPLY_TOKENS = 1_000_000;
const CHARS_PER_TOKEN = 4;

/** Lets whatever a timer wakes, such as a held request, run before time goes on. */
class PatientClock extends VirtualClock {
  override after(ms: number, task: () => void | Promise<void>): Cancel {
    return super.after(ms, async () => {
      await task();
      await nextTurn();
    });
  }
}

function scriptOf({ answer: { stopReason, pendingTool, outputTokens } }: Captured, isThread: boolean): ScriptedReply {
  // Only a thread's reply becomes part of the next prompt without being sent again.
  const text = 'x'.repeat(1 + (isThread ? CHARS_PER_TOKEN * Math.min(outputTokens, MAX_REPLY_TOKENS) : 0));
  const call = pendingTool ? [{ type: 'tool_use', name: pendingTool, input: {} }] : [];
  return { content: [{ type: 'text', text }, ...call], stop_reason: stopReason as BetaStopReason, outputTokens };
}

/** One policy's world: an engine before an emulator, on a clock of their own, with no sockets between them. */
export class Lane {
  readonly totals: Totals = new Totals();
  readonly emulator: Emulator;
  /** Requests that the API took and the emulator did not, and why it refused the first. */
  readonly refused: { count: number; first?: string } = { count: 0 };
  readonly #clock: PatientClock;
  readonly #engine: Engine;
  readonly #replyIds = new LRUCache<string, string>({ max: MAX_REMEMBERED });
  readonly #workspaces = new LRUCache<string, string>({ max: MAX_REMEMBERED });
  /** The request that the emulator is answering. */
  #current: Captured | undefined;
  #fault: { error: unknown } | undefined;

  constructor(settings: Settings, start: number) {
    const clock = (this.#clock = new PatientClock(start));
    this.#engine = new Engine({
      settings,
      clock,
      store: new MemoryStore(settings.stateMb * 2 ** 20, clock),
      report: (record) => this.totals.add(record),
      ping: async (request) => this.#ping(request),
    });
    this.emulator = new Emulator({
      clock,
      models: this.#engine.models,
      respond: ({ thread }) => this.#current && scriptOf(this.#current, Boolean(thread)),
    });
  }

  async advanceTo(time: number): Promise<void> {
    await this.#clock.advance(Math.max(0, time - this.#clock.now()));
    if (this.#fault) throw this.#fault.error;
  }

  /** Returns once the request is waiting for the clock: it may be held, and its reply takes time. */
  async start(captured: Captured): Promise<void> {
    this.#play(captured).catch((error: unknown) => (this.#fault ??= { error }));
    await nextTurn();
  }

  endSession(session: string): void {
    this.#engine.keepAlive.endSession(session);
  }

  close(): void {
    this.#engine.keepAlive.close();
  }

  async #play(captured: Captured): Promise<void> {
    const { sender, answer, outcome } = captured;
    const endsAt = this.#clock.now() + captured.durationMs;
    const passage = new Passage(this.#engine, sender.client);
    const exchange = await this.#forward(captured, passage);
    passage.record.status = exchange.status;
    if (!exchange.ok) {
      this.refused.count++;
      this.refused.first ??= exchange.body.error.message;
      return passage.settle('refused');
    }
    const { reply } = passage;
    const { thread, stream } = exchange.arrival.request!;
    if (thread) this.#replyIds.set(answer.id, exchange.body.id);
    const events = [...streamEvents(exchange.body)];
    const opening = stream ? events.splice(0, 1 + events.findIndex(({ type }) => type === 'content_block_start')) : [];

    // A hold comes out of the reply's time, so that the client's next request still follows it.
    await this.#until(Math.min(endsAt, this.#clock.now() + answer.firstByteMs));
    exchange.publish();
    passage.workspace = exchange.arrival.workspace;
    for (const event of opening) reply.event(event);
    passage.advance();

    await this.#until(endsAt);
    if (outcome === 'ok') for (const event of events) reply.event(event);
    exchange.finish(outcome === 'ok');
    passage.settle(outcome);
  }

  async #forward(captured: Captured, passage: Passage): Promise<Exchange> {
    const headers = headersOf(captured.sender);
    const body = bodyOf(captured, (id) => this.#replyIds.get(id) ?? id);
    const { workspace } = captured.answer;
    if (workspace) this.#workspaces.set(headerOf(headers, 'x-api-key')!, workspace);
    const outgoing = await passage.prepare(body, headers);
    const changed = { ...headers, 'anthropic-beta': outgoing.betas ?? headers['anthropic-beta'] };
    const exchange = this.#send(changed, outgoing.body ? Buffer.concat(outgoing.body) : body, captured);
    if (exchange.status !== 400 || !passage.mayFallBack) return exchange;
    passage.fallBack();
    return this.#send(headers, body, captured);
  }

  #ping({ headers, body }: Resend): { status: number; reply: Reply } {
    const exchange = this.#send(headers, Buffer.concat(body));
    exchange.publish();
    const reply = new Reply();
    reply.message(exchange.body);
    return { status: exchange.status, reply };
  }

  /** Keys that shared a workspace share the emulator's cache. */
  #send(headers: Headers, body: Buffer, captured?: Captured): Exchange {
    const workspace = this.#workspaces.get(headerOf(headers, 'x-api-key') ?? '');
    this.#current = captured;
    return this.emulator.begin({ headers: { ...headers, 'anthropic-workspace-id': workspace }, body });
  }

  #until(time: number): Promise<void> {
    return new Promise((resolve) => this.#clock.after(Math.max(0, time - this.#clock.now()), resolve));
  }
}
