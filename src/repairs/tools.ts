import { recordOf } from '../api/json.ts';
import type { Hash } from '../prompt/hash.ts';
import type { Prompt } from '../prompt/prompt.ts';
import { type FrozenBlock, outsiders } from './frozen.ts';
import type { News } from './head.ts';
import type { Insert } from './pins.ts';

/** Both from the first change on, so that the set of betas changes once. */
export const TOOL_CHANGE_BETAS: readonly string[] = [
  'mid-conversation-tool-changes-2026-07-01',
  'inline-tools-2026-09-15',
];

const MAX_NAMES = 5;

const byName = (tools: readonly FrozenBlock[]): Map<string | undefined, Hash> =>
  new Map(tools.map(({ name, hash }) => [name, hash]));

/** Whether the frozen tools can stand in this request, beside its deferred ones and its own changes. */
function canStand(prompt: Prompt, everOffered: ReadonlySet<string | undefined>): boolean {
  const deferred = outsiders(prompt, 'tools').map((tool) => recordOf(JSON.parse(tool.toString())).name);
  const changesItself = prompt.blocks.some(({ type }) => type === 'tool_addition' || type === 'tool_removal');
  return !changesItself && !deferred.some((name) => typeof name === 'string' && everOffered.has(name));
}

/** The additions and removals that turn the tools on offer into the client's. An edit is one of each. */
export function toolNews(
  frozen: readonly FrozenBlock[],
  told: readonly Insert[],
  current: readonly FrozenBlock[],
  prompt: Prompt,
): News | undefined {
  const [offered, wanted] = [byName(frozen), byName(current)];
  if (offered.size < frozen.length || wanted.size < current.length) return undefined;
  const everOffered = new Set(offered.keys());
  for (const [name, hash] of told.flatMap(({ tools = [] }) => tools)) {
    everOffered.add(name);
    if (hash === undefined) offered.delete(name);
    else offered.set(name, hash);
  }
  const removed = [...offered].flatMap(([name, hash]) => (wanted.get(name) === hash ? [] : [name]));
  const added = current.filter(({ name, hash }) => offered.get(name) !== hash);
  // A toolset has no name to be withdrawn by.
  if (removed.includes(undefined) || added.some(({ name }) => name === undefined) || !canStand(prompt, everOffered))
    return undefined;

  const blocks = [
    ...removed.map((name) => JSON.stringify({ type: 'tool_removal', tool: { type: 'tool_reference', name } })),
    ...added.map(({ json }) => `{"type":"tool_addition","tool":{"type":"tool_definition","definition":${json}}}`),
  ];
  const list = (verb: string, names: (string | undefined)[]): string[] =>
    names.length === 0
      ? []
      : [`${verb} ${names.slice(0, MAX_NAMES).join(', ')}${names.length > MAX_NAMES ? ' and more' : ''}`];
  return {
    blocks: blocks.join(','),
    tools: [
      ...removed.map((name): [string] => [name!]),
      ...added.map(({ name, hash }): [string, Hash] => [name!, hash]),
    ],
    summary: `tools: ${[
      ...list('withdrew', removed),
      ...list(
        'offered',
        added.map(({ name }) => name),
      ),
    ].join('; ')}`,
  };
}
