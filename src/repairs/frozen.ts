import type { Request } from '../conversation/request.ts';
import { ARRAY, Cursor, QUOTE } from '../prompt/cursor.ts';
import type { Marker } from '../prompt/fingerprint.ts';
import { type Hash, mix } from '../prompt/hash.ts';
import type { Prompt } from '../prompt/prompt.ts';
import { applySplices, editMember, readMembers } from '../prompt/splice.ts';

export type HeadSection = 'system' | 'tools';

/** A block of the head as JSON, without its marker. */
export interface FrozenBlock {
  json: string;
  hash: Hash;
  name: string | undefined;
}

const [SYSTEM, TOOLS] = [7, 8];

const rangeOf = ({ toolCount, headCount }: Prompt, section: HeadSection): [from: number, to: number] =>
  section === 'tools' ? [0, toolCount] : [toolCount, headCount];

/** Names a section's content, whatever its markers and the order of its tools. */
export function stateOf({ prompt, prefixes }: Request, section: HeadSection): Hash {
  if (section === 'tools') return mix(TOOLS, prefixes.toolSet);
  return prompt.blocks.slice(...rangeOf(prompt, section)).reduce((state, { hash }) => mix(state, hash), SYSTEM);
}

export function withMarker(block: Buffer, marker: Marker | undefined): Buffer {
  if (block[0] === QUOTE) return marker ? withMarker(asTextBlock(block), marker) : block;
  return Buffer.concat(applySplices(block, editMember(readMembers(block, 0), 'cache_control', marker?.fields)));
}

const asTextBlock = (text: Buffer): Buffer => Buffer.from(`{"type":"text","text":${text.toString()}}`);

export function freeze(prompt: Prompt, section: HeadSection): FrozenBlock[] {
  const [from, to] = rangeOf(prompt, section);
  return prompt.blocks.slice(from, to).map(({ hash, name, size }, index) => {
    const start = prompt.starts[from + index]!;
    return { json: withMarker(prompt.body.subarray(start, start + size), undefined).toString(), hash, name };
  });
}

/** The elements that are in the field but not in the prefix: deferred tools, and the attribution block. */
export function outsiders(prompt: Prompt, section: HeadSection): Buffer[] {
  const field = prompt.fields.get(section);
  if (!field || prompt.body[field.start] !== ARRAY) return [];
  const inPrefix = new Set(prompt.starts.slice(...rangeOf(prompt, section)));
  const cursor = new Cursor(prompt.body, field.start);
  const found: Buffer[] = [];
  for (let more = cursor.enter(ARRAY); more; more = cursor.next(ARRAY)) {
    cursor.peek();
    const start = cursor.at;
    cursor.skip();
    if (!inPrefix.has(start)) found.push(prompt.body.subarray(start, cursor.at));
  }
  return found;
}

/** The field's JSON with the frozen blocks in place of the client's, and the client's markers on them. */
export function thaw(prompt: Prompt, section: HeadSection, frozen: readonly FrozenBlock[]): string {
  const own = prompt.blocks.slice(...rangeOf(prompt, section));
  const last = frozen.length - 1;
  const blocks = frozen.map(({ json }, index) => {
    // The client's last marker is meant for the end of the section, wherever that now is.
    const marker =
      index === last
        ? own.slice(Math.min(last, own.length - 1)).findLast((block) => block.marker)?.marker
        : index < own.length - 1
          ? own[index]!.marker
          : undefined;
    return withMarker(Buffer.from(json), marker);
  });
  const others = outsiders(prompt, section);
  if (blocks.length === 1 && blocks[0]![0] === QUOTE && others.length === 0) return blocks[0]!.toString();
  const objects = blocks.map((block) => (block[0] === QUOTE ? asTextBlock(block) : block));
  return `[${(section === 'system' ? [...others, ...objects] : [...objects, ...others]).join(',')}]`;
}
