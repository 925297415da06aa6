import type Anthropic from '@anthropic-ai/sdk';
import type { Ttl } from '../api/cache.ts';

export type Tool = Anthropic.Beta.BetaTool;
export type TextBlock = Anthropic.Beta.BetaTextBlockParam;
export type ContentBlock = TextBlock | Anthropic.Beta.BetaToolUseBlockParam | Anthropic.Beta.BetaToolResultBlockParam;

export interface Message {
  role: 'user' | 'assistant';
  content: ContentBlock[];
}

export interface AgentRequest {
  model: string;
  max_tokens: number;
  system: TextBlock[];
  tools: Tool[];
  messages: Message[];
}

const VOCABULARY = (
  'the test fails when a request times out so read "config.json" and check each handler for retries ' +
  'function class throw new Error null undefined src/index.ts naïve 設定 ✓ 404 1.5 \\d+ <div> && ||'
).split(' ');

/** Seeded, so that the same agent can be played twice. */
export class Dice {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  }

  /** A whole number from 0 up to `limit`, by xorshift. */
  below(limit: number): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * limit);
  }

  id(): string {
    return Array.from({ length: 3 }, () =>
      this.below(36 ** 5)
        .toString(36)
        .padStart(5, '0'),
    ).join('');
  }

  /** Unique text of about that many tokens, in lines. */
  prose(tokens: number): string {
    let text = this.id();
    while (text.length < 4 * tokens) text += (this.below(12) ? ' ' : '\n') + VOCABULARY[this.below(VOCABULARY.length)];
    return text;
  }

  shuffle<Item>(items: readonly Item[]): Item[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.below(left.length), 1));
  }
}

export const textBlock = (text: string): TextBlock => ({ type: 'text', text });

/** Marks the end of the system prompt and the last block, as a careful client does. */
export function carefully(request: AgentRequest, ttl?: Ttl): AgentRequest {
  for (const block of [request.system.at(-1), request.messages.at(-1)?.content.at(-1)]) {
    if (block) block.cache_control = ttl ? { type: 'ephemeral', ttl } : { type: 'ephemeral' };
  }
  return request;
}

/** A made-up agent: tools, a system prompt, and a history that its script adds to. */
export class Agent {
  readonly dice: Dice;
  model = 'claude-opus-5-5';
  tools: Tool[];
  system: TextBlock[];
  messages: Message[];

  constructor(seed: number, { tools = 8, systemTokens = 3000 }: { tools?: number; systemTokens?: number } = {}) {
    this.dice = new Dice(seed);
    this.tools = Array.from({ length: tools }, () => this.newTool());
    this.system = [textBlock(this.dice.prose(systemTokens))];
    this.messages = [{ role: 'user', content: [textBlock(this.dice.prose(100))] }];
  }

  newTool(name: string = `tool_${this.dice.id().slice(0, 8)}`): Tool {
    const parameter = (): object => ({ type: 'string', description: this.dice.prose(15) });
    const properties = { target: parameter(), pattern: parameter(), depth: parameter() };
    return { name, description: this.dice.prose(200), input_schema: { type: 'object', properties } };
  }

  /** Adds a tool call and its result. */
  callTool(resultTokens = 800): this {
    const { dice } = this;
    const id = `toolu_${dice.id()}`;
    const input = { target: dice.prose(8), pattern: '*', depth: '2' };
    const name = this.tools[0]?.name ?? 'search';
    this.messages.push(
      { role: 'assistant', content: [textBlock(dice.prose(20)), { type: 'tool_use', id, name, input }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: dice.prose(resultTokens) }] },
    );
    return this;
  }

  /** Adds an answer and what the user says to it. */
  chat(userTokens = 200): this {
    this.messages.push(
      { role: 'assistant', content: [textBlock(this.dice.prose(120))] },
      { role: 'user', content: [textBlock(this.dice.prose(userTokens))] },
    );
    return this;
  }

  /** A copy of the next request, without markers. */
  request(): AgentRequest {
    const { model, system, tools, messages } = this;
    return structuredClone({ model, max_tokens: 1024, system, tools, messages });
  }
}
