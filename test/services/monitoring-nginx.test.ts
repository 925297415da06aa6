import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { request } from 'undici';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startNginx } from './support/nginx.ts';

/** nginx in front of two replicas that both run `handler`. `served` lists which one took each request. */
async function balance(handler: RequestListener) {
  const served: number[] = [];
  const replicas = [0, 1].map((index) =>
    createServer(handler)
      .on('request', () => served.push(index))
      .listen(0, '127.0.0.1'),
  );
  await Promise.all(replicas.map((replica) => once(replica, 'listening')));
  const [first = '', second = ''] = replicas.map(
    (server) => `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
  );
  const nginx = await startNginx(first, second);
  onTestFinished(async () => {
    await nginx.close();
    for (const replica of replicas) replica.close();
  });
  const post = (body: string | Buffer | PassThrough = '{}') =>
    request(`${nginx.url}/v1/messages`, { method: 'POST', body });
  return { post, served, replicas };
}

describe('the shipped nginx config', () => {
  it('takes turns, and passes over a replica that has stopped', async () => {
    const { post, served, replicas } = await balance((incoming, reply) => incoming.pipe(reply));
    const echoTwice = async () => [await (await post('one')).body.text(), await (await post('two')).body.text()];
    expect(await echoTwice()).toEqual(['one', 'two']);
    await new Promise((resolve) => replicas[0]?.close(resolve));
    expect(await echoTwice()).toEqual(['one', 'two']);
    expect(served).toEqual([0, 1, 1, 1]);
  });

  it('passes a body far over its own default limit', async () => {
    const { post } = await balance(
      (incoming, reply) => void buffer(incoming).then(({ length }) => reply.end(`${length}`)),
    );
    expect(await (await post(Buffer.alloc(40_000_000))).body.text()).toBe('40000000');
  });

  it('hands on a request before it has ended, so that it never spills to disk', async () => {
    const body = new PassThrough();
    const { post } = await balance((incoming, reply) => {
      incoming.once('data', () => body.end('}')).on('end', () => reply.end('done'));
    });
    body.write('{');
    expect(await (await post(body)).body.text()).toBe('done');
  });

  it('relays each event at once, and does not make a cut stream look complete', async () => {
    let cut = () => {};
    const { post } = await balance((_incoming, reply) => {
      reply.write('event: ping\n\n');
      cut = () => reply.destroy();
    });
    const events = (await post()).body[Symbol.asyncIterator]();
    expect(String((await events.next()).value)).toBe('event: ping\n\n');
    cut();
    await expect(events.next()).rejects.toThrow('other side closed');
  });

  it('never repeats a request that a replica may have forwarded', async () => {
    const { post, served } = await balance((incoming) => incoming.resume().on('end', () => incoming.socket.destroy()));
    expect((await post()).statusCode).toBe(502);
    expect(served).toEqual([0]);
  });
});
