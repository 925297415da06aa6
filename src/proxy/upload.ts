import { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { MAX_BODY_BYTES } from '../api/limits.ts';
import type { Bypass } from '../telemetry/record.ts';
import type { Share } from './budget.ts';
import { encodingOf } from './encodings.ts';
import { tooLarge } from './errors.ts';
import { free } from './free.ts';

/** A request's body: as it came, and decoded unless `bypass` says why not. */
export type Upload =
  | { raw: Buffer; json: Buffer; bypass?: undefined }
  | { raw: Buffer | AsyncIterable<Buffer>; json?: undefined; bypass: Bypass };

/** All the memory behind an upload's `json`, which it shares with nothing else. */
export const storageOf = ({ buffer }: Buffer): Buffer => Buffer.from(buffer);

/** The rest of a request, after the chunks that were already taken from it. */
export async function* streamOf(
  request: IncomingMessage,
  taken: Buffer[] = [],
  limit: number = Infinity,
): AsyncGenerator<Buffer> {
  let length = 0;
  const counted = (chunk: Buffer): Buffer => {
    if ((length += chunk.length) > limit) throw tooLarge(limit);
    return chunk;
  };
  try {
    for (let chunk = taken.shift(); chunk; chunk = taken.shift()) yield counted(chunk);
    // Destroying the request would take with it the socket that the answer needs.
    for await (const chunk of request.iterator({ destroyOnReturn: false })) yield counted(chunk);
  } finally {
    request.resume();
  }
}

/** Reads a stream to its end, or until `take` refuses more. */
function drain(stream: Readable, take: (chunk: Buffer) => boolean): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const stop = (isWhole: boolean): void => {
      stream.off('data', onData).off('end', onEnd).off('error', reject);
      resolve(isWhole);
    };
    const onEnd = (): void => stop(true);
    const onData = (chunk: Buffer): void => {
      if (take(chunk)) return;
      stream.pause();
      stop(false);
    };
    stream.on('data', onData).on('end', onEnd).on('error', reject);
  });
}

/** Into one buffer that grows, as a list of chunks would be held twice over while it was joined. */
async function gather(stream: Readable, share: Share, when?: string): Promise<Buffer | Buffer[]> {
  let storage = Buffer.alloc(0);
  let length = 0;
  let refused: Buffer | undefined;
  await drain(stream, (chunk) => {
    const needed = length + chunk.length;
    if (needed > MAX_BODY_BYTES || !share.take(chunk.length)) refused = chunk;
    else {
      if (needed > storage.length) {
        const outgrown = storage;
        storage = Buffer.allocUnsafeSlow(2 ** Math.ceil(Math.log2(needed)));
        outgrown.copy(storage, 0, 0, length);
        free(outgrown);
      }
      length += chunk.copy(storage, length);
      // A decoder goes on using the memory of its chunks.
      if (stream instanceof IncomingMessage) free(chunk);
    }
    return !refused;
  });
  if (length + (refused?.length ?? 0) > MAX_BODY_BYTES) {
    free(storage);
    throw tooLarge(MAX_BODY_BYTES, when);
  }
  const taken = storage.subarray(0, length);
  return refused ? [taken, refused] : taken;
}

/** The whole body, or the chunks that had been read when the budget ran out. */
async function readRaw(request: IncomingMessage, share: Share): Promise<Buffer | Buffer[]> {
  const length = Number(request.headers['content-length']);
  if (Number.isNaN(length)) return gather(request, share);
  if (length > MAX_BODY_BYTES) throw tooLarge(MAX_BODY_BYTES);
  if (!share.take(length)) return [];
  let body: Buffer | undefined;
  let filled = 0;
  await drain(request, (chunk) => {
    // A view, since V8 tells the parser's own buffers from all others, and would compile the index for both.
    if (chunk.length === length && chunk.buffer.byteLength === length) body = chunk.subarray();
    else {
      filled += chunk.copy((body ??= Buffer.allocUnsafeSlow(length)), filled);
      free(chunk);
    }
    return true;
  });
  return body ?? Buffer.alloc(0);
}

export async function readUpload(request: IncomingMessage, share: Share): Promise<Upload> {
  const raw = await readRaw(request, share);
  if (Array.isArray(raw)) return { raw: streamOf(request, raw, MAX_BODY_BYTES), bypass: 'memory' };
  const encoding = encodingOf(request.headers['content-encoding']);
  if (encoding === 'identity') return { raw, json: raw };
  if (encoding === 'unknown') return { raw, bypass: 'encoding' };

  const decoder = encoding.stream().end(raw);
  try {
    const json = await gather(decoder, share, ' once decompressed');
    if (!Array.isArray(json)) return { raw, json };
    free(storageOf(json[0]!));
    return { raw, bypass: 'memory' };
  } catch (error) {
    if (decoder.errored) return { raw, bypass: 'encoding' };
    throw error;
  } finally {
    decoder.destroy();
  }
}
