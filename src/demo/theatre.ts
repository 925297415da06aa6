import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../clock.ts';
import type { Settings } from '../config/settings.ts';
import type { Emulator } from '../emulator/emulator.ts';
import { header } from '../emulator/request.ts';
import type { Responder } from '../emulator/responder.ts';
import { startEmulator } from '../emulator/server.ts';
import { type RunningProxy, startProxy } from '../server.ts';
import type { Sink } from '../telemetry/record.ts';
import { CALLS_HEADER, SLOW_HEADER } from './stage.ts';

export interface Theatre {
  apiUrl: string;
  emulator: Emulator;
  proxy: RunningProxy;
  close(): Promise<void>;
}

/** In real time, since the virtual clock stands still while a script waits for its replies. */
const SLOW_START_MS = 200;
const MAX_CACHE_ENTRIES = 20_000;

const respond: Responder = (_request, { headers }) => {
  const name = header(headers, CALLS_HEADER);
  return name ? { content: [{ type: 'tool_use', name, input: {} }] } : undefined;
};

/** The emulator and the real proxy before it, on loopback. */
export async function openTheatre(settings: Partial<Settings>, clock: Clock, onRecord?: Sink): Promise<Theatre> {
  const api = await startEmulator({
    clock,
    respond,
    maxEntries: MAX_CACHE_ENTRIES,
    beforeStart: ({ arrival }) => (header(arrival.headers, SLOW_HEADER) ? sleep(SLOW_START_MS) : undefined),
  });
  try {
    const own = { upstream: api.url, port: 0, logLevel: 'silent', logFormat: 'json' } as const;
    const proxy = await startProxy({ adminPort: 0, ...settings, ...own }, { clock, onRecord });
    return { apiUrl: api.url, emulator: api.emulator, proxy, close: () => proxy.close(0).then(() => api.close()) };
  } catch (error) {
    await api.close();
    throw error;
  }
}
