import { getHeapStatistics, setFlagsFromString } from 'node:v8';

const ROOM_BYTES = 48 * 2 ** 20;
const LEAST_PERCENT = 15;
const EVERY_MS = 1000;

/**
 * Leaves about as much room for garbage whatever the heap's size. By itself V8 allows from a tenth of the heap, which
 * with large bodies means a full collection every few requests, to three times it, which is most of a gigabyte.
 */
export function steadyHeapGrowth(): void {
  const adjust = (): void => {
    const percent = Math.max(LEAST_PERCENT, Math.round((100 * ROOM_BYTES) / getHeapStatistics().used_heap_size));
    setFlagsFromString(`--heap-growing-percent=${percent}`);
  };
  adjust();
  setInterval(adjust, EVERY_MS).unref();
}
