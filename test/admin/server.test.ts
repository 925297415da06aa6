import { request as send } from 'undici';
import { describe, expect, it } from 'vitest';
import { inspectorLink, isLoopback } from '../../src/admin/access.ts';
import { broke, request } from './records.ts';
import { INFO, serveAdmin } from './serve.ts';

async function call(url: string, options: Parameters<typeof send>[1] = {}) {
  const { statusCode: status, headers, body } = await send(url, options);
  return { status, headers, text: await body.text() };
}

const GUARDED = ['/', '/main.js', '/api/info', '/api/overview', '/api/breaks', '/api/breaks/1', '/api/conversations'];

describe('probes', () => {
  it.each(['/metrics', '/healthz', '/readyz'])('%s needs no token and takes any Host', async (path) => {
    const { url } = await serveAdmin({ host: '0.0.0.0', token: 'secret' });
    expect((await call(url + path, { headers: { host: 'proxy.example' } })).status).toBe(200);
  });

  it('serves the metrics as given', async () => {
    const { url } = await serveAdmin();
    const { headers, text } = await call(`${url}/metrics`);
    expect([headers['content-type'], text]).toEqual([expect.stringContaining('version=0.0.4'), 'up 1\n']);
  });

  it('stays healthy while it is not ready', async () => {
    const { url } = await serveAdmin({ ready: () => false });
    expect([(await call(`${url}/readyz`)).status, (await call(`${url}/healthz`)).status]).toEqual([503, 200]);
  });
});

describe('the Host header', () => {
  it.each(['rebound.example', 'localhost.example:9484', '127.0.0.1.example'])('may not be %s', async (host) => {
    const { url } = await serveAdmin();
    for (const path of GUARDED) {
      const { status, text } = await call(url + path, { headers: { host, 'x-forwarded-host': 'localhost' } });
      expect([status, text]).toEqual([403, expect.stringContaining('--admin-allowed-hosts')]);
    }
  });

  it.each(['localhost:9484', 'LOCALHOST', '[::1]:9484', '192.0.2.7', 'ops.example:80'])('may be %s', async (host) => {
    const { url } = await serveAdmin({ allowedHosts: ['Ops.Example'] });
    expect((await call(`${url}/api/info`, { headers: { host } })).status).toBe(200);
  });
});

describe('the token', () => {
  it('is required beyond loopback', async () => {
    await expect(serveAdmin({ host: '0.0.0.0' })).rejects.toThrow('needs a token to listen on 0.0.0.0');
    expect(['127.0.0.1', '127.9.9.9', '::1', '[::1]', 'localhost'].filter((host) => !isLoopback(host))).toEqual([]);
    expect(['0.0.0.0', '::', '', '192.0.2.7', '127.example'].filter(isLoopback)).toEqual([]);
  });

  it('guards every other route, on loopback too', async () => {
    const { url, ended } = await serveAdmin({ token: 'secret' });
    for (const headers of [{}, { authorization: 'Bearer secre' }, { authorization: 'secret' }]) {
      for (const path of [...GUARDED, '/?token=wrong', '/api/info?token=secret']) {
        expect((await call(url + path, { headers })).status, path).toBe(401);
      }
      await call(`${url}/sessions/end`, { method: 'POST', headers, body: '{"session_id":"s"}' });
    }
    expect(ended).toEqual([]);
    expect((await call(`${url}/api/info`, { headers: { authorization: 'bearer secret' } })).status).toBe(200);
  });

  it('turns a link into a cookie that only reads', async () => {
    const token = 'a+b &c/#';
    const { url } = await serveAdmin({ token });
    const { status, headers } = await call(inspectorLink(url, token));
    expect([status, headers.location]).toEqual([303, './']);
    expect(headers['set-cookie']).toContain('HttpOnly');
    const cookie = `other=1; ${String(headers['set-cookie']).split(';')[0]}`;
    expect((await call(`${url}/api/info`, { headers: { cookie } })).status).toBe(200);
    expect((await call(`${url}/api/info`, { headers: { cookie: `${cookie}0` } })).status).toBe(401);
    expect((await call(`${url}/sessions/end`, { method: 'POST', headers: { cookie } })).status).toBe(401);
  });
});

