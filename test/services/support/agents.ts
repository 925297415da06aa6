import type { BetaMessageParam, MessageCreateParamsBase } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { sender } from '../../support/rig.ts';

type Params = Omit<MessageCreateParamsBase, 'stream'>;
/** What an agent does to the careful request of each turn. */
export type Habit = (careful: Params, turn: number) => Partial<Params>;

/** A conversation ends after this many, and a new one starts. */
const TURNS = 20;

export const filler = (label: string, tokens: number): string => `${label} `.padEnd(4 * tokens, 'lorem ipsum ');

export const tool = (name: string) => ({
  name,
  description: filler(name, 200),
  input_schema: { type: 'object' as const },
});

/** A tool loop of about 25,000 tokens, through the real SDK. Each call of the result plays one turn. */
export function agent(proxyUrl: string, client: string, habit: Habit = () => ({})): () => Promise<void> {
  const { send } = sender(`${proxyUrl}/c/${client}`, `made-up-${client}`);
  let messages: BetaMessageParam[] = [];
  let played = 0;
  return async () => {
    const turn = played++;
    if (turn % TURNS === 0) messages = [{ role: 'user', content: filler(`Task ${turn}.`, 3000) }];
    const careful: Params = {
      model: 'claude-opus-5-5',
      max_tokens: 100,
      tools: ['read', 'write', 'search'].map(tool),
      system: [{ type: 'text', text: filler('Rules.', 20_000), cache_control: { type: 'ephemeral' } }],
      messages,
      cache_control: { type: 'ephemeral' },
    };
    const { content } = await send({ ...careful, ...habit(careful, turn) });
    const results = content
      .filter((block) => block.type === 'tool_use')
      .map(({ id }) => ({ type: 'tool_result' as const, tool_use_id: id, content: filler(id, 500) }));
    messages = [...messages, { role: 'assistant', content }, { role: 'user', content: results }];
  };
}
