export type Cancel = () => void;

export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  after(ms: number, task: () => void | Promise<void>): Cancel;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, task) {
    const timer = setTimeout(() => void task(), ms).unref();
    return () => clearTimeout(timer);
  },
};

interface Timer {
  due: number;
  task: (() => void | Promise<void>) | undefined;
}

/** Time that moves only when told to. Each task that falls due is awaited before time goes on. */
export class VirtualClock implements Clock {
  #now: number;
  /** Latest first, so that the next one pops off the end. */
  readonly #timers: Timer[] = [];

  constructor(start: number = Date.UTC(2027, 0, 1)) {
    this.#now = start;
  }

  now(): number {
    return this.#now;
  }

  after(ms: number, task: () => void | Promise<void>): Cancel {
    const timer: Timer = { due: this.#now + ms, task };
    this.#timers.splice(this.#timers.findLastIndex(({ due }) => due > timer.due) + 1, 0, timer);
    return () => {
      timer.task = undefined;
    };
  }

  async advance(ms: number): Promise<void> {
    const end = this.#now + ms;
    for (let next = this.#timers.at(-1); next && next.due <= end; next = this.#timers.at(-1)) {
      this.#timers.pop();
      this.#now = Math.max(this.#now, next.due);
      await next.task?.();
    }
    this.#now = Math.max(this.#now, end);
  }
}
