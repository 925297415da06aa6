import { Agent, type AgentRequest, type ContentBlock, carefully, textBlock } from '../../src/demo/agent.ts';
import type { Responder } from '../../src/emulator/responder.ts';
import type { sender } from './rig.ts';

/** Calls `Read` on every turn. With thinking on, the emulator signs a thinking block ahead of it. */
export const alwaysReads: Responder = () => ({
  content: [{ type: 'tool_use', name: 'Read', input: { target: 'a.ts' } }],
});

/** An agent whose history is made of the API's real replies, thinking included. */
export class ToolLoop extends Agent {
  thinking: object | undefined = { type: 'adaptive' };
  readonly #send: ReturnType<typeof sender>['send'];

  constructor(send: ReturnType<typeof sender>['send'], seed = 1, size?: ConstructorParameters<typeof Agent>[1]) {
    super(seed, size);
    this.#send = send;
    this.tools[0] = this.newTool('Read');
  }

  /** Sends the next request and leaves the history as it is. */
  ask(shape: (request: AgentRequest) => object = carefully) {
    return this.#send({ ...shape(this.request()), thinking: this.thinking });
  }

  /** Adds a reply and the results of its tool calls. */
  take({ content }: Awaited<ReturnType<ToolLoop['ask']>>, resultTokens = 800) {
    const results = content.flatMap((block): ContentBlock[] =>
      block.type === 'tool_use'
        ? [{ type: 'tool_result', tool_use_id: block.id, content: this.dice.prose(resultTokens) }]
        : [],
    );
    this.messages.push(
      { role: 'assistant', content: content as ContentBlock[] },
      { role: 'user', content: results.length > 0 ? results : [textBlock(this.dice.prose(50))] },
    );
  }

  async turn(shape?: (request: AgentRequest) => object, resultTokens?: number) {
    this.take(await this.ask(shape), resultTokens);
  }

  /** Replaces the nth tool result with a stub. */
  trim(index: number) {
    const result = this.messages.flatMap(({ content }) => content).filter((block) => block.type === 'tool_result')[
      index
    ];
    if (result) result.content = '[trimmed]';
  }

  copyFor(send: ReturnType<typeof sender>['send'], seed: number) {
    const { system, tools, messages, thinking, model } = this;
    return Object.assign(new ToolLoop(send, seed), structuredClone({ system, tools, messages, thinking, model }));
  }
}
