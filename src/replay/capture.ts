import type { Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { promptTokens } from '../api/pricing.ts';
import type { Clock } from '../clock.ts';
import type { Headers } from '../conversation/identity.ts';
import type { Passage } from '../engine/passage.ts';
import { Filler } from './filler.ts';
import { CAPTURE_VERSION, type Line, type ReplyLine } from './format.ts';
import { PieceWriter } from './piece-writer.ts';
import { scrubber, scrubSetting } from './scrub.ts';
import { senderOf } from './sender.ts';

/** With more than this waiting for the disk, requests are served and left out of the capture. */
export const MAX_QUEUED_BYTES: number = 32 * 2 ** 20;
/** Scrubbing a larger body would hold up other requests' streams. */
const MAX_BODY_BYTES = 16 * 2 ** 20;
const CLOSE_MS = 5000;

/** Writes traffic down without its text or credentials. It never delays a request, and never fails one. */
export class Capture {
  readonly #file: Writable;
  readonly #clock: Clock;
  readonly #warn: (message: string) => void;
  readonly #filler = new Filler();
  readonly #pieces = new PieceWriter(scrubber(this.#filler));
  readonly #run = this.#filler.name('run');
  #skipped = 0;
  #hasWarned = false;

  constructor(file: Writable, clock: Clock, warn: (message: string) => void) {
    this.#file = file;
    this.#clock = clock;
    this.#warn = warn;
    file.on('error', ({ code }: NodeJS.ErrnoException) => warn(`the capture has stopped: writing failed with ${code}`));
  }

  /** Returns what to call once the passage has settled. */
  begin(json: Buffer | undefined, headers: Headers, passage: Passage): () => void {
    const at = this.#clock.now();
    const { id, client } = passage.record;
    let isWritten = false;
    // Once the request is on its way upstream. Immediates run in order, so a reply follows its request.
    setImmediate((body) => {
      isWritten = this.#writeRequest(body, id, at, headers, client);
    }, json);
    return () => {
      const durationMs = Math.max(0, this.#clock.now() - at);
      setImmediate(() => isWritten && this.#write(this.#replyLine(passage, durationMs)));
    };
  }

  endSession(session: string): void {
    const line = { type: 'session_end', at: this.#clock.now(), session: this.#filler.pseudonym(session) } as const;
    setImmediate(() => this.#hasRoom && this.#write(line));
  }

  async close(): Promise<void> {
    await nextTurn();
    this.#writeSkipped();
    const written = finished(this.#file.end()).catch(() => {});
    await Promise.race([written, sleep(CLOSE_MS, undefined, { ref: false })]);
  }

  get #hasRoom(): boolean {
    return this.#file.writable && this.#file.writableLength < MAX_QUEUED_BYTES;
  }

  #writeRequest(json: Buffer | undefined, id: number, at: number, headers: Headers, client: string): boolean {
    if (!this.#hasRoom) return this.#skip('the disk is not keeping up');
    if (!json || json.length > MAX_BODY_BYTES) return this.#skip('its body is too large, or in an unknown encoding');
    try {
      const sender = senderOf(headers, client, this.#filler);
      this.#write({ type: 'request', id, at, sender, ...this.#pieces.encode(json) });
    } catch {
      return this.#skip('its body cannot be read');
    }
    this.#writeSkipped();
    return true;
  }

  #replyLine({ record, reply, workspace }: Passage, durationMs: number): ReplyLine {
    const filler = this.#filler;
    const { stopReason, pendingTool } = reply;
    const answer: ReplyLine['answer'] = {
      id: filler.name(reply.id ?? ''),
      workspace: workspace && filler.pseudonym(workspace),
      firstByteMs: Math.round(record.firstByteMs ?? 0),
      stopReason: stopReason && scrubSetting(filler, stopReason),
      pendingTool: pendingTool && scrubSetting(filler, pendingTool),
      inputTokens: Math.round(promptTokens(reply.prompt.tokens)),
      outputTokens: Math.round(reply.total.output),
    };
    const { id, outcome } = record;
    return { type: 'reply', id, outcome, durationMs, answer: reply.started ? answer : undefined };
  }

  #skip(reason: string): false {
    if (!this.#hasWarned && this.#file.writable)
      this.#warn(`a request was left out of the capture, as ${reason}; replay will say how many were`);
    this.#hasWarned = true;
    this.#skipped++;
    return false;
  }

  #writeSkipped(): void {
    if (this.#skipped > 0) this.#write({ type: 'skipped', count: this.#skipped });
    this.#skipped = 0;
  }

  #write(line: Line): void {
    if (this.#file.writable)
      this.#file.write(`${JSON.stringify({ capture: CAPTURE_VERSION, run: this.#run, ...line })}\n`);
  }
}
