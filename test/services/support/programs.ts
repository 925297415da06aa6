import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { vi } from 'vitest';
import { PACKAGE_ROOT } from '../../../src/package-root.ts';

/** Runs a program from PATH in the project's folder, and returns its output. Rejects with it on a failure. */
export async function run(program: string, args: string[], input = ''): Promise<string> {
  const running = promisify(execFile)(program, args, { cwd: PACKAGE_ROOT });
  running.child.stdin?.end(input || undefined);
  const { stdout } = await running.catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export interface Service {
  /** `127.0.0.1:PORT` */
  address: string;
  url: string;
  close(): Promise<void>;
}

interface Launch {
  args: string[];
  /** Written to a scratch folder, which is the program's working directory. */
  files: Record<string, string>;
  /** A path that answers 200 once the program is ready. */
  ready: string;
}

/** Starts a server from PATH on a free loopback port. */
export async function startService(program: string, launch: (address: string) => Launch): Promise<Service> {
  const address = `127.0.0.1:${await freePort()}`;
  const { args, files, ready } = launch(address);
  const cwd = mkdtempSync(join(tmpdir(), `cachelatch-${program}-`));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);

  const child = spawn(program, args, { cwd, stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr.on('data', (chunk) => (log += chunk));
  await once(child, 'spawn');
  const exited = once(child, 'exit');
  const close = async () => {
    child.kill();
    await exited;
    rmSync(cwd, { recursive: true });
  };

  const url = `http://${address}`;
  try {
    await vi.waitUntil(async () => (await fetch(url + ready).catch(() => undefined))?.ok, 20_000);
  } catch {
    await close();
    throw new Error(`${program} did not get ready:\n${log}`);
  }
  return { address, url, close };
}
