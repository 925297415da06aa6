import type { IncomingMessage, ServerResponse } from 'node:http';

const LABELLED = /^\/c\/([^/?]+)(\/.*)$/s;
const MAX_LABEL_LENGTH = 64;
const FAMILIES: [RegExp, string][] = [
  [/^claude-(cli|code)\//, 'claude-code'],
  [/^ai(-sdk[\w-]*)?\//, 'ai-sdk'],
  [/^(async)?anthropic\//, 'anthropic-sdk'],
];

const plain = (name: string): string => name.slice(0, MAX_LABEL_LENGTH).replaceAll(/%[\da-f]{2}|[^\w.-]/gi, '_');

function familyOf(userAgent = ''): string {
  const agent = userAgent.toLowerCase();
  return FAMILIES.find(([pattern]) => pattern.test(agent))?.[1] ?? plain(/^[^/\s]+/.exec(agent)?.[0] ?? 'unknown');
}

/** One client request and the response to it. */
export class Call {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  /** With its query, and without the `/c/NAME` in front. */
  readonly path: string;
  readonly client: string;
  /** The client left before its response was complete. */
  closed = false;
  /** What completes a response of known length. It is kept for `end`, so that no client is done before that. */
  lastChunk: Buffer | undefined;
  #onClose: (() => void) | undefined;

  constructor(request: IncomingMessage, response: ServerResponse) {
    const url = request.url ?? '';
    const [, name, rest] = LABELLED.exec(url) ?? [];
    this.request = request;
    this.response = response;
    this.path = rest ?? url;
    this.client = name ? plain(name) : familyOf(request.headers['user-agent']);
  }

  /**
   * Says how to end whatever the call now waits for. A method, as V8 puts a function that is assigned straight to a
   * property in the old generation, where it would keep the whole request alive.
   */
  whenClosed(end: () => void): void {
    this.#onClose = end;
    if (this.closed) end();
  }

  end(): void {
    this.response.end(this.lastChunk);
  }

  close(): void {
    this.closed = true;
    this.#onClose?.();
  }
}

const isRoute = (path: string, route: string): boolean => path === route || path.startsWith(`${route}?`);

/** Some clients, such as the AI SDK, expect `/v1` in the base URL, and so in the upstream's path `prefix`. */
export const isMessagesCall = ({ request, path }: Call, prefix: string): boolean =>
  request.method === 'POST' &&
  (isRoute(path, '/v1/messages') || (prefix.endsWith('/v1') && isRoute(path, '/messages')));
