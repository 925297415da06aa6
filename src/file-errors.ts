import { getSystemErrorMap } from 'node:util';

/** An error about a file, with the system's own words for the cause. */
export function fileError(verb: string, path: string, error: unknown): Error {
  const { errno, message } = error as NodeJS.ErrnoException;
  return new Error(`cannot ${verb} ${path}: ${getSystemErrorMap().get(errno ?? 0)?.[1] ?? message}`);
}
