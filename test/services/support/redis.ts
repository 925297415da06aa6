import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createClient, RESP_TYPES } from 'redis';
import { onTestFinished } from 'vitest';
import { freePort } from './programs.ts';

const PROGRAM = process.env.REDIS_SERVER ?? 'redis-server';

/** A real server on a free loopback port, which keeps nothing unless told to SAVE. */
export async function launchRedis(...args: string[]) {
  const port = await freePort();
  const url = `redis://127.0.0.1:${port}`;
  const cwd = mkdtempSync(join(tmpdir(), 'cachelatch-redis-'));
  let child: ChildProcess;
  let exited: Promise<unknown>;

  async function start() {
    child = spawn(PROGRAM, ['--bind', '127.0.0.1', '--port', String(port), '--save', '', ...args], { cwd });
    exited = once(child, 'exit');
    await new Promise<void>((resolve, reject) => {
      let log = '';
      child.stdout!.on('data', (chunk) => (log += chunk).includes('Ready to accept') && resolve());
      exited.then(() => reject(new Error(`${PROGRAM} did not get ready:\n${log}`)), reject);
    });
  }
  async function kill() {
    child.kill('SIGKILL');
    await exited;
  }
  async function command<Reply = Buffer>(...words: (string | Buffer)[]) {
    const client = await createClient({ url, maintNotifications: 'disabled' }).connect();
    const typeMapping = { [RESP_TYPES.BLOB_STRING]: Buffer };
    return client.sendCommand<Reply>(words, { typeMapping }).finally(() => client.destroy());
  }

  await start();
  return {
    url,
    port,
    start,
    kill,
    command,
    keys: async (pattern = '*') => (await command<Buffer[]>('KEYS', pattern)).map(String),
    freeze: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
    async close() {
      await kill();
      rmSync(cwd, { recursive: true });
    },
  };
}

/** The same, until the test ends. */
export async function startRedis(...args: string[]) {
  const redis = await launchRedis(...args);
  onTestFinished(() => redis.close());
  return redis;
}

/** A TCP relay to Redis that keeps all that is sent through it, passes it on after `lagMs`, and can be cut. */
export async function relayTo(port: number, lagMs = 0) {
  const sent: Buffer[] = [];
  const sockets = new Set<Socket>();
  let isCut = false;
  const server = createServer({ noDelay: true }, (near) => {
    if (isCut) return near.destroy();
    const far = connect({ port, host: '127.0.0.1', noDelay: true });
    near.on('data', (chunk) => sent.push(chunk));
    if (lagMs > 0) near.on('data', (chunk) => setTimeout(() => far.write(chunk), lagMs));
    else near.pipe(far);
    far.pipe(near);
    for (const socket of [near, far]) {
      sockets.add(socket.on('error', () => {}).on('close', () => [near.destroy(), far.destroy()]));
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const cut = () => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    cut();
    server.close();
  });
  return {
    url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`,
    sent: () => Buffer.concat(sent).toString('latin1'),
    cut,
    mend: () => (isCut = false),
  };
}
