import { once } from 'node:events';
import { Agent, createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { lengthOf } from '../../src/prompt/splice.ts';
import { defer } from './suite.ts';

const TICKET = 'x-bench-ticket';
const HUNG_MS = 120_000;
const HEADERS = {
  'content-type': 'application/json',
  'anthropic-version': '2023-06-01',
  'x-api-key': 'sk-ant-api03-made-up',
};

/** One request, and how the upstream answers it. */
export interface Trip {
  body: Buffer[];
  /** Called once the whole body has arrived, with its length. */
  respond(response: ServerResponse, bytes: number): unknown;
  headers?: Record<string, string>;
  /** Without it the client reads the response and drops it. */
  read?(response: IncomingMessage): void;
}

export interface Answer {
  status?: number;
  /** As HTTP shows it to a client: `cut` is after the headers, and `failed` before them. */
  ending: 'complete' | 'cut' | 'failed' | 'hung';
  ms: number;
}

/** Both ends of a run: a client, and a loopback upstream that reads no JSON and answers as each trip says. */
export async function startWire() {
  const expected = new Map<string, Trip>();
  let [tickets, repeats] = [0, 0];
  const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
    const ticket = String(incoming.headers[TICKET]);
    const trip = expected.get(ticket);
    if (!expected.delete(ticket)) repeats++;
    let bytes = 0;
    incoming.on('data', (chunk) => (bytes += chunk.length));
    incoming.on('end', () => (trip ? trip.respond(response, bytes) : response.writeHead(500).end()));
  }).listen({ port: 0, host: '127.0.0.1', backlog: 4096 });
  await once(server, 'listening');
  const agent = new Agent({ keepAlive: true });
  defer(() => {
    agent.destroy();
    server.close().closeAllConnections();
  });

  function send(baseUrl: string, trip: Trip, patienceMs = HUNG_MS) {
    const ticket = String(tickets++);
    expected.set(ticket, trip);
    const length = trip.headers?.['transfer-encoding'] ? {} : { 'content-length': lengthOf(trip.body) };
    const headers = { ...HEADERS, ...length, ...trip.headers, [TICKET]: ticket };
    return new Promise<Answer>((resolve) => {
      const startedAt = performance.now();
      let status: number | undefined;
      const end = (ending: Answer['ending']) => {
        clearTimeout(timer);
        resolve({ status, ending, ms: performance.now() - startedAt });
      };
      const outgoing = request(`${baseUrl}/v1/messages`, { method: 'POST', agent, headers }, (response) => {
        status = response.statusCode;
        response.on('end', () => end('complete')).on('error', () => end('cut'));
        if (trip.read) trip.read(response);
        else response.resume();
      }).on('error', () => end(status ? 'cut' : 'failed'));
      const timer = setTimeout(() => {
        end('hung');
        outgoing.destroy();
      }, patienceMs);
      for (const piece of trip.body) outgoing.write(piece);
      outgoing.end();
    });
  }

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    send,
    /** Sends, and throws unless the answer is a complete 200. Gives the time that it took. */
    async complete(baseUrl: string, trip: Trip) {
      const { status, ending, ms } = await send(baseUrl, trip);
      if (status !== 200 || ending !== 'complete') throw new Error(`a request ended as ${status ?? '-'} ${ending}`);
      return ms;
    },
    /** Requests that reached the upstream after their first time. */
    repeats: () => repeats,
    closeIdleSockets: () => server.closeIdleConnections(),
  };
}

export type Wire = Awaited<ReturnType<typeof startWire>>;
