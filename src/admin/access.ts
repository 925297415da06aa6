import { createHash, timingSafeEqual } from 'node:crypto';
import { BlockList, isIP } from 'node:net';
import { hostname } from 'node:os';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { Refusal } from './refusal.ts';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

const SIGN_IN_PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<title>cachelatch</title><h1>cachelatch</h1><p>This inspector needs its token: the value of --admin-token, or the one
in the link that cachelatch printed when it started.</p>
<form><label>Token <input name="token" type="password" required autofocus></label> <button>Open</button></form></html>`;

export interface AccessOptions {
  /** The address that the admin server listens on. */
  host: string;
  /** Required unless `host` is loopback. */
  token?: string;
  /** Names that may appear in the Host header, besides IP addresses, localhost, `host` and this machine's name. */
  allowedHosts?: string[];
}

export const unbracketed = (host: string): string => host.replace(/^\[(.*)\]$/, '$1').toLowerCase();

export function isLoopback(host: string): boolean {
  const name = unbracketed(host);
  return name === 'localhost' || LOOPBACK.check(name, isIP(name) === 6 ? 'ipv6' : 'ipv4');
}

/** The address for a person to open. */
export const inspectorLink = (adminUrl: string, token?: string): string =>
  new URL(token ? `/?token=${encodeURIComponent(token)}` : '/', adminUrl).href;

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
const same = (given: unknown, secret: string): boolean =>
  typeof given === 'string' && timingSafeEqual(digest(given), digest(secret));

/** A page that rebinds its own DNS name to this address still sends that name. An IP address cannot be rebound. */
function checkHost(app: FastifyInstance, { host, allowedHosts = [] }: AccessOptions): void {
  const names = new Set(['localhost', host, hostname(), ...allowedHosts].map(unbracketed));
  app.addHook('onRequest', async (request) => {
    const name = unbracketed(request.hostname);
    if (isIP(name) || names.has(name)) return;
    throw new Refusal(403, `The host name "${name}" is not allowed: add it to --admin-allowed-hosts.`);
  });
}

function checkToken(app: FastifyInstance, token: string): void {
  // Browsers send a cookie to every port of a host, so it does not hold the token, and its name tells instances apart.
  const pass = digest(`cookie ${token}`).toString('hex');
  const cookieName = `cachelatch_${digest(pass).toString('hex').slice(0, 8)}`;
  const cookiePattern = new RegExp(`(?:^|; *)${cookieName}=(\\w+)`);
  const admitted = ({ headers, method }: FastifyRequest): boolean =>
    same(headers.authorization?.match(/^Bearer +(.+)$/i)?.[1], token) ||
    (method === 'GET' && same(headers.cookie?.match(cookiePattern)?.[1], pass));

  app.addHook<{ Querystring: { token?: unknown } }>('onRequest', async (request, reply) => {
    const isPage = request.routeOptions.url === '/';
    if (isPage && same(request.query.token, token)) {
      // Lax, so that a link in an alert opens. The redirect takes the token out of the address bar.
      return reply.header('set-cookie', `${cookieName}=${pass}; HttpOnly; SameSite=Lax`).redirect('./', 303);
    }
    if (admitted(request)) return undefined;
    reply.code(401).header('www-authenticate', 'Bearer');
    if (isPage) return reply.type('text/html; charset=utf-8').send(SIGN_IN_PAGE);
    throw new Refusal(401, 'The admin token is missing or wrong: send it as "Authorization: Bearer TOKEN".');
  });
}

/** Guards every route of `app`. */
export function restrictAccess(app: FastifyInstance, options: AccessOptions): void {
  checkHost(app, options);
  if (options.token) checkToken(app, options.token);
}
