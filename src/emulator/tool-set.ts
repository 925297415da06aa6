import { changedTool } from './blocks.ts';
import type { Part } from './parts.ts';
import { refuse } from './refusal.ts';
import type { Block } from './request.ts';

const MAX_TOOLS = 10_000;
const MAX_TOOL_BYTES = 4_194_304;

/** A toolset has no name, and goes by its server or its type. */
export const toolName = (tool: Block): string =>
  tool.name ?? (typeof tool.mcp_server_name === 'string' ? `mcp:${tool.mcp_server_name}` : `${tool.type}`);

const kindOf = (tool: Block): string => (tool.type ?? 'custom').replace(/_\d{8}$/, '');

/** The tools on offer at the end of the conversation. Refuses a change that cannot be applied. */
export function toolsInForce(parts: Part[]): Block[] {
  const defined = new Map<string, Block>();
  const offered = new Map<string, Block>();
  let lastAddition: string | undefined;
  for (const { section, block, path, hidden, loads } of parts) {
    if (section === 'tools') {
      if (defined.has(toolName(block))) refuse('tools: Tool names must be unique.');
      defined.set(toolName(block), block);
      if (!hidden) offered.set(toolName(block), block);
    } else if (block.type === 'tool_addition' || block.type === 'tool_removal') {
      const { type, name, server_name, definition } = changedTool(block);
      const key = definition
        ? toolName(definition)
        : `${type?.startsWith('mcp_') ? `mcp:${server_name as string}` : name}`;
      const tool =
        (block.type === 'tool_addition' ? definition : undefined) ??
        defined.get(key) ??
        refuse(`${path}.tool: ${key} is not defined at this point in the conversation`, 'tool_reference_unresolved');
      if (kindOf(offered.get(key) ?? tool) !== kindOf(tool)) {
        refuse(`${path}.tool: the name ${key} is held by a tool of another kind`, 'tool_name_conflict');
      }
      // The members of a toolset are not known here, so a change to one leaves the set as it is.
      if (type === 'mcp_tool_reference') continue;
      defined.set(key, tool);
      if (block.type === 'tool_removal') offered.delete(key);
      else if (!definition?.defer_loading) offered.set(key, tool);
      if (block.type === 'tool_addition') lastAddition = path;
    } else {
      for (const tool of loads ?? []) offered.set(toolName(tool), tool);
    }
  }
  const tools = [...offered.values()];
  if (lastAddition && (tools.length > MAX_TOOLS || Buffer.byteLength(JSON.stringify(tools)) > MAX_TOOL_BYTES)) {
    refuse(`${lastAddition}: too many tools, or too large, are available`, 'available_tools_limit_exceeded');
  }
  return tools;
}
