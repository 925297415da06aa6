import type { Outline } from '../conversation/outline.ts';
import type { Head, ToolFacts } from '../conversation/records.ts';
import type { Block } from '../prompt/block.ts';
import type { Hash } from '../prompt/hash.ts';
import { KEYED_PARAMS } from '../prompt/params.ts';
import { pathAt } from '../prompt/paths.ts';
import type { Layout } from '../prompt/prompt.ts';
import type { Difference } from '../telemetry/record.ts';
import type { BreakCause, ChangeKind } from './causes.ts';
import { structuralChange } from './history-change.ts';
import { compareBlocks, type TextChange } from './text-change.ts';

/** Two requests as they went upstream. */
export interface Comparison {
  before: { head: Head; tools: readonly ToolFacts[] | undefined; outline: Outline | undefined; blockCount: number };
  after: { head: Head; blocks: readonly Block[]; layout: Layout };
  /** A block's parsed JSON, if it is still at hand. */
  textOf: (hash: Hash) => unknown;
}

export interface Located {
  difference: Difference;
  /** The first position that it takes out of the cache. Absent if it is not known to be in the key. */
  position?: number;
  excerpt?: TextChange['excerpt'];
}

const MAX_NAMES = 20;

export function valueChange(
  cause: BreakCause,
  path: string,
  from: string | undefined,
  to: string | undefined,
): Difference {
  if (from?.startsWith('#') || to?.startsWith('#')) return { cause, path, summary: `${path} changed` };
  return { cause, path, from, to, summary: `${path} changed from ${from ?? 'unset'} to ${to ?? 'unset'}` };
}

function blockChange(
  cause: BreakCause,
  position: number,
  block: string,
  kind: ChangeKind | undefined,
  text?: TextChange,
): Located {
  const path = block + (text?.path ?? '');
  const named = kind ?? text?.kind;
  const at = text?.offset === undefined ? '' : ` at byte ${text.offset}`;
  const summary = `${path} changed${at}${named && named !== 'text' ? ` (${named.replaceAll('_', ' ')})` : ''}`;
  return { position, excerpt: text?.excerpt, difference: { cause, summary, path, offset: text?.offset, kind: named } };
}

function toolDifferences({ before, after, textOf }: Comparison): Located[] {
  const { blocks, layout } = after;
  if (before.head.tools === after.head.tools) return [];
  if (!before.tools)
    return [{ position: 0, difference: { cause: 'tools_edited', summary: 'tools changed', path: 'tools' } }];
  const earlier = before.tools;
  const tools = blocks.slice(0, layout.toolCount).map(toolFacts);
  const moved = tools.findIndex(({ hash, order }, at) => hash !== earlier[at]?.hash || order !== earlier[at].order);
  const position = moved < 0 ? tools.length : moved;
  const [byName, namesNow] = [
    new Map(earlier.map((tool) => [tool.name, tool])),
    new Set(tools.map(({ name }) => name)),
  ];
  const spellings = new Map(earlier.map(({ hash, order }) => [hash, order]));
  const pathOf = (tool: ToolFacts): string =>
    pathAt(
      layout,
      layout.blocks.findIndex(({ hash }) => hash === tool.hash),
    );
  const found: Located[] = [];
  const list = (cause: BreakCause, verb: string, changed: readonly ToolFacts[], path: string): void => {
    const names = changed.slice(0, MAX_NAMES).map(({ name }) => name);
    const more = changed.length > 3 ? ` and ${changed.length - 3} more` : '';
    const summary = `${changed.length === 1 ? 'tool' : 'tools'} ${verb}: ${names.slice(0, 3).join(', ')}${more}`;
    found.push({ position, difference: { cause, summary, path, tools: names } });
  };

  const added = tools.filter(({ name }) => !byName.has(name));
  const removed = earlier.filter(({ name }) => !namesNow.has(name));
  const edited = tools.filter(({ name, hash, order }) => byName.has(name) && spellings.get(hash) !== order);
  if (added[0]) list('tools_added', 'added', added, pathOf(added[0]));
  if (removed[0]) list('tools_removed', 'removed', removed, `tools[${earlier.indexOf(removed[0])}]`);
  if (edited[0]) {
    const [tool] = edited;
    const text = compareBlocks(textOf(byName.get(tool.name)!.hash), textOf(tool.hash));
    const change = blockChange(
      'tools_edited',
      position,
      pathOf(tool),
      spellings.has(tool.hash) ? 'key_order' : undefined,
      text,
    );
    const names = edited.slice(0, MAX_NAMES).map(({ name }) => name);
    found.push({
      ...change,
      difference: { ...change.difference, tools: names, summary: `tool ${tool.name}: ${change.difference.summary}` },
    });
  }
  const kept = earlier.filter(({ name }) => namesNow.has(name));
  const displaced = tools.filter(({ name }) => byName.has(name)).filter(({ name }, at) => name !== kept[at]?.name);
  if (displaced[0] || found.length === 0) list('tools_reordered', 'moved', displaced, pathAt(layout, position));
  return found;
}

