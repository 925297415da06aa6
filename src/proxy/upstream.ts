import type { IncomingHttpHeaders } from 'node:http';
import { type Dispatcher, EnvHttpProxyAgent, Pool } from 'undici';
import { isLoopback } from '../admin/access.ts';
import type { Call } from './call.ts';
import { badRequest } from './errors.ts';
import { responseHeaders } from './headers.ts';

export interface Outbound {
  headers: string[];
  body: Buffer | Iterable<Buffer> | AsyncIterable<Buffer> | null;
}

export interface Watcher {
  /** May add to the headers. False keeps the whole response from the client. */
  onHeaders(status: number, headers: IncomingHttpHeaders): boolean;
  onData(chunk: Buffer): void;
}

export type Delivery = 'relayed' | 'withheld' | 'client_closed';

/** Far under the idle limit of any server that we know of, so that we never send on a socket that it is closing. */
const IDLE_SOCKET_MS = 30_000;
const CONNECT_MS = 15_000;
const CLIMBS = /^[^?]*[/\\](?:\.|%2e){2}(?:[/\\?;]|%2f|$)/i;
const UNWANTED = new Error('the response is no longer wanted');

/** Like curl, takes an address without a scheme for http. An empty string is no proxy. */
function proxyIn(variable: string): string {
  const name = [variable.toLowerCase(), variable].find((spelling) => process.env[spelling]?.trim());
  if (!name) return '';
  const value = process.env[name]!.trim();
  const url = value.includes('://') ? value : `http://${value}`;
  if (/^(?:https?|socks5?):/i.test(url) && URL.canParse(url)) return url;
  // Its value may hold a password.
  throw new Error(`${name}: expected a URL such as http://proxy.example:3128`);
}

export class Upstream {
  readonly prefix: string;
  readonly #origin: string;
  readonly #dispatcher: Dispatcher;

  constructor(address: string, silenceMs: number) {
    const url = new URL(address);
    this.#origin = url.origin;
    this.prefix = url.pathname.replace(/\/+$/, '');
    const options = {
      headersTimeout: silenceMs,
      bodyTimeout: silenceMs,
      connectTimeout: CONNECT_MS,
      keepAliveTimeout: IDLE_SOCKET_MS,
      keepAliveMaxTimeout: IDLE_SOCKET_MS,
    };
    this.#dispatcher = isLoopback(url.hostname)
      ? new Pool(url.origin, options)
      : new EnvHttpProxyAgent({ ...options, httpProxy: proxyIn('HTTP_PROXY'), httpsProxy: proxyIn('HTTPS_PROXY') });
  }

  /** Sends the request once and writes the response to the client as it comes. Ending that is left to the caller. */
  relay(call: Call, { headers, body }: Outbound, watcher?: Watcher): Promise<Delivery> {
    if (call.closed) return Promise.resolve('client_closed');
    if (this.prefix && CLIMBS.test(call.path)) return Promise.reject(badRequest('the path may not contain ".."'));
    const { promise, handler } = relayTo(call, watcher);
    const method = call.request.method ?? 'GET';
    // undici takes iterables, though its types do not say so.
    this.#dispatcher.dispatch(
      { origin: this.#origin, path: this.prefix + call.path, method, headers, body: body as Buffer | null },
      handler,
    );
    return promise;
  }

  /** A request of the proxy's own. */
  request(options: Dispatcher.RequestOptions): Promise<Dispatcher.ResponseData> {
    return this.#dispatcher.request({ ...options, origin: this.#origin, path: this.prefix + options.path });
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}

function relayTo(
  call: Call,
  watcher: Watcher | undefined,
): { promise: Promise<Delivery>; handler: Dispatcher.DispatchHandler } {
  const { response } = call;
  let handler: Dispatcher.DispatchHandler = {};
  const promise = new Promise<Delivery>((resolve, reject) => {
    let isWithheld = false;
    let bytesLeft = Infinity;
    call.whenClosed(() => resolve('client_closed'));
    handler = {
      onRequestStart: (controller) => call.whenClosed(() => controller.abort(UNWANTED)),
      onResponseStart(_controller, status, headers) {
        if (status < 200) return;
        isWithheld = watcher?.onHeaders(status, headers) === false;
        if (isWithheld) return;
        bytesLeft = Number(headers['content-length'] ?? Infinity);
        // Corked until this turn of the loop ends, the headers share a packet with whatever came in with them.
        // Not `response.cork()`, under which Node 24 would send the end of the body ahead of it.
        const { socket } = response.writeHead(status, responseHeaders(headers));
        socket?.cork();
        // `flushHeaders` would send them as UTF-8 on Node 20.
        response.write('', 'latin1');
        setImmediate(() => socket?.uncork());
      },
      onResponseData(controller, chunk) {
        if (isWithheld) return;
        watcher?.onData(chunk);
        bytesLeft -= chunk.length;
        if (bytesLeft === 0) call.lastChunk = chunk;
        if (bytesLeft === 0 || response.write(chunk) || controller.paused) return;
        controller.pause();
        response.once('drain', () => controller.resume());
      },
      onResponseEnd: () => resolve(isWithheld ? 'withheld' : 'relayed'),
      onResponseError(_controller, error) {
        if (call.closed) resolve('client_closed');
        else if (isWithheld) resolve('withheld');
        else reject(error);
      },
    };
  });
  return { promise, handler };
}
