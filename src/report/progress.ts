import type { WriteStream } from 'node:tty';

const BAR = 30;
const REDRAW_MS = 100;

/** A bar on a terminal, and nothing elsewhere. A `total` of 0 is an unknown one, as a pipe has. */
export function progressBar(
  output: WriteStream,
  total: number,
): { update: (bytes: number) => void; clear: () => void } {
  let drawnAt = -Infinity;
  const draw = (text: string): void => {
    if (output.isTTY) output.write(`\r${text}\x1b[K`);
  };
  return {
    update(bytes) {
      if (performance.now() - drawnAt < REDRAW_MS) return;
      drawnAt = performance.now();
      const share = Math.min(1, bytes / total);
      const bar = `${'█'.repeat(Math.round(share * BAR)).padEnd(BAR, '░')} ${Math.floor(share * 100)}%`;
      draw(`Replaying ${total > 0 ? bar : `${(bytes / 2 ** 20).toFixed(1)} MB`}`);
    },
    clear: () => draw(''),
  };
}
