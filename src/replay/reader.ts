import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { LRUCache } from 'lru-cache';
import { recordOf } from '../api/json.ts';
import {
  CAPTURE_VERSION,
  LINE_START,
  lineSchema,
  type Piece,
  type ReplyLine,
  type RequestLine,
  type Sender,
  type SessionEndLine,
  sizeOf,
  WINDOW_BYTES,
} from './format.ts';

/** A request that the upstream took, with what became of it. */
export interface Captured extends Required<Omit<ReplyLine, 'type' | 'id'>> {
  type: 'request';
  at: number;
  sender: Sender;
  /** The top-level members, each as JSON or a list of it. */
  members: [key: string, value: string | string[]][];
}

/** What a capture held, or lacked, besides the requests that were played. */
export interface Omissions {
  /** Refused by the upstream, or without a reply in the file. */
  unanswered: number;
  /** Served, and left out by the proxy that wrote the file. */
  skipped: number;
  /** Requests whose text was on a damaged or missing line. */
  incomplete: number;
  damagedLines: number;
  firstDamagedLine?: number;
  cutOffLine?: number;
}

interface Waiting extends Pick<Captured, 'type' | 'at' | 'sender' | 'members'> {
  key: string;
  offset: number;
  reply?: ReplyLine;
}

/** A reply that is further than this behind its request is taken to be missing. */
const LOOKAHEAD_BYTES = 64 * 2 ** 20;

function parseLine(text: string, isFirst: boolean): ReturnType<typeof lineSchema.parse> | undefined {
  // The first line may be cut off, or have had its keys sorted.
  if (isFirst && !LINE_START.startsWith(text) && !/^\{.*"capture"\s*:/s.test(text)) {
    throw new Error(text.includes('\0') ? 'expected UTF-8 text' : 'expected a file from "cachelatch serve --capture"');
  }
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return undefined;
  }
  const { capture: version } = recordOf(json);
  if (typeof version === 'number' && version !== CAPTURE_VERSION) {
    throw new Error(`it is a capture of version ${version}, and this cachelatch reads version ${CAPTURE_VERSION}`);
  }
  return lineSchema.safeParse(json).data;
}

/** Streams a capture, and gives its requests in the order in which they started, each with its reply. */
export class CaptureReader {
  readonly omissions: Omissions = { unanswered: 0, skipped: 0, incomplete: 0, damagedLines: 0 };
  /** Roughly, how many bytes of the file lie before the latest request given. */
  offset = 0;
  /** Twice the writer's window, for a process that drains while its successor starts. */
  readonly #pieces = new LRUCache<string, Piece>({ maxSize: 2 * WINDOW_BYTES, sizeCalculation: sizeOf });
  readonly #queue = new Set<Waiting | SessionEndLine>();
  readonly #awaitingReply = new Map<string, Waiting>();

  async *read(input: Readable): AsyncGenerator<Captured | SessionEndLine> {
    const { omissions } = this;
    let [number, offset, isFirst] = [0, 0, true];
    for await (const raw of createInterface({ input, crlfDelay: Infinity })) {
      number++;
      offset += raw.length + 1;
      const text = raw.trim();
      if (!text) continue;
      // A bad line is a cut-off only if it proves to be the last.
      if (omissions.cutOffLine) {
        omissions.damagedLines++;
        omissions.firstDamagedLine ??= omissions.cutOffLine;
      }
      const line = parseLine(text, isFirst);
      isFirst = false;
      omissions.cutOffLine = line ? undefined : number;
      if (line?.type === 'request') this.#addRequest(line, line.run, offset);
      else if (line?.type === 'reply') this.#addReply(line, line.run);
      else if (line?.type === 'skipped') omissions.skipped += line.count;
      else if (line) this.#queue.add(line);
      yield* this.#release(offset - LOOKAHEAD_BYTES);
    }
    yield* this.#release(Infinity);
  }

  #addRequest({ id, at, sender, pieces, body }: RequestLine, run: string, offset: number): void {
    for (const piece of pieces) this.#pieces.set(`${run} ${piece[0]}`, piece);
    const members: Captured['members'] = [];
    for (const [key, given] of body) {
      const value = typeof given === 'string' ? given : this.#resolve(run, given);
      if (value === undefined) {
        this.omissions.incomplete++;
        return;
      }
      members.push([key, value]);
    }
    const waiting: Waiting = { type: 'request', key: `${run} ${id}`, offset, at, sender, members };
    this.#queue.add(waiting);
    this.#awaitingReply.set(waiting.key, waiting);
  }

  #addReply(reply: ReplyLine, run: string): void {
    const waiting = this.#awaitingReply.get(`${run} ${reply.id}`);
    if (waiting) waiting.reply = reply;
  }

  #resolve(run: string, id: number): string | string[] | undefined {
    const items: string[] = [];
    for (let next = id; next !== 0; ) {
      const piece = this.#pieces.get(`${run} ${next}`);
      if (piece?.length !== 3) return next === id ? piece?.[1] : undefined;
      const item = this.#pieces.get(`${run} ${piece[2]}`)?.[1];
      if (typeof item !== 'string') return undefined;
      items.push(item);
      next = piece[1];
    }
    return items.reverse();
  }

  *#release(overdue: number): Generator<Captured | SessionEndLine> {
    for (const next of this.#queue) {
      if (next.type === 'request' && !next.reply && next.offset > overdue) return;
      this.#queue.delete(next);
      if (next.type !== 'request') {
        yield next;
        continue;
      }
      const { key, offset, reply, ...request } = next;
      this.#awaitingReply.delete(key);
      this.offset = offset;
      if (reply?.answer)
        yield { ...request, outcome: reply.outcome, durationMs: reply.durationMs, answer: reply.answer };
      else this.omissions.unanswered++;
    }
  }
}

/** `previousId` gives the id that a thread's last reply has in this replay. */
export function bodyOf({ members }: Captured, previousId: (captured: string) => string = (id) => id): Buffer {
  const json = members.map(([key, value]) => {
    const text = typeof value === 'string' ? value : `[${value.join()}]`;
    const mapped = key === 'thread' ? text.replace(/(?<="previous_message_id":")\w+/, previousId) : text;
    return `${JSON.stringify(key)}:${mapped}`;
  });
  return Buffer.from(`{${json.join()}}`);
}
