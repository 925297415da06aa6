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

async function gather(stream: Readable, share: Share, when?: string): Promise<Buffer | Buffer[]> {
  const chunks: Buffer[] = [];
  let length = 0;
  const isWhole = await drain(stream, (chunk) => {
    chunks.push(chunk);
    return (length += chunk.length) <= MAX_BODY_BYTES && share.take(chunk.length);
  });
  if (length > MAX_BODY_BYTES) throw tooLarge(MAX_BODY_BYTES, when);
  if (!isWhole) return chunks;
  const whole = Buffer.concat(chunks, length);
  // A decoder goes on using the memory of its chunks.
  if (stream instanceof IncomingMessage) chunks.forEach(free);
  return whole;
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
    if (chunk.length === length) body = chunk;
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
    return Array.isArray(json) ? { raw, bypass: 'memory' } : { raw, json };
  } catch (error) {
    if (decoder.errored) return { raw, bypass: 'encoding' };
    throw error;
  } finally {
    decoder.destroy();
  }
}
