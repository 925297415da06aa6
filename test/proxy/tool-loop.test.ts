import type Anthropic from '@anthropic-ai/sdk';
import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { expect, test } from 'vitest';
import { Agent } from '../../src/demo/agent.ts';
import { toolLoop } from '../../src/emulator/responder.ts';
import { sender, startRig } from '../support/rig.ts';

const TURNS = 6;
type Loop = (client: Anthropic, agent: Agent) => Promise<Anthropic.Beta.BetaMessage>;

const byHand =
  (stream: boolean): Loop =>
  async ({ beta }, agent) => {
    const request: Anthropic.Beta.MessageCreateParamsNonStreaming = agent.request();
    for (;;) {
      const reply = await (stream ? beta.messages.stream(request).finalMessage() : beta.messages.create(request));
      const call = reply.content.find((block) => block.type === 'tool_use');
      if (!call) return reply;
      request.messages.push(
        { role: 'assistant', content: [call] },
        { role: 'user', content: [{ type: 'tool_result', tool_use_id: call.id, content: agent.dice.prose(800) }] },
      );
    }
  };

const byRunner: Loop = ({ beta }, agent) => {
  const tools = agent.tools.map(({ name, description = '' }) =>
    betaTool({ name, description, inputSchema: { type: 'object' }, run: () => agent.dice.prose(800) }),
  );
  return beta.messages.toolRunner({ ...agent.request(), tools }).runUntilDone();
};

test.each([
  ['plain', byHand(false), undefined],
  ['streaming', byHand(true), undefined],
  ['tool runner', byRunner, 'continue'],
])("the SDK's %s loop gets the same answer for less", async (_name, loop, thread) => {
  const rig = await startRig({}, { respond: toolLoop({ turns: TURNS }) });
  const direct = await loop(sender(rig.apiUrl, 'made-up-direct').client, new Agent(1));
  const proxied = await loop(rig.client, new Agent(1));
  await rig.settled(TURNS + 1);
  expect(proxied.content).toEqual(direct.content);
  expect(rig.arrived().thread?.type).toBe(thread);
  expect(rig.billOf() / rig.billOf('made-up-direct')).toBeLessThan(0.5);
  expect(rig.requests().flatMap((record) => record.break ?? record.bypass ?? [])).toEqual([]);
});
