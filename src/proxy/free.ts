const { port1: nowhere } = new MessageChannel();
nowhere.close();

/** Smaller buffers are not worth the call. */
const MIN_BYTES = 16_384;

/**
 * Gives a buffer's memory back at once, and leaves it and its slices empty. Left to the collector, every 64 MB of
 * request bodies would cost a full collection, which is more than all else that the proxy does with them.
 * No write of it may be pending.
 */
export function free(bytes: Buffer): void {
  const { buffer, length } = bytes;
  // Node 20 has no `ArrayBuffer.transfer`, and what is sent to a closed port is dropped.
  if (length >= MIN_BYTES && length === buffer.byteLength) nowhere.postMessage(null, [buffer as ArrayBuffer]);
}
