import type { Transform } from 'node:stream';
import zlib from 'node:zlib';

interface Encoding {
  stream(): Transform;
  whole(bytes: Buffer, options: { maxOutputLength: number }): Buffer;
}

const gzip: Encoding = { stream: zlib.createGunzip, whole: zlib.gunzipSync };

/** What every supported Node can decode, which leaves out zstd. */
const ENCODINGS = new Map<string, Encoding>([
  ['gzip', gzip],
  ['x-gzip', gzip],
  ['deflate', { stream: zlib.createInflate, whole: zlib.inflateSync }],
  ['br', { stream: zlib.createBrotliDecompress, whole: zlib.brotliDecompressSync }],
]);

export function encodingOf(header: string | string[] | undefined): Encoding | 'identity' | 'unknown' {
  const name = String(header ?? 'identity')
    .trim()
    .toLowerCase();
  return name === 'identity' || name === '' ? 'identity' : (ENCODINGS.get(name) ?? 'unknown');
}

/** An `accept-encoding` that invites no reply whose usage we could not read. */
export function readableOnly(accepted: string): string {
  const offers = accepted.split(',');
  return (
    offers
      .filter((offer) => encodingOf(offer.split(';')[0]) !== 'unknown')
      .join(',')
      .trim() || 'identity'
  );
}
