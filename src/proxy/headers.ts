import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders } from 'node:http';

const HOP_BY_HOP = new Set([
  'connection',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
]);

function hopByHop(connection: string | string[] | undefined): (name: string) => boolean {
  const named =
    connection === undefined || connection === 'keep-alive'
      ? []
      : String(connection)
          .toLowerCase()
          .split(/\s*,\s*/);
  return (name) => HOP_BY_HOP.has(name) || named.includes(name);
}

/** Headers to set in place of the client's, by lower-case name. `null` removes one. */
export type Overrides = Record<string, string | null | undefined>;

/** Names and values in turn, in the client's own order and case. */
export function requestHeaders({ rawHeaders, headers }: IncomingMessage, overrides: Overrides = {}): string[] {
  const isHop = hopByHop(headers.connection);
  const forwarded: string[] = [];
  for (let at = 0; at < rawHeaders.length; at += 2) {
    const name = rawHeaders[at]!.toLowerCase();
    const isReplaced = Object.hasOwn(overrides, name) && overrides[name] !== undefined;
    if (name !== 'host' && name !== 'expect' && !isHop(name) && !isReplaced)
      forwarded.push(rawHeaders[at]!, rawHeaders[at + 1]!);
  }
  for (const [name, value] of Object.entries(overrides)) if (value != null) forwarded.push(name, value);
  return forwarded;
}

export function responseHeaders(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  const isHop = hopByHop(headers.connection);
  const relayed: OutgoingHttpHeaders = {};
  for (const name in headers) if (!isHop(name)) relayed[name] = headers[name];
  return relayed;
}
