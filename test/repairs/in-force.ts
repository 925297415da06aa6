import { expect } from 'vitest';
import type { Agent } from '../../src/demo/agent.ts';
import { whatModelIsTold } from '../../src/emulator/told.ts';

/** The system prompt's lines as a reader of the upstream request would have them, after following every update. */
function linesInForce(system: string[], updates: string[]) {
  let lines = system.flatMap((text) => text.split('\n'));
  for (const update of updates) {
    const hunks = update.split(/^@@ line /m).slice(1);
    for (const hunk of hunks.toReversed()) {
      const [at, ...changes] = hunk.replace(/\n$/, '').split('\n');
      const marked = (sign: string) => changes.filter((line) => line.startsWith(sign)).map((line) => line.slice(2));
      const from = Number(at) - 1;
      expect(lines.slice(from, from + marked('-').length)).toEqual(marked('-'));
      lines = lines.toSpliced(from, marked('-').length, ...marked('+'));
    }
  }
  return lines;
}

export function expectToldTheTruth(upstream: Buffer, agent: Agent) {
  const told = whatModelIsTold(upstream);
  expect(linesInForce(told.system, told.systemMessages)).toEqual(agent.system.flatMap(({ text }) => text.split('\n')));
  expect(told.tools).toEqual(Object.fromEntries(agent.tools.map((tool) => [tool.name, tool])));
}
