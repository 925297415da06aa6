import type { IncomingHttpHeaders } from 'node:http';
import { Reply } from '../api/reply.ts';
import { lengthOf } from '../prompt/splice.ts';
import type { PingTransport } from '../warmth/ping-request.ts';
import { responseHeaders as endToEnd } from './headers.ts';
import type { Upstream } from './upstream.ts';

/** Nothing is generated, so a ping that takes longer is stuck. */
const PING_TIMEOUT_MS = 60_000;
/** These described the client's own request, not the ping. */
const DROPPED = ['host', 'expect', 'content-encoding', 'accept-encoding', 'idempotency-key'];

export const pingTransport =
  (upstream: Upstream): PingTransport =>
  async ({ path, headers: original, body }) => {
    const headers = endToEnd({ ...original, 'content-length': String(lengthOf(body)) }) as IncomingHttpHeaders;
    for (const name of DROPPED) delete headers[name];
    const timeouts = { headersTimeout: PING_TIMEOUT_MS, bodyTimeout: PING_TIMEOUT_MS };
    const response = await upstream.request({ method: 'POST', path, headers, body: Buffer.concat(body), ...timeouts });
    const reply = new Reply();
    if (response.statusCode === 200) reply.message(await response.body.json());
    else await response.body.dump();
    return { status: response.statusCode, reply };
  };
