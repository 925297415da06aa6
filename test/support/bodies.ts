import type { Dice } from '../../src/demo/agent.ts';
import { escaped, pick, Raw, some } from './spelling.ts';

type Json = Record<string, unknown>;

/** Words that mean something to the index, and must not inside user data. */
const KEYS = 'cache_control type text source data input defer_loading id role content a b 2 10 é "\\ 設'.split(' ');
const NUMBERS = ['0', '-0', '1.0', '1E+2', '-3.5e-7', '9007199254740993', '123456789012345678901234567890'];
const ODD_TEXTS = [
  '',
  ' ',
  '\n\t',
  '\\',
  '\\\\"',
  '\ud83d',
  '😀 設定',
  '","cache_control":{"type":"ephemeral"}}',
  '\u3000',
];

/** Makes valid requests out of every shape of block that the SDK has, with awkward content. */
export class Bodies {
  readonly #dice: Dice;

  constructor(dice: Dice) {
    this.#dice = dice;
  }

  text(): unknown {
    const dice = this.#dice;
    return pick<() => unknown>(dice, [
      () => pick(dice, ODD_TEXTS),
      () => new Raw(escaped(pick(dice, ODD_TEXTS))),
      () => some(dice, 60, () => pick(dice, ['\\', '"', 'x', 'x'.repeat(23)])).join(''),
      () => ' '.repeat(dice.below(2)) + '\n'.repeat(500 + dice.below(30)),
      () => dice.prose(dice.below(30)),
      () => dice.prose(dice.below(500)),
    ])();
  }

  data(depth = 0): Json {
    const dice = this.#dice;
    const value = (): unknown =>
      pick<() => unknown>(dice, [
        () => new Raw(pick(dice, NUMBERS)),
        () => pick(dice, [true, false, null, [], {}, { type: 'ephemeral' }, ...ODD_TEXTS]),
        () => (depth < 2 ? this.data(depth + 1) : dice.id()),
        () => (depth < 2 ? some(dice, 2, () => this.data(depth + 1)) : dice.id()),
        () => (dice.below(20) ? dice.id() : new Raw(`${'['.repeat(200)}${']'.repeat(200)}`)),
      ])();
    return Object.fromEntries(some(dice, 4, () => [pick(dice, KEYS), value()]));
  }

  tool(): Json {
    const dice = this.#dice;
    if (dice.below(8) === 0) {
      return { type: 'mcp_toolset', mcp_server_name: dice.id(), configs: { [pick(dice, KEYS)]: { enabled: true } } };
    }
    return {
      name: dice.id(),
      description: dice.prose(dice.below(300)),
      input_schema: { type: 'object', properties: this.data() },
      input_examples: dice.below(3) ? undefined : [this.data()],
      defer_loading: pick(dice, [undefined, undefined, undefined, false, true]),
    };
  }

  #textBlock = (): Json => ({ type: 'text', text: this.text() });
  #nested = (): Json => ({
    ...this.#textBlock(),
    cache_control: this.#dice.below(12) ? undefined : { type: 'ephemeral' },
  });

  #blocks(role: string): (() => Json)[] {
    const dice = this.#dice;
    const [id, nested] = [dice.id(), () => some(dice, 2, this.#nested)];
    if (role === 'system') {
      return [
        () => ({ type: 'tool_addition', tool: { type: 'tool_definition', definition: this.tool() } }),
        () => ({ type: 'tool_removal', tool: { type: 'tool_reference', name: id } }),
      ];
    }
    if (role === 'assistant') {
      return [
        () => ({ type: 'tool_use', id, name: 'read', input: this.data() }),
        () => ({
          type: pick(dice, ['tool_use', 'server_tool_use', 'mcp_tool_use']),
          id,
          name: 'x',
          input: this.data(),
        }),
        () => ({ type: 'thinking', thinking: this.text(), signature: id }),
        () => ({ type: 'redacted_thinking', data: id }),
        () => ({ type: 'compaction', content: this.text(), signature: pick(dice, [id, null]) }),
        () => ({ type: 'fallback', from: { model: 'a' }, to: { model: 'b' }, trigger: this.data() }),
        () => ({ type: 'mcp_tool_listing', mcp_server_name: id, tools: [{ name: id, input_schema: this.data() }] }),
      ];
    }
    return [
      () => ({ type: 'tool_result', tool_use_id: id, content: dice.below(2) ? this.text() : nested() }),
      () => ({ type: 'image', source: { type: 'base64', media_type: 'image/png', data: id } }),
      () => ({ type: 'document', source: { type: 'content', content: nested() } }),
      () => ({ type: 'search_result', source: id, title: id, content: nested() }),
    ];
  }

  message(role: string): Json {
    const dice = this.#dice;
    const block = () => pick(dice, [this.#textBlock, ...this.#blocks(role)])();
    return {
      role,
      content: dice.below(5) ? [block(), ...some(dice, 2, block)] : this.text(),
      clear_at: role === 'system' ? pick(dice, [undefined, null, 'never', 'next_user_message']) : undefined,
    };
  }

  /** The requests of one conversation, whose client moves its markers and shuffles its tools at will. */
  *conversation(turns: number): Generator<Json> {
    const dice = this.#dice;
    const tools = some(dice, 4, () => this.tool());
    const system = pick(dice, [
      undefined,
      dice.prose(700),
      [{ type: 'text', text: dice.prose(700) }, this.#textBlock()],
    ]);
    const messages = [this.message('user')];
    for (let turn = 0; turn < turns; turn++) {
      const marker = pick(dice, [
        { type: 'ephemeral' },
        { type: 'ephemeral', ttl: '1h' },
        { ttl: '5m', type: 'ephemeral' },
        null,
      ]);
      const rarity = pick(dice, [4, 12, 1000]);
      const marked = (blocks: unknown) =>
        Array.isArray(blocks)
          ? blocks.map((block) => (dice.below(rarity) ? block : { ...block, cache_control: marker }))
          : blocks;
      yield {
        model: 'claude-opus-5-5',
        messages: messages.map((message) => ({ ...message, content: marked(message.content) })),
        system: marked(system),
        tools: marked(dice.below(2) ? tools : dice.shuffle(tools)),
        cache_control: dice.below(6) ? undefined : marker,
        metadata: { user_id: new Raw(pick(dice, NUMBERS)) },
      };
      messages.push(this.message('assistant'), this.message('user'));
      if (dice.below(3) === 0) messages.push(this.message('system'));
    }
  }
}
