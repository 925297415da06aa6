import { createReadStream } from 'node:fs';
import { type Settings, withDefaults } from '../../src/config/settings.ts';
import { bodyOf, type Captured, CaptureReader } from '../../src/replay/reader.ts';
import { replay } from '../../src/replay/replay.ts';

export async function readCapture(path: string) {
  const reader = new CaptureReader();
  const requests: (Captured & { json: string })[] = [];
  for await (const event of reader.read(createReadStream(path))) {
    if (event.type === 'request') requests.push({ ...event, json: bodyOf(event).toString() });
  }
  return { requests, omissions: reader.omissions };
}

export async function replayed(path: string, settings: Partial<Settings> = {}) {
  const result = await replay(createReadStream(path), withDefaults({ upstream: 'http://127.0.0.1:1', ...settings }));
  return { ...result, under: (name: string) => result.policies.find(({ policy }) => policy === name)! };
}
