import { LRUCache } from 'lru-cache';
import { LOOKBACK, TTL_MS, type Ttl } from '../api/cache.ts';
import type { Tokens } from '../api/pricing.ts';
import type { Prefix } from './prefix.ts';

export interface CacheRules {
  /** A read also renews every shorter entry on the same prefix, marked or not. */
  refreshAncestors: boolean;
  /** A marker inside what was read makes an entry, at no charge. */
  writeBeforeHit: boolean;
  maxEntries: number;
}

export interface CacheUse {
  tokens: Omit<Tokens, 'output'>;
  /** Makes this request's writes readable. */
  publish(): void;
}

interface Entry {
  ttl: Ttl;
  expires: number;
}

type Marked = Prefix & { ttl: Ttl };

export class PromptCache {
  readonly #rules: CacheRules;
  readonly #entries: LRUCache<string, Entry>;

  constructor(rules: CacheRules) {
    this.#rules = rules;
    this.#entries = new LRUCache({ maxSize: rules.maxEntries, sizeCalculation: () => 1 });
  }

  clear(): void {
    this.#entries.clear();
  }

  /** Reads and renews at once. Every lifetime runs from `start`, however late the writes are published. */
  use(prefixes: Prefix[], minTokens: number, start: number): CacheUse {
    const marked = prefixes.filter((prefix): prefix is Marked => !!prefix.ttl && prefix.tokens >= minTokens);
    const lastHour = marked.findLast(({ ttl }) => ttl === '1h')?.tokens ?? 0;
    const hit = prefixes.findLast((prefix, index) => {
      const entry = this.#reachable(prefix, prefixes[index + 1], marked) && this.#live(prefix, start);
      // A 5m entry is no foundation for a later 1h one.
      return entry && (entry.ttl === '1h' || prefix.tokens >= lastHour);
    });
    const read = hit?.tokens ?? 0;
    const readTtl = hit && this.#live(hit, start)?.ttl;

    const writes = marked.filter(({ tokens }) => tokens > read);
    for (const prefix of this.#rules.refreshAncestors ? prefixes : new Set([...marked, hit ?? []].flat())) {
      if (prefix.tokens > read) continue;
      const entry = this.#live(prefix, start);
      if (entry) this.#keep(prefix, entry.ttl, start);
      else if (this.#rules.writeBeforeHit && prefix.ttl && prefix.tokens >= minTokens) {
        writes.push({ ...prefix, ttl: readTtl === '1h' ? prefix.ttl : '5m' });
      }
    }

    const hourEnd = Math.max(read, lastHour);
    const cachedEnd = marked.at(-1)?.tokens ?? 0;
    const uncached = (prefixes.at(-1)?.tokens ?? 0) - cachedEnd;
    return {
      tokens: { read, write1h: hourEnd - read, write5m: cachedEnd - hourEnd, uncached },
      publish: () => {
        for (const prefix of writes.splice(0)) this.#keep(prefix, prefix.ttl, start);
      },
    };
  }

  /** A collapsed run is looked up at its end only, unless a marker sits inside it. */
  #reachable({ ttl, tokens, position }: Prefix, next: Prefix | undefined, marked: Marked[]): boolean {
    if (!ttl && next?.position === position) return false;
    return marked.some((marker) => marker.tokens >= tokens && marker.position - position < LOOKBACK);
  }

  #live({ key }: Prefix, now: number): Entry | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.expires > now ? entry : undefined;
  }

  #keep(prefix: Prefix, ttl: Ttl, start: number): void {
    const expires = start + TTL_MS[ttl];
    if (expires > (this.#live(prefix, start)?.expires ?? 0)) this.#entries.set(prefix.key, { ttl, expires });
  }
}
