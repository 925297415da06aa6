import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { VirtualClock } from '../clock.ts';
import type { Settings } from '../config/settings.ts';
import { REPERTOIRE } from './scripts.ts';
import { type Stage, stageAt } from './stage.ts';
import { openTheatre } from './theatre.ts';

/** Virtual seconds in each real one under --watch. */
export const WATCH_SPEED = 20;
const TICK_MS = 50;
/** Between one conversation of an agent and its next. */
const REST_SECONDS = 120;
/** Against a real clock: just long enough for a 5m cache to expire. */
const LONGEST_REAL_PAUSE_SECONDS = 330;
const RETRY_SECONDS = 5;

interface Traffic {
  url: string;
  idle: Stage['idle'];
  signal: AbortSignal;
  /** The agent starts a new conversation afterwards. */
  onError: (error: unknown) => void;
}

/** Every agent plays one conversation after another, until the signal. */
async function playAll({ url, idle, signal, onError }: Traffic): Promise<void> {
  const lanes = REPERTOIRE.map(async ({ name, play }) => {
    while (!signal.aborted) {
      const seed = randomInt(2 ** 30);
      // A signal of its own for each agent, as each request in flight listens to it.
      const casting = { url: `${url}/c/${name}`, key: `made-up-${name}`, idle, signal: AbortSignal.any([signal]) };
      let rest = REST_SECONDS;
      try {
        await play(stageAt({ ...casting, session: `${name}-${seed.toString(36)}` }), seed);
      } catch (error) {
        if (!signal.aborted) onError(error);
        rest = RETRY_SECONDS;
      }
      await idle(rest);
    }
  });
  await Promise.all(lanes);
}

/** Waits end early, and quietly, on the signal. */
const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal: AbortSignal.any([signal]) }).catch(() => {});

export function playAt(url: string, signal: AbortSignal, onError: Traffic['onError']): Promise<void> {
  const idle = (seconds: number): Promise<void> => pause(1000 * Math.min(seconds, LONGEST_REAL_PAUSE_SECONDS), signal);
  return playAll({ url, idle, signal, onError });
}

/** Keeps a proxy of its own busy, on a clock that runs fast. */
export async function watch(
  settings: Partial<Settings>,
  signal: AbortSignal,
  { onOpen, onError }: { onOpen: (inspectorUrl: string) => void } & Pick<Traffic, 'onError'>,
): Promise<void> {
  const clock = new VirtualClock(Date.now());
  const theatre = await openTheatre({ ...settings, showDiffs: true }, clock);
  onOpen(theatre.proxy.inspectorUrl);
  const idle = (seconds: number): Promise<void> => pause((1000 * seconds) / WATCH_SPEED, signal);
  const traffic = playAll({ url: theatre.proxy.url, idle, signal, onError });
  for (let last = performance.now(); !signal.aborted; await pause(TICK_MS, signal)) {
    const elapsed = Math.floor(performance.now() - last);
    last += elapsed;
    await clock.advance(elapsed * WATCH_SPEED);
  }
  await traffic;
  await theatre.close();
}
