import { type Block, blocksOf, type Marker } from './request.ts';

export interface FoundMarker {
  path: string;
  marker: Marker;
}

/** The object that a `tool_addition` or `tool_removal` block holds. */
export const changedTool = (block: Block): Block & { definition?: Block } => (block.tool ?? {}) as Block;
export const childrenOf = (block: Block): Block[] => (Array.isArray(block.content) ? block.content : []);
export const isThinking = ({ type }: Block): boolean => type === 'thinking' || type === 'redacted_thinking';

/** A copy without markers or null fields. Markers are known by position, so one inside a tool's input is data. */
export function unmark(block: Block, path = '', found: FoundMarker[] = []): Block {
  const bare: Block = {};
  for (const field in block) if (field !== 'cache_control' && block[field] !== null) bare[field] = block[field];
  if (Array.isArray(block.content)) {
    bare.content = childrenOf(block).map((child, index) => unmark(child, `${path}.content.${index}`, found));
  }
  const { definition } = changedTool(block);
  if (definition)
    bare.tool = { ...changedTool(block), definition: unmark(definition, `${path}.tool.definition`, found) };
  if (block.cache_control) found.push({ path, marker: block.cache_control });
  return bare;
}

/** Spells a tool result's string content as one text block. */
export const expandResult = (block: Block): Block =>
  block.type === 'tool_result' && typeof block.content === 'string'
    ? { ...block, content: blocksOf(block.content) }
    : block;

/** JSON with sorted keys, except inside the fields named in `keepOrder`. */
export function sortedJson(value: unknown, keepOrder: readonly string[] = []): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  if (Array.isArray(value)) return `[${value.map((item) => sortedJson(item, keepOrder)).join(',')}]`;
  const fields: string[] = [];
  for (const key of Object.keys(value).sort()) {
    const field = (value as Record<string, unknown>)[key];
    if (field === undefined) continue;
    const json = keepOrder.includes(key) ? JSON.stringify(field) : sortedJson(field, keepOrder);
    fields.push(`${JSON.stringify(key)}:${json}`);
  }
  return `{${fields.join(',')}}`;
}

/** Names of the tools that a block brings into the conversation by reference. */
export function referencedTools(block: Block): string[] {
  if (block.type === 'tool_reference') return [String(block.tool_name)];
  if (block.type === 'tool_addition') return [changedTool(block).name ?? []].flat();
  const searched = (block.content as Block | undefined)?.tool_references;
  return (Array.isArray(searched) ? searched : childrenOf(block)).flatMap(referencedTools);
}
