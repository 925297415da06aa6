import { Agent, carefully, type Dice, textBlock } from '../../src/demo/agent.ts';

export const MODEL = 'claude-opus-5-5';

/** A request, with the tokens that the API would read and write for it. */
export interface Ask {
  body: Buffer;
  read: number;
  written: number;
}

/** What the user's side of each turn holds. `blocks` must give the same for the same tag, and differ for another. */
export interface Material {
  blocks(tag: string, pick: number): object[];
  /** For what is not billed by its length. */
  tokens?: number;
}

/** Tool results whose content is drawn from a pool, since making text would take longer than relaying it. */
export function results(make: () => string): Material {
  const pool = Array.from({ length: 61 }, make);
  return { blocks: (tag, pick) => [resultOf(tag, `${tag}\n${pool[pick % pool.length]}`)] };
}

export const resultOf = (tag: string, content: unknown) => ({
  type: 'tool_result',
  tool_use_id: `toolu_${tag}`,
  content,
});

export interface Habits {
  shufflesTools?: boolean;
  shufflesKeys?: boolean;
  hasClock?: boolean;
}

const BYTES_A_TOKEN = 4;
const MARKER = Buffer.from(',"cache_control":{"type":"ephemeral"}}]}');
const END_OF_TURN = '}]}'.length;
const encode = (value: unknown) => Buffer.from(JSON.stringify(value));
const reversed = (fields: object) => Object.fromEntries(Object.entries(fields).reverse());

/** The tools and system prompt that an agent's conversations share. */
export class Head {
  readonly dice: Dice;
  readonly tokens: number;
  readonly habits: Habits;
  isCached = false;
  readonly #agent: Agent;
  readonly #first: Buffer;

  constructor(seed: number, size: { tools: number; systemTokens: number }, habits: Habits = {}) {
    this.#agent = new Agent(seed, size);
    this.#agent.tools[0]!.name = 'Read';
    this.dice = this.#agent.dice;
    this.habits = habits;
    this.#first = this.#encode(0, {});
    this.tokens = Math.round(this.#first.length / BYTES_A_TOKEN);
  }

  /** The end of a request, from the bracket that closes its messages: most clients put these fields last. */
  bytesAt(turn: number) {
    return Object.keys(this.habits).length > 0 ? this.#encode(turn, this.habits) : this.#first;
  }

  #encode(turn: number, { shufflesTools, shufflesKeys, hasClock }: Habits) {
    let { system, tools } = carefully(this.#agent.request());
    if (hasClock) system[0]!.text = `Time: ${new Date(turn * 7000).toISOString()}\n${system[0]!.text}`;
    if (shufflesTools) tools = this.dice.shuffle(tools);
    for (const { input_schema: schema } of shufflesKeys ? tools : []) {
      if (this.dice.below(2)) schema.properties = reversed(schema.properties as object);
    }
    return Buffer.from(`],${JSON.stringify({ system, tools }).slice(1)}`);
  }
}

interface Turn {
  /** The assistant's message, in each order of keys that the client uses. */
  calls: Buffer[];
  answer: Buffer;
  tokens: number;
}

/** A careful client's tool loop, put together from bytes. The same id always gives the same history. */
export class Conversation {
  readonly #head: Head;
  readonly #id: number;
  readonly #material: Material;
  readonly #start: Buffer;
  readonly #turns: Turn[] = [];
  #cached: number | undefined;

  /** It has `turns` behind it. If `wasSent`, the last of them was its latest request. */
  constructor(head: Head, id: number, material: Material, turns: number, wasSent = false) {
    this.#head = head;
    this.#id = id;
    this.#material = material;
    const task = { role: 'user', content: [textBlock(`Task ${id}: ${'find out why the build fails. '.repeat(10)}`)] };
    const fields = { model: MODEL, max_tokens: 1024, stream: true, messages: [task] };
    this.#start = encode(fields).subarray(0, -']}'.length);
    while (this.#turns.length < turns) this.#grow();
    if (wasSent) this.#cached = this.#tokens();
  }

  /** Adds a turn, and gives the request that follows it. */
  next(): Ask {
    const head = this.#head;
    this.#grow();
    const pieces = [this.#start];
    for (const { calls, answer } of this.#turns) pieces.push(calls[head.dice.below(calls.length)]!, answer);
    pieces.push(pieces.pop()!.subarray(0, -END_OF_TURN), MARKER, head.bytesAt(this.#turns.length));
    const read = this.#cached ?? (head.isCached ? head.tokens : 0);
    this.#cached = this.#tokens();
    head.isCached = true;
    return { body: Buffer.concat(pieces), read, written: this.#cached - read };
  }

  #tokens() {
    return this.#turns.reduce((sum, { tokens }) => sum + tokens, this.#head.tokens + 100);
  }

  #grow() {
    const turn = this.#turns.length;
    const tag = `${String(this.#id).padStart(12, '0')}x${String(turn).padStart(11, '0')}`;
    const input = { target: `src/${tag}.ts`, pattern: '*', depth: '2' };
    const message = (role: string, content: object[]) => Buffer.from(`,${JSON.stringify({ role, content })}`);
    const calls = (this.#head.habits.shufflesKeys ? [input, reversed(input)] : [input]).map((spelled) =>
      message('assistant', [
        textBlock('Reading on.'),
        { type: 'tool_use', id: `toolu_${tag}`, name: 'Read', input: spelled },
      ]),
    );
    const answer = message('user', this.#material.blocks(tag, 7 * this.#id + turn));
    const tokens = this.#material.tokens ?? Math.round((calls[0]!.length + answer.length) / BYTES_A_TOKEN);
    this.#turns.push({ calls, answer, tokens });
  }
}

/** Any request of any of a fleet's conversations, of 15 KB and up, with no memory of them kept here. */
export function fleet(): (id: number, turn: number) => Ask {
  const head = new Head(0, { tools: 4, systemTokens: 1500 });
  const material = results(() => head.dice.prose(200));
  return (id, turn) => new Conversation(head, id, material, 2 + turn, turn > 0).next();
}
