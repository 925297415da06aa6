import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { PACKAGE_ROOT } from '../../src/package-root.ts';
import { defer } from './suite.ts';

export const CLI = fileURLToPath(new URL('dist/cli.js', PACKAGE_ROOT));
const PROBE = new URL('probe.mjs', import.meta.url).href;

const toMs = ({ user, system }: NodeJS.CpuUsage) => (user + system) / 1000;

/** The environment is empty, so that no `CACHELATCH_*` variable changes the defaults. */
function launch(args: string[], stdout: 'pipe' | 'ignore') {
  const child = spawn(process.execPath, ['--import', PROBE, ...args], {
    cwd: PACKAGE_ROOT,
    env: {},
    stdio: ['ignore', stdout, 'pipe', 'ipc'],
  });
  const exited = once(child, 'exit').then(([code]) => code as number | null);
  defer(() => {
    child.kill('SIGKILL');
    return exited;
  });
  return { child, exited };
}

/** Runs Node to its end. */
export async function runNode(...args: string[]) {
  const startedAt = performance.now();
  const { child, exited } = launch(args, 'pipe');
  let cpuMs = Number.NaN;
  child.on('message', (usage: NodeJS.CpuUsage) => (cpuMs = toMs(usage)));
  const [stdout, stderr, code] = await Promise.all([
    text(child.stdout!),
    text(child.stderr!),
    exited,
    once(child, 'close'),
  ]);
  return { stdout, stderr, code, cpuMs, ms: performance.now() - startedAt };
}

/** Starts a server, and waits until its stderr matches `ready`. Its log is written as usual, to the null device. */
async function startServer(args: string[], ready: RegExp) {
  const { child, exited } = launch(args, 'ignore');
  let stderr = '';
  const died = exited.then((code) => new Error(`${args.join(' ')} ended with ${code}: ${stderr}`));
  const [, url = '', adminUrl = ''] = await new Promise<string[]>((resolve, reject) => {
    child.stderr!.on('data', (chunk) => {
      const found = ready.exec((stderr += chunk));
      if (found) resolve(found);
    });
    void died.then(reject);
  });
  return {
    url,
    adminUrl,
    exited,
    kill: (signal: NodeJS.Signals) => child.kill(signal),
    /** Of all its threads, so far. */
    async cpuMs() {
      child.send('usage');
      const answer = await Promise.race([once(child, 'message'), died]);
      if (answer instanceof Error) throw answer;
      return toMs(answer[0]);
    },
    /** Linux only. The peak that getrusage gives would include this process's, from before the exec. */
    memoryMb() {
      const status = readFileSync(`/proc/${child.pid}/status`, 'utf8');
      const field = (name: string) => Math.round(Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1]) / 1024);
      return { now: field('VmRSS'), peak: field('VmHWM') };
    },
  };
}

export type Server = Awaited<ReturnType<typeof startServer>>;

export const serve = (upstream: string, ...flags: string[]) =>
  startServer(
    [CLI, 'serve', '--upstream', upstream, '--port', '0', '--admin-port', '0', ...flags],
    /BASE_URL=(\S+).*Metrics: +(\S+)\/metrics/s,
  );

export const startBaseline = (upstream: string, kind: 'pipe' | 'parse') =>
  startServer(
    ['--import', 'tsx', fileURLToPath(new URL('baseline.ts', import.meta.url)), kind, upstream],
    /on (\S+)\n/,
  );
