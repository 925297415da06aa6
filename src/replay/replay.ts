import type { Readable } from 'node:stream';
import { promptTokens } from '../api/pricing.ts';
import type { Settings } from '../config/settings.ts';
import type { Bill } from '../emulator/bill.ts';
import type { TotalsSnapshot } from '../telemetry/totals.ts';
import { Lane } from './lane.ts';
import { CaptureReader, type Omissions } from './reader.ts';

export interface PolicyResult {
  policy: string;
  /** The flags of `serve` that give it. */
  flags: string;
  /** What the emulator billed, pings included. */
  bill: Bill;
  refused: Lane['refused'];
  /** What the proxy saw. */
  totals: TotalsSnapshot;
}

export interface Replay {
  requests: number;
  durationMs: number;
  /** Input tokens as the upstream counted them, and as the emulator counts their filler. */
  tokens: { captured: number; emulated: number };
  omissions: Omissions;
  /** `direct` first. */
  policies: PolicyResult[];
}

interface Policy extends Pick<PolicyResult, 'policy' | 'flags'> {
  settings: Settings;
}

/** Long enough for keep-alive to give up on the conversations that were open when the capture ended. */
const AFTERMATH_MS = 24 * 3_600_000;

function policiesOf(given: Settings): Policy[] {
  const plain: Settings = { ...given, mode: 'enforce', ttl: 'latch', keepAlive: false, repair: [], clients: {} };
  const { repair, clients } = given;
  const policies: Policy[] = [
    { policy: 'direct', flags: '--mode observe', settings: { ...plain, mode: 'observe' } },
    { policy: 'enforce', flags: '', settings: plain },
    { policy: 'auto', flags: '--ttl auto', settings: { ...plain, ttl: 'auto' } },
    { policy: 'keep-alive', flags: '--keep-alive', settings: { ...plain, keepAlive: true } },
  ];
  if (repair.length > 0 || Object.keys(clients).length > 0) {
    const flags = repair.length > 0 ? `--repair ${repair.join()}` : '--config FILE';
    policies.push({ policy: 'repairs', flags, settings: { ...plain, repair, clients } });
  }
  return policies;
}

/** Plays a capture once, under every policy side by side. `onProgress` gets the bytes that have been played. */
export async function replay(
  input: Readable,
  settings: Settings,
  onProgress?: (bytes: number) => void,
): Promise<Replay> {
  const policies = policiesOf(settings);
  const reader = new CaptureReader();
  let lanes: Lane[] | undefined;
  let [requests, captured, first, last] = [0, 0, Infinity, 0];
  for await (const event of reader.read(input)) {
    lanes ??= policies.map((policy) => new Lane(policy.settings, event.at));
    for (const lane of lanes) {
      await lane.advanceTo(event.at);
      if (event.type === 'request') await lane.start(event);
      else lane.endSession(event.session);
    }
    if (event.type !== 'request') continue;
    requests++;
    captured += event.answer.inputTokens;
    [first, last] = [Math.min(first, event.at), Math.max(last, event.at + event.durationMs)];
    onProgress?.(reader.offset);
  }
  if (!lanes || requests === 0) {
    const line = reader.omissions.firstDamagedLine ?? reader.omissions.cutOffLine;
    throw new Error(`it holds no request that was answered${line ? `, and line ${line} is damaged or cut off` : ''}`);
  }

  const results: PolicyResult[] = [];
  for (const [index, lane] of lanes.entries()) {
    await lane.advanceTo(last + AFTERMATH_MS);
    lane.close();
    const { policy, flags } = policies[index]!;
    results.push({
      policy,
      flags,
      bill: lane.emulator.totals(),
      refused: lane.refused,
      totals: lane.totals.snapshot(),
    });
  }
  const { bill, refused } = results[0]!;
  if (bill.requests === 0) throw new Error(`the emulator refused every request: ${JSON.stringify(refused.first)}`);
  const tokens = { captured, emulated: promptTokens(bill.tokens) };
  return { requests, durationMs: last - first, tokens, omissions: reader.omissions, policies: results };
}
