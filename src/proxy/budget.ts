/** The bytes of request bodies that may be held at once. */
export class Budget {
  readonly #limit: number;
  #used = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get used(): number {
    return this.#used;
  }

  /** One request's part of it. */
  share(): Share {
    let taken = 0;
    return {
      take: (bytes) => {
        if (this.#used + bytes > this.#limit) return false;
        this.#used += bytes;
        taken += bytes;
        return true;
      },
      release: () => {
        this.#used -= taken;
        taken = 0;
      },
    };
  }
}

export interface Share {
  take(bytes: number): boolean;
  release(): void;
}
