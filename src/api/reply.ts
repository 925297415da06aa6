import { arrayOf, isRecord, recordOf, stringOf } from './json.ts';
import { addTokens, NO_TOKENS, promptTokens, type Surcharges, type Tokens } from './pricing.ts';

type Usage = Record<string, unknown>;

const count = (value: unknown): number => (typeof value === 'number' && value > 0 && value < 2 ** 40 ? value : 0);

function tokensOf(usage: Usage): Tokens {
  const split = recordOf(usage.cache_creation);
  const [write5m, write1h] = [count(split.ephemeral_5m_input_tokens), count(split.ephemeral_1h_input_tokens)];
  return {
    read: count(usage.cache_read_input_tokens),
    // A stream's split can fall short of its final total, by the server's own 5m writes.
    write5m: Math.max(write5m, count(usage.cache_creation_input_tokens) - write1h),
    write1h,
    uncached: count(usage.input_tokens),
    output: count(usage.output_tokens),
  };
}

interface Pass {
  type: string;
  model: string | undefined;
  tokens: Tokens;
}

const passOf = (usage: Usage): Pass => ({
  type: stringOf(usage.type) ?? 'message',
  model: stringOf(usage.model),
  tokens: tokensOf(usage),
});

/** What a Messages reply says about itself, gathered from stream events or from a whole message. Holds no content. */
export class Reply {
  id: string | undefined;
  model: string | undefined;
  stopReason: string | undefined;
  /** The last tool that it called. */
  pendingTool: string | undefined;
  /** What context editing cleared, in a form that can be compared with the previous turn's. */
  appliedEdits = '';
  missReason: string | undefined;
  /** Of its last thinking block. */
  signature: string | undefined;
  started = false;
  hasContent = false;
  complete = false;
  /** The body ended before it had said anything that could be read. */
  cutShort = false;
  /** The type of an `error` event. */
  error: string | undefined;
  readonly #usage: Usage = {};
  #opening: Tokens | undefined;
  #passes: Pass[] | undefined;

  event(event: unknown): void {
    const fields = recordOf(event);
    if (fields.type === 'message_start') {
      this.#absorb(recordOf(fields.message));
      this.#opening = tokensOf(this.#usage);
      this.started = true;
    } else if (fields.type === 'message_delta') {
      this.#absorb(fields);
      this.#absorb(recordOf(fields.delta));
    } else if (fields.type === 'content_block_start') this.#block(fields.content_block);
    else if (fields.type === 'content_block_delta') this.signature = stringOf(recordOf(fields.delta).signature);
    else if (fields.type === 'message_stop') this.complete = true;
    else if (fields.type === 'error') this.error = stringOf(recordOf(fields.error).type)?.slice(0, 64) ?? 'error';
  }

  message(message: unknown): void {
    const fields = recordOf(message);
    this.#absorb(fields);
    for (const block of arrayOf(fields.content)) this.#block(block);
    this.started = this.complete = isRecord(fields.usage);
  }

  get surcharges(): Surcharges {
    return { speed: stringOf(this.#usage.speed), inferenceGeo: stringOf(this.#usage.inference_geo) };
  }

  /** Every pass that is billed. The top-level usage leaves out compaction, advisors and a refused first attempt. */
  get passes(): readonly Pass[] {
    if (this.#passes) return this.#passes;
    const iterations = arrayOf(this.#usage.iterations);
    return (this.#passes = iterations.length > 0 ? iterations.map(recordOf).map(passOf) : [passOf(this.#usage)]);
  }

  get total(): Tokens {
    return this.passes.reduce((sum, { tokens }) => addTokens(sum, tokens), NO_TOKENS);
  }

  /** How the cache met the request as it was sent. `summed` when server tools' rounds cannot be told apart. */
  get prompt(): { tokens: Tokens; summed: boolean } {
    const { passes } = this;
    const served =
      passes.find(({ type }) => type === 'fallback_message') ?? passes.find(({ type }) => type === 'message');
    const tokens = served?.tokens ?? tokensOf(this.#usage);
    const searched = Object.values(recordOf(this.#usage.server_tool_use)).some(count);
    const opening = this.#opening && promptTokens(this.#opening) > 0 ? this.#opening : undefined;
    if (arrayOf(this.#usage.iterations).length > 0) return { tokens, summed: false };
    // Each further round reads the prompt again, which shows as a total well past the opening one.
    if (opening && (searched || (opening.read > 0 && tokens.read >= 2 * opening.read))) {
      return { tokens: opening, summed: false };
    }
    return { tokens, summed: searched };
  }

  #block(block: unknown): void {
    const { type, name, signature, to } = recordOf(block);
    this.signature = stringOf(signature) || this.signature;
    this.hasContent = true;
    if (type === 'tool_use') this.pendingTool = stringOf(name)?.slice(0, 128);
    // A stream that falls back midway has already named the model that refused.
    if (type === 'fallback') this.model = stringOf(recordOf(to).model)?.slice(0, 128) ?? this.model;
  }

  #absorb(fields: Record<string, unknown>): void {
    this.id ??= stringOf(fields.id)?.slice(0, 128);
    this.model = stringOf(fields.model)?.slice(0, 128) ?? this.model;
    this.stopReason = stringOf(fields.stop_reason)?.slice(0, 64) ?? this.stopReason;
    this.missReason = stringOf(recordOf(recordOf(fields.diagnostics).cache_miss_reason).type) ?? this.missReason;
    const edits = arrayOf(recordOf(fields.context_management).applied_edits).map(recordOf);
    if (edits.length > 0) this.appliedEdits = edits.map((edit) => count(edit.cleared_input_tokens)).join('+');
    const usage = recordOf(fields.usage);
    for (const name in usage) if (usage[name] !== null && name !== '__proto__') this.#usage[name] = usage[name];
    this.#passes = undefined;
  }
}
