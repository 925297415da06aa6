import fc from 'fast-check';
import { expect, it } from 'vitest';
import { type AgentRequest, carefully, textBlock } from '../../src/demo/agent.ts';
import { sender, startRig } from '../support/rig.ts';
import { alwaysReads, ToolLoop } from '../support/tool-loop.ts';
import { expectToldTheTruth } from './in-force.ts';

const pick = fc.nat(1000);
const EDITS = {
  none() {},
  changeLine(agent: ToolLoop, n: number) {
    const block = agent.system[n % agent.system.length]!;
    const lines = block.text.split('\n');
    block.text =
      lines.toSpliced(n % lines.length, n % 3, ...(n % 5 ? [`- @@ line ${n}`, agent.dice.id()] : [])).join('\n') ||
      'Empty.';
  },
  addBlock: (agent: ToolLoop) => agent.system.push(textBlock(agent.dice.prose(20))),
  dropBlock: (agent: ToolLoop) => agent.system.length > 1 && agent.system.pop(),
  addTool: (agent: ToolLoop, n: number) => agent.tools.splice(n % agent.tools.length, 0, agent.newTool()),
  dropTool: (agent: ToolLoop, n: number) => agent.tools.length > 1 && agent.tools.splice(n % agent.tools.length, 1),
  editTool: (agent: ToolLoop, n: number) => (agent.tools[n % agent.tools.length]!.description += '!'),
  // With thinking bound to it, a trimmed result is the client's own 400 wherever it cannot be held.
  trimResult: (agent: ToolLoop, n: number) => agent.thinking ?? agent.trim(n % 4),
  shuffleTools: (agent: ToolLoop) => (agent.tools = agent.dice.shuffle(agent.tools)),
};

const step = fc.record({
  edits: fc.array(fc.tuple(fc.constantFrom(...Object.values(EDITS)), pick), { maxLength: 2 }),
  move: fc.constantFrom('turn', 'turn', 'turn', 'retry', 'fork', 'rewind', 'pause', 'overtaken'),
  branch: pick,
  depth: pick,
});

it('never earns a 400, and always leaves the model with the current system lines and tools', async () => {
  const rig = await startRig(
    { repair: ['system', 'tools', 'history', 'cold-clear'], clearMinTokens: 3000 },
    { respond: alwaysReads, strictSignatures: true },
  );
  let run = 0;
  const plays = fc.asyncProperty(
    fc.array(step, { minLength: 10, maxLength: 24 }),
    fc.boolean(),
    fc.boolean(),
    async (steps, thinks, marks) => {
      const { send } = sender(rig.url, `sk-ant-api03-run-${++run}`);
      const branches = [new ToolLoop(send, run, { tools: 3, systemTokens: 600 })];
      if (!thinks) branches[0]!.thinking = undefined;
      const ask = async (agent: ToolLoop) => {
        const sent = rig.emulator.log.length;
        const reply = await agent.ask((request: AgentRequest) => (marks ? carefully(request) : request));
        expect(rig.emulator.log.slice(sent).map(({ status }) => status)).toEqual([200]);
        expectToldTheTruth(rig.emulator.log.at(-1)!.arrival.raw, agent);
        return reply;
      };

      for (const [index, { edits, move, branch, depth }] of steps.entries()) {
        let agent = branches[branch % branches.length]!;
        if (move === 'fork') branches.push((agent = agent.copyFor(send, 1000 * run + index)));
        if (move === 'fork' || move === 'rewind')
          agent.messages.length = 1 + 2 * (depth % Math.ceil(agent.messages.length / 2));
        if (move === 'pause') await rig.idle(400);
        if (move === 'retry') await ask(agent);
        for (const [edit, n] of edits) edit(agent, n);
        const reply = await ask(agent);
        if (move === 'overtaken') {
          const rival = agent.copyFor(send, 1000 * run + index);
          EDITS.changeLine(rival, depth);
          await ask(rival);
        }
        agent.take(reply, 300);
      }
      expect(rig.requests().filter(({ bypass }) => bypass)).toEqual([]);
    },
  );
  await fc.assert(plays, { seed: 5, numRuns: Number(process.env.RUNS ?? 25), endOnFailure: true });
  expect(new Set(rig.requests().flatMap(({ rewrites }) => rewrites))).toContain('repair-tools');
}, 600_000);
