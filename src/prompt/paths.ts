import type { Layout } from './prompt.ts';

export type SectionName = 'tools' | 'system' | 'messages';

export const sectionAt = ({ toolCount, headCount }: Layout, position: number): SectionName =>
  position < toolCount ? 'tools' : position < headCount ? 'system' : 'messages';

/** The JSON path of the block at a position, as the client sent it. */
export function pathAt(layout: Layout, position: number): string {
  const { blocks, toolCount, headCount, toolIndexes, attributed } = layout;
  const block = blocks[position];
  if (!block) return 'messages';
  if (position < toolCount) return `tools[${toolIndexes[position]}]`;
  if (position < headCount) return block.bare ? 'system' : `system[${position - toolCount + Number(attributed)}]`;
  let message = -1;
  let opened = headCount;
  for (let at = headCount; at <= position; at++) {
    if (blocks[at]!.lead < 0) continue;
    message++;
    opened = at;
  }
  if (message < 0) return 'thread';
  if (block.type === 'directive') return `messages[${message}]`;
  return block.bare ? `messages[${message}].content` : `messages[${message}].content[${position - opened}]`;
}
