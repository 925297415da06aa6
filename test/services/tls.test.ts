import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { createServer } from 'node:https';
import { buffer, text } from 'node:stream/consumers';
import { describe, expect, test, vi } from 'vitest';
import { scratchFolder } from '../cli/command.ts';
import { startServe } from '../support/command.ts';
import { KEY } from '../support/rig.ts';
import { closing, opening, SSE, sampleOf, serving, unmarked } from '../support/scripted.ts';
import { freePort, run } from './support/programs.ts';
import { startRedis } from './support/redis.ts';

/** A certificate for localhost. Node reads NODE_EXTRA_CA_CERTS only as it starts, so these tests run the command. */
async function selfSigned() {
  const pathOf = scratchFolder();
  const [keyFile, certFile] = [pathOf('key.pem'), pathOf('cert.pem')];
  const flags = '-x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=localhost';
  await run('openssl', ['req', ...flags.split(' '), '-keyout', keyFile, '-out', certFile]);
  const pair = { key: readFileSync(keyFile), cert: readFileSync(certFile) };
  return { keyFile, certFile, pair, trust: { NODE_EXTRA_CA_CERTS: certFile } };
}

async function startHttps(listener?: RequestListener) {
  const { pair, trust } = await selfSigned();
  const server = createServer(pair, listener);
  const { port } = await serving(server);
  return { server, port, url: `https://localhost:${port}`, trust };
}

describe('an https upstream', () => {
  const digestOf = (text: string) => createHash('sha1').update(text).digest('hex');

  test('gets whole bodies of every size, with our markers, though it answers before it has read them', async () => {
    const { url, trust } = await startHttps((request, response) => {
      response.writeHead(200, SSE).write(opening());
      void buffer(request).then((body) => {
        const { messages, metadata } = JSON.parse(body.toString());
        const isMarked = JSON.stringify(messages).includes('cache_control');
        response.end(`: ${digestOf(metadata.user_id)} ${isMarked}\n\n${closing()}`);
      });
    });
    const { call } = await startServe(url, trust);
    const fillers = [1, 2e4, 1e5, 1e6, 2e7].flatMap((size) => ['a', 'b', 'c'].map((letter) => letter.repeat(size)));
    // A key each, since a scope whose writes are never read stops getting markers.
    const replies = await Promise.all(
      fillers.map((user_id, n) =>
        call({ ...unmarked(), metadata: { user_id } }, { headers: { 'x-api-key': KEY + n } }),
      ),
    );
    expect(replies.map((reply) => reply.text)).toEqual(
      fillers.map((filler) => `${opening()}: ${digestOf(filler)} true\n\n${closing()}`),
    );
  });

  test('is sent nothing unless its certificate is trusted', async () => {
    const listener = vi.fn();
    const { call } = await startServe((await startHttps(listener)).url, {});
    expect(await call()).toMatchObject({ status: 502, text: expect.stringContaining('SELF_SIGNED_CERT') });
    expect(listener).not.toHaveBeenCalled();
  });
});

describe('rediss://', () => {
  async function serveOn(port: number, env: NodeJS.ProcessEnv) {
    const { child, adminUrl } = await startServe('http://127.0.0.1:1', env, ['--redis', `rediss://localhost:${port}`]);
    const log = text(child.stdout!);
    return {
      reaches: (name: string, wanted: (value: number) => boolean) =>
        vi.waitUntil(async () => wanted(sampleOf(await (await fetch(`${adminUrl}/metrics`)).text(), name)), 15_000),
      stop() {
        child.kill();
        return log;
      },
    };
  }

  test('reaches a server whose certificate is trusted, and says why not otherwise', async () => {
    const [{ keyFile, certFile, trust }, port] = await Promise.all([selfSigned(), freePort()]);
    const files = ['--tls-key-file', keyFile, '--tls-cert-file', certFile];
    const redis = await startRedis('--tls-port', String(port), '--tls-auth-clients', 'no', ...files);

    const wary = await serveOn(port, {});
    await wary.reaches('store_errors_total', (errors) => errors > 0);
    expect(await wary.stop()).toContain('self-signed certificate');
    expect(await redis.keys()).toEqual([]);

    await (await serveOn(port, trust)).reaches('store_degraded', (degraded) => degraded === 0);
    expect(await redis.keys()).toHaveLength(1);
  });

  test('names the host in the handshake, which is how hosted services tell their databases apart', async () => {
    const { server, port, trust } = await startHttps();
    const greeted = once(server, 'secureConnection');
    await serveOn(port, trust);
    expect(await greeted).toMatchObject([{ servername: 'localhost' }]);
  });
});
