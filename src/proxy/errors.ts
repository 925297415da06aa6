import type { Outcome } from '../telemetry/record.ts';
import type { Call } from './call.ts';

/** An answer of the proxy's own. */
export class ProxyError extends Error {
  readonly status: number;
  readonly type: string;
  readonly outcome: Outcome;

  constructor(status: number, type: string, outcome: Outcome, message: string) {
    super(message);
    this.status = status;
    this.type = type;
    this.outcome = outcome;
  }
}

const TIMEOUTS = new Set(['UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT', 'UND_ERR_CONNECT_TIMEOUT', 'ETIMEDOUT']);
/** A client that is still uploading would lose the answer if its connection closed at once. */
const LINGER_MS = 10_000;

export const tooLarge = (limit: number, when = ''): ProxyError =>
  new ProxyError(413, 'request_too_large', 'too_large', `the request body is over ${limit / 2 ** 20} MB${when}`);

export const overloaded = (): ProxyError =>
  new ProxyError(
    529,
    'overloaded_error',
    'overloaded',
    'too many request bytes in flight to apply repairs; see --in-flight-mb',
  );

export const badRequest = (message: string): ProxyError =>
  new ProxyError(400, 'invalid_request_error', 'refused', message);

/** The code alone: a message may quote a header. */
export const codeOf = (error: unknown): string =>
  error instanceof Error ? ('code' in error && typeof error.code === 'string' ? error.code : error.name) : 'unknown';

export function asProxyError(error: unknown): ProxyError {
  if (error instanceof ProxyError) return error;
  const code = codeOf(error);
  if (code === 'UND_ERR_INVALID_ARG') return badRequest('the path or a header is not valid HTTP');
  const tunnelStatus = error instanceof Error && /^Proxy response \((\d+)\)/.exec(error.message)?.[1];
  if (tunnelStatus)
    return new ProxyError(502, 'api_error', 'unreachable', `the outbound proxy answered ${tunnelStatus}`);
  return TIMEOUTS.has(code)
    ? new ProxyError(504, 'timeout_error', 'timeout', `the upstream did not answer in time (${code})`)
    : new ProxyError(502, 'api_error', 'unreachable', `the upstream could not be reached, or hung up (${code})`);
}

/** Ends a response so that no client can take it for complete. */
export function cutOff({ request, response }: Call): void {
  response.socket?.uncork();
  // Without chunks, an orderly close is how a complete body ends.
  if (request.httpVersion === '1.0') request.socket.resetAndDestroy();
  else request.socket.destroySoon();
}

/** Answers in the API's envelope or, once the response has begun, cuts it off. */
export function fail(call: Call, { status, type, message }: ProxyError): void {
  const { request, response } = call;
  if (response.headersSent) return cutOff(call);
  const body = JSON.stringify({ type: 'error', error: { type, message: `cachelatch: ${message}` }, request_id: null });
  response.writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) });
  if (request.complete) return void response.end(body);
  // Ending the response would close a connection that is not kept alive.
  response.write(body);
  const timer = setTimeout(() => request.destroy(), LINGER_MS).unref();
  request
    .resume()
    .once('end', () => response.end())
    .once('close', () => clearTimeout(timer));
}
