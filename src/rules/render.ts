import type { Mark, Request } from '../conversation/request.ts';
import type { Block } from '../prompt/block.ts';
import type { Marker } from '../prompt/fingerprint.ts';
import { respell } from '../prompt/respell.ts';
import { applySplices, editMember, insertion, readMembers, type Splice } from '../prompt/splice.ts';
import type { Draft } from './rule.ts';

const isAsSent = (mark: Mark | undefined, marker: Marker | undefined): boolean =>
  mark ? marker !== undefined && mark.source === marker && mark.ttl === marker.ttl : marker === undefined;

function markerValue(mark: Mark | undefined): unknown {
  if (!mark) return undefined;
  const { ttl, source } = mark;
  const fields = source?.fields ?? { type: 'ephemeral' };
  return ttl === (source?.ttl ?? '5m') ? fields : { ...fields, ttl };
}

function markBlock(bytes: Buffer, start: number, block: Block, mark: Mark | undefined): Splice[] {
  if (isAsSent(mark, block.marker)) return [];
  if (!block.bare) return editMember(readMembers(bytes, start), 'cache_control', markerValue(mark));
  return [
    insertion(start, '[{"type":"text","text":'),
    insertion(start + block.size, `,"cache_control":${JSON.stringify(markerValue(mark))}}]`),
  ];
}

function renderBlock({ prompt }: Request, draft: Draft, position: number): Splice[] {
  const { body, blocks, starts } = prompt;
  const mark = draft.marks.find((candidate) => candidate.position === position && candidate.place === 'block');
  const start = starts[position]!;
  const wanted = draft.blocks[position]!;
  if (wanted === blocks[position]) return markBlock(body, start, wanted, mark);

  const from = draft.toolOrder?.[position] ?? position;
  const block = blocks[from]!;
  const original = body.subarray(starts[from], starts[from]! + block.size);
  const spelled = wanted.order === block.order ? original : respell(original, wanted.spelling);
  const marking = markBlock(spelled, 0, block, mark);
  const insert = marking.length > 0 ? Buffer.concat(applySplices(spelled, marking)) : spelled;
  return [{ start, end: start + blocks[position]!.size, insert }];
}

/** The splices that turn the client's body into the draft. */
export function render(request: Request, draft: Draft): Splice[] {
  const { prompt, options, marks } = request;
  const positions = new Set(
    draft.marks === marks && !draft.toolOrder ? [] : [...marks, ...draft.marks].map(({ position }) => position),
  );
  if (draft.blocks !== prompt.blocks) {
    draft.blocks.forEach((block, position) => block === prompt.blocks[position] || positions.add(position));
  }
  const splices: Splice[] = [];
  for (const position of positions) {
    if (position < draft.blocks.length) splices.push(...renderBlock(request, draft, position));
  }

  const setField = (name: string, value: unknown): number =>
    splices.push(...editMember([...prompt.fields.values()], name, value));
  const automatic = draft.marks.find(({ place }) => place === 'automatic');
  if (!isAsSent(automatic, options.automatic)) setField('cache_control', markerValue(automatic));
  if (draft.diagnose !== undefined) setField('diagnostics', { previous_message_id: draft.diagnose });
  return splices;
}
