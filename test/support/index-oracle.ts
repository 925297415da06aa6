import assert from 'node:assert/strict';
import { arrayOf, isRecord, recordOf } from '../../src/api/json.ts';
import { Unreadable } from '../../src/prompt/cursor.ts';
import { pathAt } from '../../src/prompt/paths.ts';
import { type Prompt, readPrompt } from '../../src/prompt/prompt.ts';
import { RunCache } from '../../src/prompt/runs.ts';

type Json = Record<string, unknown>;

const UNMARKABLE = ['thinking', 'redacted_thinking', 'fallback', 'mcp_tool_listing'];
export const STRINGS = /"(?:[^"\\]|\\[^])*"/g;

export function parsed(bytes: Buffer | string): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}

export function indexed(body: Buffer, runs = new RunCache(2 ** 20)): Prompt | undefined {
  try {
    return readPrompt(body, runs, 1);
  } catch (error) {
    if (error instanceof Unreadable) return undefined;
    throw error;
  }
}

const itemsOf = (content: unknown): unknown[] => (typeof content === 'string' ? [content] : arrayOf(content));

/** The blocks that `JSON.parse` finds, in the cache's order. */
function blocksOf(request: Json): { path: string; value: unknown; message: Json }[] {
  const within = (path: string, content: unknown, message: Json = {}) =>
    itemsOf(content).map((value, at) => ({ path: value === content ? path : `${path}[${at}]`, value, message }));
  return [
    ...within('tools', arrayOf(request.tools)).filter(({ value }) => recordOf(value).defer_loading !== true),
    ...within('system', request.system),
    ...arrayOf(request.messages)
      .map(recordOf)
      .flatMap((message, at) => within(`messages[${at}].content`, message.content, message)),
  ];
}

function mayBeMarked(value: unknown, message: Json): boolean {
  const { type, text, tool } = typeof value === 'string' ? { type: 'text', text: value, tool: {} } : recordOf(value);
  if (message.clear_at === 'next_user_message' || UNMARKABLE.includes(String(type))) return false;
  if (type === 'text') return typeof text === 'string' && text.trim() !== '';
  return recordOf(recordOf(tool).definition).defer_loading !== true;
}

const nestedMarkersOf = ({ content, source }: Json): number =>
  arrayOf(content ?? recordOf(source).content).filter((inner) => recordOf(inner).cache_control).length;

/**
 * Throws unless the index of `body` is the same cold and warm, and agrees with `JSON.parse`.
 * An `ordinary` body is a valid request, and so has to be indexed, and exactly.
 */
export function checkIndex(body: Buffer, warm: RunCache, ordinary: boolean): void {
  const prompt = indexed(body);
  assert.deepEqual(indexed(body, warm), prompt, 'a warm index differs from a cold one');
  assert(prompt || !ordinary, 'a valid request is unreadable');
  if (!prompt) return;
  const starts = prompt.starts.slice(prompt.headCount);
  assert.deepEqual(
    starts,
    starts.toSorted((a, b) => a - b),
    'message blocks are out of order',
  );
  const request = parsed(body);
  if (!isRecord(request)) {
    assert(parsed(body.toString('latin1').replaceAll(STRINGS, '""')), 'broken structure is accepted');
    return;
  }
  const spanOf = (start: number, end: number) => parsed(body.subarray(start, end));
  const fields = [...prompt.fields].map(([key, { start, end }]) => [key, spanOf(start, end)]);
  if (!prompt.fields.has('')) assert.deepEqual(Object.fromEntries(fields), request);

  const expected = blocksOf(request);
  const positions = [...prompt.blocks.keys()].filter((position) => prompt.blocks[position]!.size > 0);
  assert.equal(positions.length, expected.length, 'the number of blocks');
  positions.forEach((position, index) => {
    const { path, value, message } = expected[index]!;
    const [block, start] = [prompt.blocks[position]!, prompt.starts[position]!];
    assert.equal(pathAt(prompt, position), path);
    assert.deepEqual(spanOf(start, start + block.size), value, `the span of ${path}`);
    assert.deepEqual(block.marker?.fields, recordOf(value).cache_control ?? undefined, `the marker of ${path}`);
    const markable = position < prompt.toolCount || mayBeMarked(value, message);
    if (ordinary || block.markable) assert.equal(block.markable, markable, `whether ${path} is markable`);
    if (ordinary)
      assert.equal(block.nestedMarkers?.length ?? 0, nestedMarkersOf(recordOf(value)), `markers in ${path}`);
  });
}
