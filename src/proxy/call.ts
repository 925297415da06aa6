import type { IncomingMessage, ServerResponse } from 'node:http';

/** One client request and the response to it. */
export interface Call {
  request: IncomingMessage;
  response: ServerResponse;
  /** With its query, and without the `/c/NAME` in front. */
  path: string;
  client: string;
  /** The client left before its response was complete. */
  closed: boolean;
  /** Ends whatever the call is waiting for at the moment. */
  onClose: (() => void) | undefined;
}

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

export function callOf(request: IncomingMessage, response: ServerResponse): Call {
  const url = request.url ?? '';
  const [, name, rest] = LABELLED.exec(url) ?? [];
  const client = name ? plain(name) : familyOf(request.headers['user-agent']);
  return { request, response, path: rest ?? url, client, closed: false, onClose: undefined };
}

const isRoute = (path: string, route: string): boolean => path === route || path.startsWith(`${route}?`);

/** Some clients, such as the AI SDK, expect `/v1` in the base URL, and so in the upstream's path `prefix`. */
export const isMessagesCall = ({ request, path }: Call, prefix: string): boolean =>
  request.method === 'POST' &&
  (isRoute(path, '/v1/messages') || (prefix.endsWith('/v1') && isRoute(path, '/messages')));
