import { spawn } from 'node:child_process';
import { constants } from 'node:os';

export interface Ending {
  /** As a shell would give it. */
  code: number;
  /** Why the command never started. */
  failure?: string;
}

/** A terminal sends these to the child too, which decides what they mean. */
const LEFT_TO_CHILD = ['SIGINT', 'SIGQUIT'] as const;
const PASSED_ON = ['SIGTERM', 'SIGHUP'] as const;

export function childEnvironment(env: NodeJS.ProcessEnv, proxyUrl: string): NodeJS.ProcessEnv {
  const own = { ...env, ANTHROPIC_BASE_URL: proxyUrl };
  if (!Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name) && env[name])) return own;
  // Programs differ in which spelling they read, and take "*" for a wildcard only when it stands alone.
  const exempting = (hosts: string | undefined): string =>
    hosts?.trim() === '*' ? '*' : [hosts, new URL(proxyUrl).hostname].filter(Boolean).join(',');
  return {
    ...own,
    NO_PROXY: exempting(env.NO_PROXY || env.no_proxy),
    no_proxy: exempting(env.no_proxy || env.NO_PROXY),
  };
}

export async function runChild(program: string, args: readonly string[], env: NodeJS.ProcessEnv): Promise<Ending> {
  // Listening starts first, or a signal could end this process and leave the child without its proxy.
  const ignore = (): void => {};
  const passOn = (signal: NodeJS.Signals): void => void child.kill(signal);
  for (const signal of LEFT_TO_CHILD) process.on(signal, ignore);
  for (const signal of PASSED_ON) process.on(signal, passOn);
  const child = spawn(program, args, { env, stdio: 'inherit' });
  const ending = await new Promise<Ending>((resolve) => {
    child.on('exit', (code, signal) => resolve({ code: code ?? 128 + constants.signals[signal!] }));
    child.on('error', ({ code }: NodeJS.ErrnoException) => {
      if (child.pid !== undefined) return;
      if (code === 'ENOENT') resolve({ code: 127, failure: `command not found: ${program}` });
      else resolve({ code: 126, failure: `cannot run ${program}: ${code === 'EACCES' ? 'not executable' : code}` });
    });
  });
  for (const signal of LEFT_TO_CHILD) process.off(signal, ignore);
  for (const signal of PASSED_ON) process.off(signal, passOn);
  return ending;
}
