import { z } from 'zod';
import { OUTCOMES, type Outcome } from '../telemetry/record.ts';

export const CAPTURE_VERSION = 1;
/** How every line begins. */
export const LINE_START = '{"capture":';

/**
 * Text is written once and then referred to by number. A piece is a JSON value, or a list: the list `before` (0 for the
 * empty one) with one more `item`. So a turn that extends a conversation adds only its own messages to the file.
 */
export type Piece = [id: number, json: string] | [id: number, before: number, item: number];

/** The writer refers only to the most recently used pieces that fit in this, so a reader need not keep the rest. */
export const WINDOW_BYTES: number = 128 * 2 ** 20;
const PIECE_OVERHEAD_BYTES = 256;

export const sizeOf = ([, json]: Piece): number => PIECE_OVERHEAD_BYTES + (typeof json === 'string' ? json.length : 0);

/** Who sent a request. `key`, `session` and `agent` are pseudonyms. */
export interface Sender {
  client: string;
  key: string;
  session?: string;
  agent?: string;
  subscription?: boolean;
  signed?: boolean;
  compacted?: boolean;
  sideRequest?: boolean;
  betas?: string;
}

export interface RequestLine {
  type: 'request';
  id: number;
  at: number;
  sender: Sender;
  pieces: Piece[];
  /** The top-level members: each as its JSON, or the number of a piece. */
  body: [key: string, value: string | number][];
}

export interface ReplyLine {
  type: 'reply';
  /** Its request's. */
  id: number;
  outcome: Outcome;
  durationMs: number;
  /** Absent unless the upstream took the request. */
  answer?: {
    id: string;
    workspace?: string;
    firstByteMs: number;
    stopReason?: string;
    pendingTool?: string;
    inputTokens: number;
    outputTokens: number;
  };
}

export interface SessionEndLine {
  type: 'session_end';
  at: number;
  session: string;
}

/** Requests that were served and not captured. */
export interface SkippedLine {
  type: 'skipped';
  count: number;
}

export type Line = RequestLine | ReplyLine | SessionEndLine | SkippedLine;

const whole = z.int().nonnegative();
const word = z.string().optional();
const flag = z.boolean().optional();

/** `run` names the process that wrote a line. Numbers and pseudonyms hold only within one. */
export const lineSchema: z.ZodType<Line & { run: string }> = z.object({ run: z.string() }).and(
  z.discriminatedUnion('type', [
    z.object({
      type: z.literal('request'),
      id: whole,
      at: whole,
      sender: z.object({
        client: z.string(),
        key: z.string(),
        session: word,
        agent: word,
        subscription: flag,
        signed: flag,
        compacted: flag,
        sideRequest: flag,
        betas: word,
      }),
      pieces: z.array(
        z.union([z.tuple([whole, z.string()]), z.tuple([whole, whole, whole]).refine(([id, before]) => before < id)]),
      ),
      body: z.array(z.tuple([z.string(), z.union([z.string(), whole])])),
    }),
    z.object({
      type: z.literal('reply'),
      id: whole,
      outcome: z.enum(OUTCOMES),
      durationMs: whole,
      answer: z
        .object({
          id: z.string(),
          workspace: word,
          firstByteMs: whole,
          stopReason: word,
          pendingTool: word,
          inputTokens: whole,
          outputTokens: whole,
        })
        .optional(),
    }),
    z.object({ type: z.literal('session_end'), at: whole, session: z.string() }),
    z.object({ type: z.literal('skipped'), count: whole }),
  ]),
);
