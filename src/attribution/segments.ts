import type { Request } from '../conversation/request.ts';
import { pathAt, sectionAt } from '../prompt/paths.ts';
import type { Draft } from '../rules/rule.ts';
import type { Segment } from '../telemetry/record.ts';

export interface Drawing {
  request: Request;
  draft: Draft;
  tokensAt(position: number): number;
  read: number;
  cached: number;
  divergence: number | undefined;
}

/** Besides those that markers, sections and the divergence force. */
const EVEN_SEGMENTS = 24;

function markerAt({ request, draft }: Drawing, position: number): Segment['marker'] {
  const sent = draft.marks.find((mark) => mark.position === position);
  const asked = request.marks.find((mark) => mark.position === position);
  if (!sent) return asked && { ttl: asked.ttl, origin: 'removed' };
  return { ttl: sent.ttl, origin: !asked ? 'added' : asked.ttl === sent.ttl ? 'client' : 'retimed' };
}

/** The prompt in a few dozen pieces, however many blocks it has. */
export function segmentsOf(drawing: Drawing): Segment[] {
  const { request, draft, read, cached, divergence } = drawing;
  const { prompt, end } = request;
  const ends = new Set([prompt.toolCount - 1, prompt.headCount - 1, end]);
  for (const { position } of [...request.marks, ...draft.marks]) ends.add(position);
  if (divergence !== undefined) ends.add(divergence - 1).add(divergence);
  const step = Math.ceil((end + 1) / EVEN_SEGMENTS);
  for (let position = step - 1; position < end; position += step) ends.add(position);
  let readEnd = -1;
  while (readEnd < end && drawing.tokensAt(readEnd + 1) <= read) readEnd++;
  ends.add(readEnd);

  const sorted = [...ends].filter((position) => position >= 0 && position <= end).sort((a, b) => a - b);
  return sorted.map((last, index): Segment => {
    const first = (sorted[index - 1] ?? -1) + 1;
    const { type, name } = draft.blocks[first]!;
    const upTo = drawing.tokensAt(last);
    return {
      section: sectionAt(prompt, first),
      path: pathAt(prompt, first),
      label: type === 'tool' ? (name ?? type) : type,
      blocks: last - first + 1,
      tokens: upTo - drawing.tokensAt(first - 1),
      cache: last <= readEnd ? 'read' : upTo <= cached ? 'written' : 'uncached',
      marker: markerAt(drawing, last),
      diverges: first === divergence || undefined,
    };
  });
}
