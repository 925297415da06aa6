import dns from 'node:dns';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { proxyBefore } from '../support/rig.ts';
import { caller, closing, opening, scripted, serving } from '../support/scripted.ts';

beforeEach(() => {
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) {
    for (const spelling of [name, name.toUpperCase()]) vi.stubEnv(spelling, undefined);
  }
  // Every name is loopback, so that not even a look-up leaves the machine.
  const { lookup } = dns;
  vi.spyOn(dns, 'lookup').mockImplementation(((_name: string, ...rest: unknown[]) =>
    Reflect.apply(lookup, dns, ['127.0.0.1', ...rest])) as typeof lookup);
});
afterEach(() => void vi.unstubAllEnvs().restoreAllMocks());

/** A CONNECT proxy that hands each tunnel to `serve`. */
async function tunnels(serve: (socket: Duplex) => void) {
  const asked: { target?: string; authorization?: string }[] = [];
  const server = createServer().on('connect', ({ url, headers }, socket) => {
    asked.push({ target: url, authorization: headers['proxy-authorization'] });
    onTestFinished(() => void socket.destroy());
    serve(socket.on('error', () => {}));
  });
  return { ...(await serving(server)), asked };
}

const ESTABLISHED = 'HTTP/1.1 200 OK\r\n\r\n';
const callThrough = async (upstream: string) => caller((await proxyBefore(upstream)).url).call();

test.each(['http://', ''])('HTTPS_PROXY=%suser:password@host:port carries TLS to the upstream', async (scheme) => {
  let hello: Buffer = Buffer.alloc(0);
  const egress = await tunnels((socket) => {
    socket.write(ESTABLISHED);
    socket.once('data', (bytes) => socket.end(void (hello = bytes)));
  });
  vi.stubEnv('HTTPS_PROXY', `${scheme}user:made-up@127.0.0.1:${egress.port}`);
  expect((await callThrough('https://api.example.test:8443')).status).toBe(502);
  expect(egress.asked).toEqual([{ target: 'api.example.test:8443', authorization: `Basic ${btoa('user:made-up')}` }]);
  expect([hello[0], hello.includes('api.example.test')]).toEqual([0x16, true]);
});

test.each([
  ['api.example.test', undefined, 1],
  ['api.example.test', 'other.test, .example.test', 0],
  ['127.0.0.1', undefined, 0],
  ['localhost', undefined, 0],
])('%s with NO_PROXY=%s takes %i tunnels', async (host, noProxy, count) => {
  const upstream = await scripted();
  const egress = await tunnels((socket) => {
    socket.write(ESTABLISHED);
    pipeline(socket, connect(upstream.port, '127.0.0.1'), socket, () => {});
  });
  vi.stubEnv('HTTP_PROXY', egress.url).stubEnv('HTTPS_PROXY', egress.url).stubEnv('NO_PROXY', noProxy);
  expect((await callThrough(`http://${host}:${upstream.port}`)).text).toBe(opening() + closing());
  expect(egress.asked).toHaveLength(count);
  expect(upstream.arrivals[0]!.request.headers.host).toBe(`${host}:${upstream.port}`);
});

test.each(['HTTP/1.1 407 Proxy Authentication Required\r\n\r\n', ''])(
  'a proxy that answers %j gives one 502',
  async (answer) => {
    const egress = await tunnels((socket) => socket.end(answer));
    vi.stubEnv('HTTPS_PROXY', egress.url);
    const { status, text } = await callThrough('https://api.example.test:8443');
    expect([status, egress.asked.length]).toEqual([502, 1]);
    if (answer) expect(text).toContain('407');
  },
);

test('a proxy variable that is no URL is named, and not quoted', async () => {
  vi.stubEnv('HTTPS_PROXY', 'http://user:CANARY@[');
  await expect(proxyBefore('https://api.example.test:8443')).rejects.toThrow(
    /^HTTPS_PROXY: expected a URL such as [^ ]+$/,
  );
});
