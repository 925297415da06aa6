import { EventEmitter, once } from 'node:events';
import Anthropic from '@anthropic-ai/sdk';
import { onTestFinished } from 'vitest';
import { VirtualClock } from '../../src/clock.ts';
import type { Settings } from '../../src/config/settings.ts';
import { startEmulator } from '../../src/emulator/server.ts';
import { type ProxyOptions, startProxy } from '../../src/server.ts';
import type { RequestRecord, TrafficRecord } from '../../src/telemetry/record.ts';

export const KEY = 'sk-ant-api03-made-up';

/** A real proxy on free loopback ports in front of `upstream`, closed when the test ends. */
export async function proxyBefore(upstream: string, settings: Partial<Settings> = {}, options: ProxyOptions = {}) {
  const records: TrafficRecord[] = [];
  const logs: string[] = [];
  const events = new EventEmitter().setMaxListeners(0);
  const proxy = await startProxy(
    { upstream, port: 0, adminPort: 0, ...settings },
    {
      logTo: { write: (line) => void logs.push(line) },
      onRecord(record) {
        records.push(record);
        events.emit('record');
      },
      ...options,
    },
  );
  onTestFinished(() => proxy.close(0));
  const requests = () => records.filter((record): record is RequestRecord => record.type === 'request');
  return {
    ...proxy,
    records,
    logs: () => {
      proxy.flush();
      return logs;
    },
    overview: () => {
      proxy.flush();
      return proxy.history.overview();
    },
    requests,
    /** The record of the proxy's nth request to end, counting from 1. */
    async settled(count: number) {
      while (requests().length < count) await once(events, 'record');
      return requests()[count - 1]!;
    },
    /** The causes of the breaks so far. */
    breaks: () => requests().flatMap((record) => record.break?.cause ?? []),
    metrics: async () => (await fetch(`${proxy.adminUrl}/metrics`)).text(),
  };
}

/** Streams one request through the real SDK, and returns the final message. */
export function sender(baseURL: string, apiKey = KEY) {
  const client = new Anthropic({ baseURL, apiKey, authToken: null, maxRetries: 0 });
  const send = (request: object, headers: Record<string, string> = {}) =>
    client.beta.messages.stream(request as Anthropic.Beta.MessageCreateParams, { headers }).finalMessage();
  return { client, send };
}

/** The emulator and a proxy before it, on one virtual clock. */
export async function startRig(settings: Partial<Settings> = {}, emulated: Parameters<typeof startEmulator>[0] = {}) {
  const clock = new VirtualClock();
  const api = await startEmulator({ clock, log: true, ...emulated });
  onTestFinished(() => api.close());
  const proxy = await proxyBefore(api.url, settings, { clock });
  const { emulator } = api;
  return {
    ...proxy,
    ...sender(proxy.url),
    clock,
    emulator,
    apiUrl: api.url,
    idle: (seconds: number) => clock.advance(seconds * 1000),
    /** The body of a request as it reached the emulator, by default the latest. */
    arrived: (index = -1) => JSON.parse(emulator.log.at(index)!.arrival.raw.toString()),
    /** A key's input bill, in plain input tokens. */
    billOf: (key = KEY) => emulator.totals(emulator.workspaceOf(key)).inputUnits,
  };
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
