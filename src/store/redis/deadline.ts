import type { Cancel } from '../../clock.ts';

const SLICES = 4;

/**
 * Calls back after `ms` of waiting on a socket. A stall of our own event loop uses up one slice however long it lasts,
 * and the socket is read once more before the verdict.
 */
export function afterWaiting(ms: number, task: () => void): Cancel {
  let left = SLICES;
  let verdict: NodeJS.Immediate | undefined;
  const timer = setTimeout(() => {
    if (--left > 0) timer.refresh();
    else verdict = setImmediate(task);
  }, ms / SLICES);
  return () => {
    clearTimeout(timer);
    clearImmediate(verdict);
  };
}
