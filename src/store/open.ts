import type { Logger } from 'pino';
import type { Clock } from '../clock.ts';
import type { Settings } from '../config/settings.ts';
import { MemoryStore } from './memory.ts';
import type { Store } from './store.ts';

export async function openStore(settings: Settings, clock: Clock, _logger: Logger): Promise<Store> {
  return new MemoryStore(settings.stateMb * 2 ** 20, clock);
}