function systemDifference({ before, after, textOf }: Comparison): Located[] {
  const [earlier, system] = [before.head.system, after.head.system];
  let index = 0;
  while (index < system.length && system[index] === earlier[index]) index++;
  if (index === system.length && index === earlier.length) return [];
  const position = after.layout.toolCount + index;
  const path =
    index < system.length ? pathAt(after.layout, position) : `system[${index + Number(after.layout.attributed)}]`;
  const [was, is] = [earlier[index], system[index]];
  if (was === undefined || was === system[index + 1])
    return [blockChange('system_changed', position, path, 'block_added')];
  if (is === undefined || is === earlier[index + 1])
    return [blockChange('system_changed', position, path, 'block_removed')];
  return [blockChange('system_changed', position, path, undefined, compareBlocks(textOf(was), textOf(is)))];
}

function historyDifference({
  before: { outline, blockCount },
  after: { blocks, layout },
  textOf,
}: Comparison): Located[] {
  if (!outline) return [];
  const messages = blocks.slice(layout.headCount);
  const count = Math.min(blockCount, outline.length);
  let index = 0;
  while (
    index < count &&
    outline.hash(index) === messages[index]?.hash &&
    outline.order(index) === messages[index]!.order
  )
    index++;
  if (index === count) return [];
  const kind = structuralChange(outline, messages, index);
  const isInPlace = kind === undefined || kind === 'result_cleared';
  const text = isInPlace ? compareBlocks(textOf(outline.hash(index)), textOf(messages[index]!.hash)) : undefined;
  const position = layout.headCount + index;
  return [blockChange('history_changed', position, pathAt(layout, position), kind, text)];
}

function paramDifferences({ before, after }: Comparison, names: readonly string[], position?: number): Located[] {
  const [earlier, params] = [before.head.params, after.head.params];
  return names
    .filter((name) => earlier[name] !== params[name])
    .map((name) => ({ position, difference: valueChange('params_changed', name, earlier[name], params[name]) }));
}

function betaDifference({ before, after }: Comparison): Located[] {
  const dropped = before.head.betas.filter((beta) => !after.head.betas.includes(beta)).join(', ');
  const added = after.head.betas.filter((beta) => !before.head.betas.includes(beta)).join(', ');
  if (!dropped && !added) return [];
  const summary = [dropped && `beta dropped: ${dropped}`, added && `beta added: ${added}`].filter(Boolean).join('; ');
  return [
    {
      difference: {
        cause: 'betas_changed',
        summary,
        path: 'anthropic-beta',
        from: dropped || undefined,
        to: added || undefined,
      },
    },
  ];
}

export const toolFacts = ({ name, hash, order, spelling }: Block): ToolFacts => ({
  name: name ?? 'unnamed',
  hash,
  order,
  spelling,
});

/** Every difference, in prefix order. */
export function differencesOf(comparison: Comparison): Located[] {
  const { before, after } = comparison;
  const { toolCount, headCount } = after.layout;
  const keyed = [...KEYED_PARAMS.system, ...KEYED_PARAMS.messages];
  const suspects = Object.keys({ ...before.head.params, ...after.head.params }).filter((name) => !keyed.includes(name));
  const sameModel = before.head.model === after.head.model;
  return [
    ...(sameModel
      ? []
      : [{ position: 0, difference: valueChange('model_changed', 'model', before.head.model, after.head.model) }]),
    ...toolDifferences(comparison),
    ...paramDifferences(comparison, KEYED_PARAMS.system, toolCount),
    ...systemDifference(comparison),
    ...paramDifferences(comparison, KEYED_PARAMS.messages, headCount),
    ...historyDifference(comparison),
    ...betaDifference(comparison),
    ...paramDifferences(comparison, suspects),
  ];
}
