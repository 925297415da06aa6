import { expect } from 'vitest';
import { whatModelIsTold } from '../../src/emulator/told.ts';
import { KEY, type Rig, sender } from './rig.ts';

export type Send = ReturnType<typeof sender>['send'];

/** Plays a script directly and then through the proxy, checks that the model was told the same, and gives the bills. */
export async function compareBills(rig: Rig, script: (send: Send) => Promise<unknown>) {
  const { log } = rig.emulator;
  const meanings = (from: number) => log.slice(from).map(({ arrival }) => whatModelIsTold(arrival.raw).meaning);
  await script(sender(rig.apiUrl, 'sk-ant-api03-direct').send);
  const [told, count] = [meanings(0), log.length];
  await script(rig.send);
  expect(meanings(count)).toEqual(told);
  const [direct, proxied] = [rig.billOf('sk-ant-api03-direct'), rig.billOf(KEY)];
  const isUntouched = log
    .slice(0, count)
    .every(({ arrival }, index) => arrival.raw.equals(log[count + index]!.arrival.raw));
  return { direct, proxied, ratio: proxied / direct, isUntouched };
}

/** Where the latest request's markers were when it arrived, such as `system[0]:1h`. */
export function markersOf(rig: Rig) {
  const { tools = [], system = [], messages, cache_control: automatic } = rig.arrived();
  type Marked = { cache_control?: { ttl?: string } };
  const within = (name: string, blocks: string | Marked[]) =>
    typeof blocks === 'string'
      ? []
      : blocks.flatMap(({ cache_control: marker }, index) => (marker ? `${name}[${index}]:${marker.ttl ?? '5m'}` : []));
  return [
    ...within('tools', tools),
    ...within('system', system),
    ...messages.flatMap(({ content }: { content: Marked[] }, index: number) => within(`messages[${index}]`, content)),
    ...(automatic ? [`automatic:${automatic.ttl ?? '5m'}`] : []),
  ];
}

export const MARKER = { type: 'ephemeral' } as const;