describe('POST /sessions/end', () => {
  const hook = JSON.stringify({ session_id: 'abc', cwd: '/app', hook_event_name: 'SessionEnd', reason: 'other' });

  it.each(['application/json', 'application/x-www-form-urlencoded', 'text/plain', undefined])(
    'takes a hook payload sent as %s',
    async (type) => {
      const { url, ended } = await serveAdmin();
      const headers = { 'content-type': type };
      for (const body of [hook, `\uFEFF${hook}\r\n`]) {
        expect((await call(`${url}/sessions/end`, { method: 'POST', headers, body })).status).toBe(204);
      }
      expect(ended).toEqual(['abc', 'abc']);
    },
  );

  it.each([
    ['', 'not JSON'],
    ['session_id=abc', 'not JSON'],
    ['[]', 'expected object'],
    ['{"sessionId":"abc"}', 'session_id'],
    ['{"session_id":7}', 'session_id'],
    ['{"session_id":" "}', 'session_id'],
  ])('names what is wrong with %j', async (body, cause) => {
    const { url, ended } = await serveAdmin();
    const { status, text } = await call(`${url}/sessions/end`, { method: 'POST', body });
    expect([status, text, ended]).toEqual([400, expect.stringContaining(cause), []]);
  });

  it.each(['https://site.example', 'null'])('refuses a page at %s', async (origin) => {
    const { url, ended } = await serveAdmin();
    const { status } = await call(`${url}/sessions/end`, { method: 'POST', headers: { origin }, body: hook });
    expect([status, ended]).toEqual([403, []]);
  });
});

describe('the JSON API', () => {
  const json = async (url: string) => JSON.parse((await call(url)).text);

  it('leads from a client and cause to the break and its conversation', async () => {
    const { url, history } = await serveAdmin();
    const record = request({ client: 'a b', conversation: 'x/y?z', break: broke('tools_added') });
    history.add(record);
    history.add(request({ client: 'a b', break: broke('expired') }));
    history.add(request({ break: broke('tools_added') }));

    const { losses } = await json(`${url}/api/breaks?client=a+b&cause=tools_added`);
    expect(losses).toMatchObject([{ id: record.id }]);
    expect(await json(`${url}/api/breaks/${record.id}`)).toEqual(record);
    const { turns } = await json(`${url}/api/conversations/${encodeURIComponent('x/y?z')}`);
    expect(turns).toMatchObject([{ id: record.id, cause: 'tools_added' }]);
  });

  it.each([
    ['/api/breaks?limit=201', 400, 'limit'],
    ['/api/breaks?clinet=a', 400, 'clinet'],
    ['/api/conversations?sort=size', 400, 'sort'],
    ['/api/breaks/nope', 404, 'not in memory'],
    ['/api/conversations/nope', 404, 'not in memory'],
    ['/v1/messages', 404, "proxy's port"],
  ])('explains %s', async (path, expected, cause) => {
    const { url } = await serveAdmin();
    const { status, text } = await call(url + path);
    expect([status, JSON.parse(text).error]).toEqual([expected, expect.stringContaining(cause)]);
  });

  it("leaves out credentials in the upstream's URL", async () => {
    const { url } = await serveAdmin({ info: { ...INFO, upstream: 'http://me:pw@127.0.0.1:1/gateway?key=k' } });
    expect((await json(`${url}/api/info`)).upstream).toBe('http://127.0.0.1:1/gateway');
  });

  it('says how to build a missing page, under a strict policy', async () => {
    const { url } = await serveAdmin({ pageFolder: new URL('nowhere/', import.meta.url) });
    const { text, headers } = await call(url);
    expect(text).toContain('npm run build');
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'(?!.*unsafe)/);
  });
});
