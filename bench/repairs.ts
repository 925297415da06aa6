import { BadRequestError } from '@anthropic-ai/sdk';
import { VirtualClock } from '../src/clock.ts';
import { startEmulator } from '../src/emulator/server.ts';
import { startProxy } from '../src/server.ts';
import type { RepairName, TrafficRecord } from '../src/telemetry/record.ts';
import { sender } from '../test/support/rig.ts';
import { alwaysReads, ToolLoop } from '../test/support/tool-loop.ts';
import { defer, type Findings, percent, runSuite, times, unmet } from './rig/suite.ts';

const TURNS = 30;
const TURN_SECONDS = 10;
const LIMIT = 1.15;

interface Script {
  label: string;
  /** What the client does to its prompt ahead of each turn. */
  change?: (agent: ToolLoop, turn: number) => void;
  pauseSeconds?: (turn: number) => number;
  resultTokens?: number;
  /** Its bill is held to a multiple of an append-only client's. */
  isLimited?: boolean;
}

const SCRIPTS: Record<RepairName, Script> = {
  system: {
    label: 'a clock in the system prompt',
    change({ system: [block] }, turn) {
      block!.text = `Time: 09:${10 + turn}\n${block!.text.replace(/^Time: .*\n/, '')}`;
    },
    isLimited: true,
  },
  tools: {
    label: 'a tool added, removed or edited every fifth turn',
    change(agent, turn) {
      if (turn % 15 === 4) agent.tools.splice(2, 0, agent.newTool());
      if (turn % 15 === 9) agent.tools.pop();
      if (turn % 15 === 14) agent.tools[1]!.description += ' Faster now.';
    },
    isLimited: true,
  },
  history: {
    label: 'all but the last 8 results trimmed',
    change: (agent, turn) => agent.trim(turn - 9),
    resultTokens: 1500,
  },
  'cold-clear': {
    label: 'results of 4,000 tokens, and a pause of 20 minutes before turn 21',
    pauseSeconds: (turn) => (turn === 20 ? 1200 : 0),
    resultTokens: 4000,
  },
};

/** Through a proxy with these repairs. The input bill is absent if the API refused a turn. */
async function play({ change, pauseSeconds, resultTokens }: Script, thinks: boolean, repair: RepairName[]) {
  const clock = new VirtualClock();
  const api = await startEmulator({ clock, respond: alwaysReads, strictSignatures: true, thinkingMismatch: 'error' });
  defer(() => api.close());
  let repaired = 0;
  const onRecord = (record: TrafficRecord) => {
    if (record.type === 'request' && record.rewrites.some((rule) => rule.startsWith('repair-'))) repaired++;
  };
  const settings = { upstream: api.url, port: 0, adminPort: 0, logLevel: 'silent', repair } as const;
  const proxy = await startProxy(settings, { clock, onRecord });
  defer(() => proxy.close(0));

  const agent = new ToolLoop(sender(proxy.url).send);
  if (!thinks) agent.thinking = undefined;
  for (let turn = 0; turn < TURNS; turn++) {
    await clock.advance(1000 * (pauseSeconds?.(turn) || TURN_SECONDS));
    change?.(agent, turn);
    try {
      await agent.turn(undefined, resultTokens);
    } catch (error) {
      if (!(error instanceof BadRequestError) || !error.message.includes('bound to a different conversation'))
        throw error;
      return { shown: `400 at turn ${turn + 1}`, repaired };
    }
  }
  const dollars = api.emulator.totals().inputDollars;
  return { shown: `$${dollars.toFixed(3)}`, dollars, repaired };
}

async function compare(name: RepairName, script: Script): Promise<Findings> {
  const findings: Findings = { rows: [], misses: [] };
  for (const thinks of [false, true]) {
    const off = await play(script, thinks, []);
    const on = await play(script, thinks, [name]);
    const tidy = script.change && (await play({ ...script, change: undefined }, thinks, []));
    const ratio = on.dollars && tidy?.dollars && on.dollars / tidy.dollars;
    const saving = on.dollars && off.dollars && 1 - on.dollars / off.dollars;
    findings.rows.push([
      `\`${name}\`: ${script.label}`,
      thinks ? 'bound' : 'none',
      off.shown,
      on.shown,
      saving === undefined ? '' : percent(saving),
      tidy?.shown ?? '',
      ratio === undefined ? '' : times(ratio),
    ]);
    const misses = unmet({
      [`the repaired client got a ${on.shown}`]: on.dollars !== undefined,
      'the repair changed no request': on.repaired > 0,
      'the repair saved nothing': saving === undefined || saving > 0,
      [`over ${times(LIMIT)} an append-only client's bill`]: !script.isLimited || (ratio ?? Infinity) <= LIMIT,
    });
    findings.misses.push(...misses.map((miss) => `${thinks ? 'with' : 'without'} thinking, ${miss}`));
  }
  return findings;
}

await runSuite(
  'bench:repairs',
  `Input bills of a ${TURNS}-turn tool loop through the proxy, against the emulator with thinking binding enforced.`,
  ['Repair', 'Thinking', 'Off', 'On', 'Saving', 'Append-only', 'On over append-only'],
  Object.fromEntries(
    Object.entries(SCRIPTS).map(([name, script]) => [name, () => compare(name as RepairName, script)]),
  ),
);
