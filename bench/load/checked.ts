import { createHash } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Ask } from '../rig/conversation.ts';
import type { Tally } from '../rig/metrics.ts';
import { beginStream, CLOSING, opening } from '../rig/replies.ts';
import type { Findings } from '../rig/suite.ts';
import type { Wire } from '../rig/wire.ts';

export const COLUMNS = ['Run', 'Verdict', 'Figures'];
export const MEMORY_LIMIT_MB = 512;

/** How a client would describe a complete 200 that holds just what the upstream wrote, through its last event. */
export const INTACT = 'intact';

export const verdict = (label: string, figures: string[], misses: string[]): Findings => ({
  rows: [[label, misses.length > 0 ? 'MISS' : 'pass', figures.join('; ')]],
  misses,
});

export function tally(values: string[]) {
  const totals: Tally = {};
  for (const value of values) totals[value] = (totals[value] ?? 0) + 1;
  return totals;
}

/** Whether the condition came to hold in time. */
export async function eventually(condition: () => boolean | Promise<boolean>, withinMs: number) {
  const deadline = performance.now() + withinMs;
  while (!(await condition())) {
    if (performance.now() > deadline) return false;
    await sleep(20);
  }
  return true;
}

/** The upstream's side of one stream, which keeps a digest of what it writes. */
export class Source {
  readonly response: ServerResponse;
  readonly digest = createHash('sha1');
  bytes = 0;
  isFinished = false;
  readonly #ask: Ask;

  constructor(response: ServerResponse, ask: Ask) {
    this.response = response;
    this.#ask = ask;
  }

  begin() {
    beginStream(this.response);
    return this.write(opening(this.#ask));
  }

  /** Resolves when the socket has taken it. */
  write(frames: string) {
    const chunk = Buffer.from(frames);
    this.digest.update(chunk);
    this.bytes += chunk.length;
    return new Promise((resolve) => this.response.write(chunk, resolve));
  }

  finish() {
    void this.write(CLOSING);
    this.isFinished = true;
    this.response.end();
  }
}

export type Script = (source: Source) => unknown;

interface Reader {
  patienceMs?: number;
  onHeaders?: (response: IncomingMessage) => void;
}

/** Sends a request that the upstream answers by `script`, and says how it ended for the client. */
export async function sendChecked(wire: Wire, url: string, ask: Ask, script: Script, reader: Reader = {}) {
  const received = createHash('sha1');
  let source: Source | undefined;
  const { status, ending } = await wire.send(
    url,
    {
      body: [ask.body],
      respond: (response) => script((source = new Source(response, ask))),
      read(response) {
        response.on('data', (chunk) => received.update(chunk));
        reader.onHeaders?.(response);
      },
    },
    reader.patienceMs,
  );
  if (ending !== 'complete') return ending;
  if (status !== 200) return `answered ${status}`;
  if (!source?.isFinished) return 'truncated but complete-looking';
  return received.digest().equals(source.digest.digest()) ? INTACT : 'corrupt';
}
