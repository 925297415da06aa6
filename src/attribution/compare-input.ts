import { isUtf8 } from 'node:buffer';
import { parseBetas } from '../api/betas.ts';
import { identify } from '../conversation/identity.ts';
import { describe, type Request } from '../conversation/request.ts';
import { Cursor, Unreadable } from '../prompt/cursor.ts';
import { fieldOf, readOptions } from '../prompt/params.ts';
import { readPrompt } from '../prompt/prompt.ts';
import { RunCache } from '../prompt/runs.ts';
import { transcribe, VERBATIM } from '../prompt/transcribe.ts';

const RUN_CACHE_BYTES = 1 << 20;

function compactFile(file: Buffer): Buffer {
  if (!isUtf8(file) || file.includes(0)) throw new Error('expected UTF-8 text; save it as that');
  const cursor = new Cursor(Buffer.from(new TextDecoder().decode(file)));
  if (cursor.peek() < 0) throw new Error('it is empty');
  try {
    const text = transcribe(cursor, VERBATIM);
    cursor.finish();
    return Buffer.from(text);
  } catch (error) {
    if (!(error instanceof Unreadable) || error.reason !== 'malformed') throw error;
    const line = cursor.bytes.toString('latin1', 0, cursor.at).split('\n').length;
    throw new Error(`not valid JSON on line ${line}: ${error.message}`);
  }
}

/** Reads a saved request body, however it was laid out. Betas come from a `betas` field, as the SDKs take them. */
export function readSavedRequest(file: Buffer): Request {
  const body = compactFile(file);
  try {
    const prompt = readPrompt(body, new RunCache(RUN_CACHE_BYTES), 0);
    const options = readOptions(prompt);
    if (!options.model) throw new Error('not a Messages request: expected a model');
    if (options.thread === 'continue') throw new Error('it continues a thread, so it does not hold its history');
    const betas = [fieldOf(prompt, 'betas') ?? []].flat().filter((beta) => typeof beta === 'string');
    return describe(identify({}, '', 'diff'), prompt, options, parseBetas(betas.join()));
  } catch (error) {
    if (!(error instanceof Unreadable) || error.reason !== 'malformed') throw error;
    // The byte is one of the compacted text, which would mislead.
    throw new Error(`not a Messages request: ${error.message.replace(/ at byte \d+$/, '')}`);
  }
}
