/**
 * Running totals by label values. prom-client validates and hashes labels on every increment, so requests add here
 * and it gets the totals when Prometheus asks.
 */
export class Series {
  #total: number | undefined;
  #children: Map<string, Series> | undefined;

  add(labels: readonly string[], amount: number, depth = 0): void {
    const label = labels[depth];
    if (label === undefined) {
      this.#total = (this.#total ?? 0) + amount;
      return;
    }
    this.#children ??= new Map();
    let child = this.#children.get(label);
    if (!child) this.#children.set(label, (child = new Series()));
    child.add(labels, amount, depth + 1);
  }

  forEach(visit: (labels: string[], total: number) => void, labels: string[] = []): void {
    if (this.#total !== undefined) visit(labels, this.#total);
    for (const [label, child] of this.#children ?? []) child.forEach(visit, [...labels, label]);
  }
}

const PLAIN = /^[\w.:@/[\]-]{1,100}$/;

/** A label whose values come from clients: the first few are kept, and the rest are `other`. */
export class CappedLabel {
  readonly #values = new Set<string>();
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get isHalfEmpty(): boolean {
    return this.#values.size < this.#limit / 2;
  }

  label(value: string, mayAdmit: boolean): string {
    if (this.#values.has(value)) return value;
    if (!mayAdmit || this.#values.size >= this.#limit || !PLAIN.test(value)) return 'other';
    this.#values.add(value);
    return value;
  }
}
