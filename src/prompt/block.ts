import { Cursor, OBJECT, QUOTE, TRUE, type Word, wordOf } from './cursor.ts';
import { Fingerprint, type Marker, memberPath, readMarker } from './fingerprint.ts';
import { type Hash, mix, mix32 } from './hash.ts';

export const ROLES = ['tool', 'system', 'user', 'assistant'] as const;
export type Role = (typeof ROLES)[number];

/** One position of the prompt. It holds no text, and is shared between requests that repeat its bytes. */
export interface Block {
  /** The block's `type`; `tool` for a definition; `directive` for what a message says outside its content. */
  type: string;
  role: Role;
  /** Content and role, whatever the markers, whitespace and key order. */
  hash: Hash;
  /** Key order where the cache depends on it, and its hash. */
  spelling: readonly number[];
  order: number;
  /** Identifies a tool call, a result, a thinking block or a long text. 0 for any other. */
  anchor: Hash;
  /** Estimated tokens. */
  weight: number;
  size: number;
  /** On a message's first block, the bytes since that message began. -1 on any other. */
  lead: number;
  /** A plain string, which has to become a block to carry a marker. */
  bare: boolean;
  markable: boolean;
  marker: Marker | undefined;
  /** True for `"cache_control": null` too. */
  hasMarkerField: boolean;
  nestedMarkers: Marker[] | undefined;
  hasMedia: boolean;
  deferred: boolean;
  /** Of a tool or a tool call. */
  name: string | undefined;
}

export const BYTES_PER_TOKEN = 4;
/** Shorter texts, such as "Done.", recur by chance. */
const ANCHOR_TEXT_BYTES = 120;
const MAX_NAME_BYTES = 256;
const NO_SPELLING: readonly number[] = [];
/** What any language calls whitespace, as it is or escaped. */
const SPACE = /^(?:[\s\x85]|\\[nrtf]|\\u(?:00(?:0[9a-d]|1[c-f]|20|85|a0)|1680|200[\da]|202[89f]|205f|3000|feff))*/i;
const BLANK_BYTES = 1024;
const ESCAPE_BYTES = 6;

const MARKABLE_TYPES = new Set(
  'tool text image document search_result container_upload compaction tool_addition tool_removal'.split(' '),
);
const isMarkableType = (type: string): boolean =>
  MARKABLE_TYPES.has(type) || type.endsWith('tool_use') || type.endsWith('tool_result');

const TYPE = wordOf('type');
const TEXT = wordOf('text');

export const isThinking = ({ type }: Block): boolean => type === 'thinking' || type === 'redacted_thinking';

export function emptyBlock(type: string, role: Role): Block {
  return {
    type,
    role,
    hash: 0,
    spelling: NO_SPELLING,
    order: 0,
    anchor: 0,
    weight: 0,
    size: 0,
    lead: -1,
    bare: false,
    markable: false,
    marker: undefined,
    hasMarkerField: false,
    nestedMarkers: undefined,
    hasMedia: false,
    deferred: false,
    name: undefined,
  };
}

export function assignRole(block: Block, role: Role): void {
  block.role = role;
  block.hash = mix(block.hash, ROLES.indexOf(role));
}

/** Reads an object, or a string as the one text block that it stands for. */
export function readBlock(cursor: Cursor, isTool: boolean): Block {
  const bare = cursor.peek() === QUOTE && !isTool;
  const start = cursor.at;
  const block = isTool ? emptyBlock('tool', 'tool') : emptyBlock('', 'user');
  const print = new Fingerprint(cursor);
  if (bare) {
    readType(block, print, TEXT);
    readMember(block, print, cursor, TEXT);
  } else {
    for (let more = cursor.enter(OBJECT), seen = 0; more; more = cursor.next(OBJECT)) {
      const key = cursor.key();
      seen = cursor.once(key, seen);
      readMember(block, print, cursor, key);
    }
  }
  block.bare = bare;
  block.size = cursor.at - start;
  block.hash = print.sum;
  block.weight = Math.ceil(print.bytes / BYTES_PER_TOKEN);
  block.hasMedia = print.hasMedia;
  block.nestedMarkers = print.nestedMarkers;
  block.markable =
    block.type === 'text' ? block.markable : isMarkableType(block.type) && !block.deferred && block.weight > 0;
  if (print.spelling.length > 0) {
    block.spelling = print.spelling.slice();
    block.order = print.spelling.reduce(mix32, 0);
  }
  return block;
}

function readType(block: Block, print: Fingerprint, type: Word): void {
  block.type = type.text;
  print.add(memberPath(0, TYPE), type.hash);
  print.bytes += type.text.length + 10;
}

function readMember(block: Block, print: Fingerprint, cursor: Cursor, key: Word): void {
  const { bytes, at: start } = cursor;
  const isTool = block.role === 'tool';
  if (key.text === 'type' && !isTool) return readType(block, print, cursor.word());
  if (key.text === 'cache_control') {
    block.hasMarkerField = true;
    block.marker = readMarker(cursor);
    return;
  }
  print.member(0, key, isTool, 1);
  const size = cursor.at - start;
  switch (key.text) {
    case 'text':
      block.markable = bytes[start] === QUOTE && !isBlank(bytes, start + 1, cursor.at - 1);
      if (size >= ANCHOR_TEXT_BYTES) block.anchor = print.lastLeaf;
      break;
    case 'id':
    case 'tool_use_id':
    case 'signature':
      if (size > 2 && bytes[start] === QUOTE) block.anchor = mix(print.lastLeaf, key.hash);
      break;
    case 'name':
      if (size <= MAX_NAME_BYTES && bytes[start] === QUOTE) block.name = new Cursor(bytes, start).word().text;
      break;
    case 'defer_loading':
      block.deferred = bytes[start] === TRUE;
      break;
    case 'tool':
      // A tool defined inline may be deferred, and then takes no marker.
      block.deferred ||= print.defersTool;
  }
}

function isBlank(bytes: Buffer, start: number, end: number): boolean {
  const first = bytes[start]!;
  if (start < end && first > 0x20 && first < 0x80 && first !== 0x5c) return false;
  const text = bytes.toString('utf8', start, Math.min(end, start + BLANK_BYTES));
  // A long text is judged by its opening, which may end inside an escape.
  return text.length - SPACE.exec(text)![0].length < (end - start > BLANK_BYTES ? ESCAPE_BYTES : 1);
}
