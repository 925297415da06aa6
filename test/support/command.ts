import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { scratchFolder } from '../cli/command.ts';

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
