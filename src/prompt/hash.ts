import xxhash from 'xxhash-wasm';

/** 52 bits, so that two of them add up exactly in a double. Not for secrets. */
export type Hash = number;

const xxh = await xxhash();
const LOW = 2 ** 32;
/** Below this a call into WebAssembly costs more than the hashing. */
const SHORT_BYTES = 40;
/** WebAssembly memory never shrinks, so long inputs go in by the slice. */
const SLICE_BYTES = 1 << 16;

export const HASH_RANGE: number = 2 ** 52;

export function mix32(a: number, b: number): number {
  const product = Math.imul(Math.imul(a, 0x9e3779b1) + b + 1, 0x85ebca6b);
  return product ^ (product >>> 15);
}

/** Order matters: `mix(a, b)` differs from `mix(b, a)`. */
export function mix(a: Hash, b: Hash): Hash {
  const low = mix32(a | 0, b | 0);
  const high = mix32(mix32((a / LOW) | 0, low), mix32((b / LOW) | 0, a | 0));
  return (high >>> 12) * LOW + (mix32(low, high) >>> 0);
}

export function hashBytes(bytes: Uint8Array, start: number, end: number): Hash {
  if (end - start <= SHORT_BYTES) {
    let low = 0x811c9dc5 | 0;
    let high = end - start;
    for (let at = start; at < end; at++) {
      low = Math.imul(low ^ bytes[at]!, 0x01000193);
      high = Math.imul(high + (low >>> 11), 0x85ebca6b);
    }
    return (high >>> 12) * LOW + (low >>> 0);
  }
  let digest = 0n;
  for (let at = start; at < end; at += SLICE_BYTES) {
    digest = xxh.h64Raw(new Uint8Array(bytes.buffer, bytes.byteOffset + at, Math.min(SLICE_BYTES, end - at)), digest);
  }
  return Number(digest >> 12n);
}

export const hashText = (text: string): Hash => Number(xxh.h64(text) >> 12n);
