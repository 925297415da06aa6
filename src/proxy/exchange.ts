import type { IncomingHttpHeaders } from 'node:http';
import { headerOf } from '../conversation/identity.ts';
import type { Engine } from '../engine/engine.ts';
import { type Outgoing, Passage } from '../engine/passage.ts';
import { lengthOf } from '../prompt/splice.ts';
import type { Capture } from '../replay/capture.ts';
import type { Store } from '../store/store.ts';
import type { Outcome } from '../telemetry/record.ts';
import type { Budget, Share } from './budget.ts';
import type { Call } from './call.ts';
import { readableOnly } from './encodings.ts';
import { asProxyError, codeOf, cutOff, fail, overloaded } from './errors.ts';
import { requestHeaders } from './headers.ts';
import { Sending } from './sending.ts';
import { readUpload, storageOf, type Upload } from './upload.ts';
import type { Delivery, Outbound, Upstream, Watcher } from './upstream.ts';
import { type Tap, tapFor } from './usage-tap.ts';

const FALLBACK_HEADER = 'cachelatch-fallback';

/** What all exchanges share. */
export interface Services {
  engine: Engine;
  upstream: Upstream;
  budget: Budget;
  capture: Capture | undefined;
}

/** The whole story of one Messages request: read, prepare, forward, relay, settle. */
export class Exchange implements Watcher {
  readonly #call: Call;
  readonly #upstream: Upstream;
  readonly #store: Store;
  readonly #passage: Passage;
  readonly #share: Share;
  readonly #capture: Capture | undefined;
  #endCapture: (() => void) | undefined;
  /** The client's own request, for as long as it may be needed in place of ours. */
  #original: Upload | undefined;
  /** The memory to give back once the upstream has taken the request. */
  #json: Buffer | undefined;
  #sending: Sending | undefined;
  #fellBack = false;
  #sentAt = 0;
  #tap: Tap | undefined;

  constructor(call: Call, { engine, upstream, budget, capture }: Services) {
    this.#call = call;
    this.#upstream = upstream;
    this.#store = engine.store;
    this.#passage = new Passage(engine, call.client);
    this.#share = budget.share();
    this.#capture = capture;
  }

  async run(): Promise<void> {
    const { record } = this.#passage;
    let outcome: Outcome = 'client_closed';
    try {
      let delivery = await this.#prepare().then((outbound) => this.#forward(outbound));
      if (delivery === 'withheld') delivery = await this.#fallBack();
      await this.#tap?.end();
      outcome = this.#outcomeOf(delivery);
      // A body of the length that the upstream declared is passed on whole, whatever it holds.
      if (outcome === 'truncated' && !this.#call.lastChunk) return cutOff(this.#call);
    } catch (error) {
      await this.#tap?.end();
      if (this.#call.closed || this.#call.request.errored) return;
      const answer = asProxyError(error);
      outcome = record.status !== undefined && answer.outcome === 'unreachable' ? 'truncated' : answer.outcome;
      record.status ??= answer.status;
      if (answer !== error) record.error = codeOf(error);
      return fail(this.#call, answer);
    } finally {
      this.#share.release();
      this.#passage.settle(outcome);
      this.#letGo();
      this.#endCapture?.();
    }
    // The client's next request may go to another replica, which has to know of this one.
    await this.#store.flush();
    this.#call.end();
  }

  onHeaders(status: number, headers: IncomingHttpHeaders): boolean {
    const passage = this.#passage;
    if (status === 400 && this.#original) return false;
    this.#original = undefined;
    this.#share.release();
    passage.record.status = status;
    passage.record.firstByteMs = performance.now() - this.#sentAt;
    passage.record.requestId = headerOf(headers, 'request-id');
    if (status !== 200) return true;
    passage.workspace = headerOf(headers, 'anthropic-workspace-id');
    if (this.#fellBack) headers[FALLBACK_HEADER] = 'rewrite-refused';
    this.#tap = tapFor(headers, passage.reply, () => {
      passage.advance();
      this.#letGo();
    });
    return true;
  }

  onData(chunk: Buffer): void {
    this.#tap?.write(chunk);
  }

  async #prepare(): Promise<Outbound> {
    const passage = this.#passage;
    const upload = await readUpload(this.#call.request, this.#share);
    const readAt = performance.now();
    if (upload.bypass === 'memory' && passage.mustInspect) throw overloaded();
    passage.record.bypass = upload.bypass;
    this.#endCapture = this.#capture?.begin(upload.json, this.#call.request.headers, passage);
    this.#call.whenClosed(() => passage.abandon());
    const outgoing = upload.json ? await passage.prepare(upload.json, this.#call.request.headers, this.#call.path) : {};
    passage.record.overheadMs = Math.max(0, performance.now() - readAt - (passage.record.hold?.ms ?? 0));
    if (passage.mayFallBack) this.#original = upload;
    if (!this.#capture && !passage.record.bypass) this.#json = upload.json;
    return this.#outbound(upload, outgoing);
  }

  #outbound({ raw }: Upload, { body, betas }: Outgoing): Outbound {
    const { request } = this.#call;
    const accepted = request.headers['accept-encoding'];
    const pieces = body ?? (Buffer.isBuffer(raw) ? [raw] : undefined);
    const headers = requestHeaders(request, {
      'content-length': pieces && String(lengthOf(pieces)),
      'content-encoding': body && null,
      'accept-encoding': accepted && readableOnly(accepted),
      'anthropic-beta': betas,
    });
    this.#sending = pieces && new Sending(pieces);
    return { headers, body: this.#sending?.source ?? raw };
  }

  #forward(outbound: Outbound): Promise<Delivery> {
    this.#sentAt = performance.now();
    return this.#upstream.relay(this.#call, outbound, this);
  }

  /** The one case in which a request is sent twice: a 400 is never billed. */
  #fallBack(): Promise<Delivery> {
    const original = this.#original!;
    this.#original = undefined;
    this.#fellBack = true;
    this.#passage.fallBack();
    return this.#forward(this.#outbound(original, {}));
  }

  #letGo(): void {
    if (this.#json && this.#passage.isDoneWithBody) this.#sending?.release(storageOf(this.#json));
    this.#json = this.#sending = undefined;
  }

  #outcomeOf(delivery: Delivery): Outcome {
    const { reply, record } = this.#passage;
    const status = record.status ?? 0;
    record.error ??= reply.error;
    if (reply.error) return 'stream_error';
    if (reply.complete) return 'ok';
    if (delivery === 'client_closed') return delivery;
    if (status >= 400) return status === 429 ? 'rate_limited' : status < 500 ? 'refused' : 'upstream_error';
    return reply.started || reply.cutShort ? 'truncated' : 'ok';
  }
}
