import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { PACKAGE_ROOT } from '../../src/package-root.ts';

/** Starts the real command with none of the developer's environment. */
export function start(args: string[], env: Record<string, string> = {}) {
  const child = spawn(process.execPath, ['--import', 'tsx', 'src/cli.ts', ...args], {
    cwd: fileURLToPath(PACKAGE_ROOT),
    env: { PATH: process.env.PATH, ...env },
  });
  onTestFinished(() => void child.kill());
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => (output[name] += text));
  }
  return {
    child,
    ended: once(child, 'close').then(([code]) => ({ code: code as number | null, ...output })),
    async printed(pattern: RegExp) {
      while (!pattern.test(output.stdout)) await once(child.stdout, 'data');
      return pattern.exec(output.stdout)!;
    },
  };
}

export const cachelatch = (args: string[], env?: Record<string, string>) => start(args, env).ended;

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'cachelatch-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return (name: string) => join(folder, name);
}
