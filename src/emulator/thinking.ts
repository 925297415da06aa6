import { createHash } from 'node:crypto';
import type { BetaInputTransformation } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { childrenOf, expandResult, isThinking, sortedJson, unmark } from './blocks.ts';
import type { Part } from './parts.ts';
import { refuse } from './refusal.ts';
import type { Block, Turn } from './request.ts';

/** A signature is this mark, a digest of the prefix, a digest of the previous signature, and a serial number. */
const MARK = 'EmuSig01';
const DIGEST_CHARS = 24;

export interface BindingRules {
  onMismatch: 'error' | 'drop_block' | 'allow' | 'unchecked';
  /** Refuse signatures that no emulator made. */
  strict: boolean;
}

const signatureOf = ({ signature, data }: Block) => [signature, data].find((value) => typeof value === 'string');

/** Edge whitespace and blank text blocks are not bound. */
function trimmed(block: Block): Block[] {
  if (block.type === 'text') return block.text?.trim() ? [{ ...block, text: block.text.trim() }] : [];
  if (block.type !== 'tool_result') return [block];
  return [{ ...block, content: childrenOf(expandResult(block)).flatMap(trimmed) }];
}

/** The API counts messages after merging system messages and neighbours of one role. */
function mergedPath(parts: Part[], { path, turn }: Part): string {
  const upTo = parts.slice(0, parts.findIndex((part) => part.turn === turn) + 1);
  const roles = upTo.flatMap((part) => (part.turn && part.turn.role !== 'system' ? part.turn.role : []));
  return path.replace(/\d+/, String(roles.filter((role, index) => role !== roles[index - 1]).length - 1));
}

/** Walks one conversation, checking the thinking that it replays and then signing the reply's. */
export class ThinkingBinding {
  readonly transformations: BetaInputTransformation[] = [];
  /** Thinking stays out of this hash, since the oldest or the newest may be dropped. `#link` catches gaps. */
  readonly #prefix = createHash('sha256');
  readonly #parts: Part[];
  readonly #rules: BindingRules;
  #previous: string | undefined;
  #shown: Part[] | undefined;

  constructor(parts: Part[], rules: BindingRules) {
    this.#parts = parts;
    this.#rules = rules;
  }

  /** Returns the parts that the model is shown. Hashing waits until this is called, as many requests never think. */
  check(): Part[] {
    this.#shown ??= this.#walk(this.#parts, this.#rules);
    return this.#shown;
  }

  #walk(parts: Part[], { onMismatch, strict }: BindingRules): Part[] {
    const tools = parts.filter(({ section, hidden }) => section === 'tools' && !hidden);
    this.#prefix.update(
      tools
        .map(({ block }) => sortedJson(block))
        .sort()
        .join(),
    );
    return parts.filter((part) => {
      const { section, block, path, hidden, turn, loads = [] } = part;
      if (section === 'tools' || hidden === 'attribution') return true;
      if (!isThinking(block)) {
        this.#absorb([block, ...loads], turn);
        return true;
      }
      const signature = signatureOf(block) ?? '';
      const invalid = () => `${mergedPath(parts, part)}: Invalid \`signature\` in \`thinking\` block.`;
      const ours = signature.startsWith(MARK);
      if (!ours && strict) refuse(invalid());
      if (ours && onMismatch !== 'unchecked' && !this.#matches(signature)) {
        if (onMismatch === 'error') refuse(`${invalid()} The block is bound to a different conversation.`);
        const type = onMismatch === 'allow' ? 'thinking_mismatch_allowed' : 'thinking_dropped';
        this.transformations.push({ type, path, reason: 'prefix_binding_mismatch' });
        if (onMismatch === 'drop_block') return false;
      }
      this.#previous = signature;
      return true;
    });
  }

  sign(reply: Block[], serial: string): Block[] {
    if (!reply.some(isThinking)) return reply;
    this.check();
    return reply.map((block) => {
      if (!isThinking(block)) {
        this.#absorb([unmark(block)], { role: 'assistant' });
        return block;
      }
      this.#previous = signatureOf(block) ?? MARK + this.#digest() + this.#link() + serial;
      return block.type === 'thinking' ? { ...block, signature: this.#previous } : block;
    });
  }

  #absorb(blocks: Block[], turn: Turn | undefined): void {
    for (const block of blocks.flatMap(trimmed)) this.#prefix.update(sortedJson([turn?.role, turn?.clear_at, block]));
  }

  #matches(signature: string): boolean {
    return signature.startsWith(MARK + this.#digest() + (this.#previous === undefined ? '' : this.#link()));
  }

  #digest(): string {
    return this.#prefix.copy().digest('base64').slice(0, DIGEST_CHARS);
  }

  #link(): string {
    return createHash('sha256')
      .update(this.#previous ?? '')
      .digest('base64')
      .slice(0, DIGEST_CHARS);
  }
}
