import type { Feature, RepairName } from '../telemetry/record.ts';
import type { Settings } from './settings.ts';

export function repairsFor({ mode, clients, repair }: Settings, client: string): readonly RepairName[] {
  if (mode === 'observe') return [];
  return Object.hasOwn(clients, client) ? clients[client]!.repair : repair;
}

/** The opt-in features that are on, for at least one client. */
export function enabledFeatures(settings: Settings): Feature[] {
  const repairs = new Set(['', ...Object.keys(settings.clients)].flatMap((client) => repairsFor(settings, client)));
  const features: Feature[] = [...repairs].map((name) => `repair-${name}` as const);
  if (settings.keepAlive) features.push('keep-alive');
  if (settings.ttl === 'auto' && settings.mode === 'enforce') features.push('ttl-auto');
  return features;
}

/** Whether any of these has to store prompt text, and to send it again on every later request. */
export const keepsText = (repairs: readonly RepairName[]): boolean => repairs.some((name) => name !== 'cold-clear');
