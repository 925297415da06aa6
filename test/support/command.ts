import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { scratchFolder } from '../cli/command.ts';
import { caller } from './scripted.ts';

/** A file that is removed when the test ends. */
export function scratchFile(content: string | Buffer) {
  const path = scratchFolder()('settings.yaml');
  writeFileSync(path, content);
  return path;
}

/** Runs the real command with no environment but `env`, and leaves its stdout to the test, to read or not. */
export function startCommand(args: string[], env: NodeJS.ProcessEnv = {}, stdout: 'pipe' | number = 'pipe') {
  const child = spawn(process.execPath, ['--import', 'tsx', 'src/cli.ts', ...args], {
    env,
    stdio: ['ignore', stdout, 'pipe'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  let stderr = '';
  child.stderr!.on('data', (chunk) => (stderr += chunk));
  const exited = Promise.all([once(child, 'exit'), once(child.stderr!, 'end')]).then(([[code]]) => ({ code, stderr }));
  /** The first group of `pattern`, once it is on stderr. */
  async function printed(pattern: RegExp) {
    const died = exited.then(() => Promise.reject(new Error(stderr)));
    died.catch(() => {});
    while (!pattern.test(stderr)) await Promise.race([once(child.stderr!, 'data'), died]);
    return pattern.exec(stderr)![1]!;
  }
  return { child, exited, printed };
}

export const FREE_PORTS = ['--port', '0', '--admin-port', '0'];

/** `cachelatch serve` on free ports, once it is listening, with a plain client. */
export async function startServe(upstream: string, env: NodeJS.ProcessEnv, flags: string[] = [], stdout?: number) {
  const command = startCommand(['serve', '--upstream', upstream, ...FREE_PORTS, ...flags], env, stdout);
  const url = await command.printed(/export ANTHROPIC_BASE_URL=(\S+)\n/);
  const adminUrl = await command.printed(/(http:\S+)\/metrics\n/);
  return { ...command, ...caller(url), adminUrl };
}
