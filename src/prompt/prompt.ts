import { assignRole, type Block, emptyBlock, readBlock } from './block.ts';
import { ARRAY, Cursor, NULL, OBJECT, QUOTE, tooMany, type Word } from './cursor.ts';
import { Fingerprint } from './fingerprint.ts';
import { type Hash, mix } from './hash.ts';
import { checkBlockCount, type RunCache, type Section } from './runs.ts';
import type { Member } from './splice.ts';

/** What the cache keys on, in its order: tools, system, messages. A position is an index into `blocks`. */
export interface Layout {
  blocks: Block[];
  toolCount: number;
  /** Tools and system blocks together. */
  headCount: number;
  /** Where each tool stands in `tools`, which may also hold deferred ones. */
  toolIndexes: number[];
  /** The system prompt opens with Claude Code's attribution block, which the API leaves out. */
  attributed: boolean;
}

export interface Prompt extends Layout, Section {
  body: Buffer;
  /** The top-level members. */
  fields: Map<string, Member>;
  /** A marker sits on a deferred tool or on the attribution block. */
  strayMarker: boolean;
  /** The attribution block carries a checksum of the body. */
  checksummed: boolean;
}

const ATTRIBUTION = /^(?:"|\{[^]{0,100}?"text"\s*:\s*")x-anthropic-billing-header:/;
const MAX_FIELDS = 1000;
const NONE: Section = { blocks: [], starts: [] };

/** Indexes a Messages request without decoding it. Throws `Unreadable` wherever parsers could disagree. */
export function readPrompt(body: Buffer, runs: RunCache, salt: Hash): Prompt {
  const cursor = new Cursor(body);
  const fields = new Map<string, Member>();
  let [tools, system, messages] = [NONE, NONE, NONE];
  for (let more = cursor.enter(OBJECT); more; more = cursor.next(OBJECT)) {
    cursor.peek();
    const keyStart = cursor.at;
    const key = cursor.key();
    const start = cursor.at;
    const opener = cursor.peek();
    if (key.text === 'messages') messages = runs.readArray(cursor, { salt, keepsLast: false, read: readMessage });
    else if (key.text === 'tools' && opener === ARRAY) {
      tools = runs.readArray(cursor, { salt: mix(salt, 1), keepsLast: true, read: readTool });
    } else if (key.text === 'system' && opener === ARRAY) {
      system = runs.readArray(cursor, { salt: mix(salt, 2), keepsLast: true, read: readSystemBlock });
    } else if (key.text === 'system' && opener === QUOTE) system = readSystemString(cursor);
    else cursor.skip();
    if (fields.has(key.text)) throw cursor.malformed('each top-level key once');
    if (fields.size === MAX_FIELDS) throw tooMany(MAX_FIELDS, 'top-level keys');
    fields.set(key.text, { key, keyStart, start, end: cursor.at });
  }
  cursor.finish();
  if (messages === NONE) throw cursor.malformed('a messages array');
  return assemble(body, fields, tools, system, messages);
}

function assemble(body: Buffer, fields: Prompt['fields'], tools: Section, system: Section, messages: Section): Prompt {
  const head: Section = { blocks: [], starts: [] };
  const toolIndexes: number[] = [];
  let strayMarker = false;
  const take = ({ blocks, starts }: Section, index: number, inPrefix: boolean): void => {
    if (!inPrefix) strayMarker ||= blocks[index]!.marker !== undefined;
    else {
      head.blocks.push(blocks[index]!);
      head.starts.push(starts[index]!);
    }
  };
  tools.blocks.forEach(({ deferred }, index) => {
    take(tools, index, !deferred);
    if (!deferred) toolIndexes.push(index);
  });
  const [start = 0] = system.starts;
  const opening = body.toString('latin1', start, start + Math.min(system.blocks[0]?.size ?? 0, 400));
  const attributed = ATTRIBUTION.test(opening);
  system.blocks.forEach((_, index) => take(system, index, index > 0 || !attributed));
  return {
    body,
    fields,
    blocks: head.blocks.concat(messages.blocks),
    starts: head.starts.concat(messages.starts),
    toolCount: toolIndexes.length,
    headCount: head.blocks.length,
    toolIndexes,
    attributed,
    strayMarker,
    checksummed: attributed && opening.includes('cch='),
  };
}

function addBlock(cursor: Cursor, into: Section, isTool: boolean): void {
  cursor.peek();
  into.starts.push(cursor.at);
  checkBlockCount(into.blocks.push(readBlock(cursor, isTool)));
}

function addContentBlock(cursor: Cursor, into: Section): void {
  if (cursor.peek() !== OBJECT) throw cursor.malformed('a content block');
  addBlock(cursor, into, false);
}

const readTool = (cursor: Cursor, into: Section): void => addBlock(cursor, into, true);

function readSystemBlock(cursor: Cursor, into: Section): void {
  addContentBlock(cursor, into);
  assignRole(into.blocks.at(-1)!, 'system');
}

function readSystemString(cursor: Cursor): Section {
  const section: Section = { blocks: [], starts: [] };
  addBlock(cursor, section, false);
  assignRole(section.blocks[0]!, 'system');
  return section;
}

function readContent(cursor: Cursor, into: Section): void {
  if (cursor.peek() === QUOTE) return addBlock(cursor, into, false);
  for (let more = cursor.enter(ARRAY); more; more = cursor.next(ARRAY)) addContentBlock(cursor, into);
}

/** Whether a message's member says no more than leaving it out would. */
function isDefault({ bytes, at }: Cursor, key: Word): boolean {
  if (bytes[at] !== QUOTE) return bytes[at] === NULL;
  return key.text === 'clear_at' && new Cursor(bytes, at).word().text === 'never';
}

function readMessage(cursor: Cursor, into: Section): void {
  const { blocks, starts } = into;
  const start = cursor.at;
  const first = blocks.length;
  let role: string | undefined;
  let seen = 0;
  let turnScoped = false;
  let extras: Fingerprint | undefined;
  for (let more = cursor.enter(OBJECT); more; more = cursor.next(OBJECT)) {
    const key = cursor.key();
    seen = cursor.once(key, seen);
    if (key.text === 'role') role = cursor.word().text;
    else if (key.text === 'content') readContent(cursor, into);
    else if (isDefault(cursor, key)) cursor.skip();
    else {
      turnScoped ||= key.text === 'clear_at';
      (extras ??= new Fingerprint(cursor)).member(0, key, true, 1);
    }
  }
  if (role !== 'user' && role !== 'assistant' && role !== 'system') throw cursor.malformed('a message with a role');
  const isEmpty = blocks.length === first;
  if (extras || isEmpty) {
    const directive = emptyBlock('directive', role);
    directive.hash = extras?.sum ?? 0;
    blocks.push(directive);
    // After content it stands at the message's end, so that positions never go back in the body.
    starts.push(isEmpty ? start : cursor.at);
  }
  blocks[first]!.lead = starts[first]! - start;
  for (let index = first; index < blocks.length; index++) {
    assignRole(blocks[index]!, role);
    if (turnScoped) blocks[index]!.markable = false;
  }
}
