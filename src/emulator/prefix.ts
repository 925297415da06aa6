import { createHash } from 'node:crypto';
import type { Ttl } from '../api/cache.ts';
import { inFamily } from './betas.ts';
import { changedTool, childrenOf, expandResult, sortedJson } from './blocks.ts';
import type { ModelTraits } from './model-traits.ts';
import type { Part } from './parts.ts';
import type { Block, MessagesRequest } from './request.ts';
import { sumTokens } from './tokens.ts';

/** The prompt from its start to the end of one block. */
export interface Prefix {
  key: string;
  tokens: number;
  /** What the lookback counts. The blocks of a collapsed run share one. */
  position: number;
  ttl: Ttl | undefined;
}

export interface KeyRules {
  /** Adjacent `tool_use` blocks are one lookback position, and so are adjacent `tool_result` blocks. */
  collapseRuns: boolean;
  /** Where a string has the same key as one text block. `messages` leaves out `system` and tool results. */
  stringEqualsBlock: 'everywhere' | 'messages' | 'nowhere';
  /** Betas whose presence is in the key from the system prompt on. A name without a date covers every version. */
  keyedBetas: readonly string[];
}

export interface PrefixInput {
  workspace: string;
  request: MessagesRequest;
  parts: Part[];
  betas: string[];
  model: ModelTraits;
}

const ORDERED_FIELDS = ['input', 'input_schema'];
const DEFAULT_EFFORT = 'high';

/** These are listed among the tools, but the API renders them with the system prompt. */
const isWebTool = ({ section, block }: Part) => section === 'tools' && /^web_(search|fetch)_/.test(block.type ?? '');

/** What enters the key ahead of each section, so that a change to it loses that section and those after it. */
function settingsAhead({ workspace, request, parts, betas, model }: PrefixInput, rules: KeyRules, webTools: Block[]) {
  const { thinking, output_config, tool_choice } = request;
  const anyBlock = (test: (block: Block) => unknown) =>
    parts.some(({ block }) => test(block) || childrenOf(block).some(test));
  const reasoning = [thinking?.type ?? 'disabled', thinking?.budget_tokens, output_config?.effort ?? DEFAULT_EFFORT];
  const hasTools =
    parts.some((part) => part.section === 'tools' && !part.hidden && !isWebTool(part)) ||
    anyBlock((block) => changedTool(block).definition);
  return {
    tools: [workspace, request.model, hasTools, model.settingsFirst && reasoning],
    system: [
      request.speed === 'fast',
      betas.filter((beta) => rules.keyedBetas.some((family) => inFamily(beta, family))),
      webTools,
      anyBlock(({ citations }) => (citations as Block | undefined)?.enabled),
      output_config?.format,
    ],
    messages: [
      [tool_choice?.type ?? 'auto', tool_choice?.name, tool_choice?.disable_parallel_tool_use ?? false],
      anyBlock(({ type }) => type === 'image'),
      reasoning,
      output_config?.task_budget,
    ],
  };
}

function spell({ section, block, turn, fromString, loads = [] }: Part, { stringEqualsBlock }: KeyRules): string {
  const everywhere = stringEqualsBlock === 'everywhere';
  const formIgnored = everywhere || (stringEqualsBlock === 'messages' && section === 'messages');
  const form = !formIgnored && fromString;
  return sortedJson([turn?.role, form, everywhere ? expandResult(block) : block, loads], ORDERED_FIELDS);
}

/** One prefix for each block that the model sees, shortest first. */
export function prefixesOf(input: PrefixInput, rules: KeyRules): Prefix[] {
  const webTools = input.parts.filter((part) => isWebTool(part) && !part.hidden).map(({ block }) => block);
  const settings = settingsAhead(input, rules, webTools);
  const unopened: Part['section'][] = ['tools', 'system', 'messages'];
  const hash = createHash('sha256');
  const prefixes: Prefix[] = [];
  let tokens = 0;
  let position = 0;
  let previous: Block | undefined;

  for (const part of input.parts) {
    const { block, hidden, ttl, loads = [] } = part;
    if ((hidden && hidden !== 'settings') || isWebTool(part)) {
      const last = prefixes.at(-1);
      if (last) last.ttl ??= ttl;
      continue;
    }
    for (const section of unopened.splice(0, unopened.indexOf(part.section) + 1)) {
      hash.update(sortedJson(settings[section]));
      if (section === 'system') tokens += sumTokens(webTools);
    }
    hash.update(spell(part, rules));
    if (hidden) continue;
    const inRun = block.type === previous?.type && (block.type === 'tool_use' || block.type === 'tool_result');
    if (!(inRun && rules.collapseRuns)) position++;
    tokens += sumTokens([block, ...loads]);
    prefixes.push({ key: hash.copy().digest('base64'), tokens, position, ttl });
    previous = block;
  }
  return prefixes;
}
