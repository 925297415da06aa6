import { LRUCache } from 'lru-cache';
import type { Clock } from '../clock.ts';
import { sortedJson, unmark } from './blocks.ts';
import { Refusal, refuse } from './refusal.ts';
import type { Block, MessagesRequest, Turn } from './request.ts';

const THREAD_TTL_MS = 300_000;
const MAX_STORED_BYTES = 256 * 1024 * 1024;
const RECORD_BYTES = 512;
const FIXED_FIELDS = [
  'model',
  'tool_choice',
  'thinking',
  'mcp_servers',
  'context_management',
  'output_config',
  'cache_control',
];

interface Stored {
  expires: number;
  inFlight?: boolean;
  /** Gone once this response has been continued. */
  history?: Pick<MessagesRequest, 'system' | 'tools' | 'messages'> & { fixed: Record<string, string>; bytes: number };
}

export interface ThreadTurn {
  /** The request with the stored system, tools and messages put back. */
  request: MessagesRequest;
  /** Stores the reply to be continued from. Call the result when the response ends, saying whether it was whole. */
  accept(messageId: string, reply: Block[]): (completed: boolean) => void;
}

function fixedFields(request: MessagesRequest, betas: string[]): Record<string, string> {
  const fields = {
    ...Object.fromEntries(FIXED_FIELDS.map((name) => [name, request[name]])),
    'container.skills': (request.container as Block | undefined)?.skills,
    fallbacks: request.fallbacks != null,
    'anthropic-beta': betas,
  };
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, sortedJson(value)]));
}

const withoutMarkers = (turn: Turn): Turn =>
  Array.isArray(turn.content) ? { ...turn, content: turn.content.map((block) => unmark(block)) } : turn;

export class Threads {
  readonly #clock: Clock;
  readonly #responses = new LRUCache<string, Stored>({
    maxSize: MAX_STORED_BYTES,
    sizeCalculation: ({ history }) => RECORD_BYTES + (history?.bytes ?? 0),
  });

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Changes nothing until the turn is accepted, so a refused continuation can be sent again. */
  open(workspace: string, sent: MessagesRequest, betas: string[], sentBytes: number): ThreadTurn {
    const fixed = fixedFields(sent, betas);
    const parentKey = sent.thread?.type === 'continue' ? `${workspace} ${sent.thread.previous_message_id}` : undefined;
    const parent = parentKey === undefined ? undefined : this.#continuable(parentKey, sent, fixed);
    const past = parent?.history;
    const request = past
      ? { ...sent, system: past.system, tools: past.tools, messages: [...past.messages, ...sent.messages] }
      : sent;

    const accept = (messageId: string, reply: Block[]) => {
      const messages = [...(past?.messages ?? []), ...sent.messages.map(withoutMarkers)];
      if (reply.length > 0) messages.push({ role: 'assistant', content: structuredClone(reply) });
      const bytes = (past?.bytes ?? 0) + sentBytes + JSON.stringify(reply).length;
      const history = { system: request.system, tools: request.tools, messages, fixed, bytes };
      const stored = { expires: this.#expiry(), history };
      this.#responses.set(`${workspace} ${messageId}`, stored);
      if (parent) parent.inFlight = true;
      let ended = false;
      return (completed: boolean) => {
        if (ended) return;
        ended = true;
        stored.expires = this.#expiry();
        if (parent) parent.inFlight = false;
        if (!completed) this.#responses.delete(`${workspace} ${messageId}`);
        else if (parentKey) this.#responses.set(parentKey, { expires: stored.expires });
      };
    };
    return { request, accept };
  }

  #expiry(): number {
    return this.#clock.now() + THREAD_TTL_MS;
  }

  #continuable(key: string, sent: MessagesRequest, fixed: Record<string, string>): Stored {
    for (const field of ['system', 'tools']) {
      if (field in sent) refuse(`${field}: not permitted when continuing a thread`);
    }
    const stored = this.#responses.get(key);
    if (stored?.inFlight) refuse('Another request is continuing from this response.', 'thread_continue_in_flight');
    if (!stored || stored.expires <= this.#clock.now()) {
      throw new Refusal(404, 'No thread was found for previous_message_id.', 'thread_not_found');
    }
    const { history } = stored;
    if (!history) refuse('This response has already been continued.', 'thread_already_continued');
    const changed = Object.keys(fixed).filter((name) => fixed[name] !== history.fixed[name]);
    if (changed.length > 0) refuse(`Changed within the thread: ${changed.join(', ')}`, 'thread_fingerprint_mismatch');
    return stored;
  }
}
