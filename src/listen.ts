import type { AddressInfo } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import type { FastifyInstance } from 'fastify';
import { isLoopback, unbracketed } from './admin/access.ts';
import { codeOf } from './proxy/errors.ts';

const ANY = new Set(['0.0.0.0', '::']);
const REASONS: Record<string, string> = {
  EADDRINUSE: 'is already in use',
  EACCES: 'needs more privileges',
  EADDRNOTAVAIL: 'is not an address of this machine',
  ENOTFOUND: 'is not a known host',
};

/** Returns a URL that reaches the server from this machine. `flags` names the settings to change if it cannot listen. */
export async function listen(app: FastifyInstance, host: string, port: number, flags: string): Promise<string> {
  const name = ANY.has(host) ? '127.0.0.1' : host.includes(':') ? `[${host}]` : host;
  try {
    await app.listen({ host, port, backlog: 4096 });
  } catch (error) {
    const code = codeOf(error);
    throw new Error(
      `${host}:${port} ${REASONS[code] ?? `cannot be listened on (${code})`}: choose another with ${flags}`,
    );
  }
  return `http://${name}:${(app.server.address() as AddressInfo).port}`;
}

/** Whether a request to `url` would come back to a server on this host and port. */
export function pointsAt(url: string, host: string, port: number): boolean {
  const target = new URL(url);
  if (Number(target.port || (target.protocol === 'https:' ? 443 : 80)) !== port) return false;
  const name = unbracketed(target.hostname);
  const isLocal = isLoopback(name) || ANY.has(name);
  if (!ANY.has(host)) return name === host || (isLocal && isLoopback(host));
  const addresses = Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
  return isLocal || name === hostname().toLowerCase() || addresses.includes(name);
}
