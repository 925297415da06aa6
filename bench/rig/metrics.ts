import { METRICS } from '../../src/telemetry/catalogue.ts';
import type { Server } from './child.ts';
import { unmet } from './suite.ts';

export type Tally = Record<string, number>;

/** Such as "3 ok, 1 truncated". */
export const listed = (tally: Tally) =>
  Object.entries(tally)
    .map(([name, total]) => `${total} ${name}`)
    .join(', ') || 'none';

async function scrape({ adminUrl }: Server) {
  const page = await (await fetch(`${adminUrl}/metrics`)).text();
  return new Map(
    Array.from(page.matchAll(/^(cachelatch_.*) (\S+)$/gm), ([, series, value]) => [series!, Number(value)]),
  );
}

/** The result tells how the proxy's metrics have moved since this call. */
export async function watchMetrics(proxy: Server) {
  const before = await scrape(proxy);
  return async () => {
    const after = await scrape(proxy);
    const rise = (series: string) => after.get(series)! - (before.get(series) ?? 0);
    const by = (metric: keyof typeof METRICS, label: string, suffix = '') => {
      const tally: Tally = {};
      for (const series of after.keys()) {
        if (!series.startsWith(`${METRICS[metric].name}${suffix}{`) || rise(series) === 0) continue;
        const value = new RegExp(`${label}="(.*?)"`).exec(series)![1]!;
        tally[value] = (tally[value] ?? 0) + rise(series);
      }
      return tally;
    };
    return {
      outcomes: by('requests', 'outcome'),
      bypasses: by('bypasses', 'reason'),
      breaks: by('breaks', 'cause'),
      rewrites: by('rewrites', 'rule'),
      /** An idle gap is observed only for a request whose parent was found. */
      recognised: Object.values(by('idleGap', 'client', '_count')).reduce((sum, total) => sum + total, 0),
      storeErrors: rise(METRICS.storeErrors.name),
      isDegraded: after.get(METRICS.storeDegraded.name) === 1,
      inFlightBytes: after.get(METRICS.inFlightBytes.name)!,
      stateBytes: after.get(METRICS.stateBytes.name)!,
    };
  };
}

export type Movement = Awaited<ReturnType<Awaited<ReturnType<typeof watchMetrics>>>>;

/** What is wrong, if each of `requests` was meant to be inspected and answered without a break. */
export const irregularities = ({ outcomes, bypasses, breaks, storeErrors }: Movement, requests: number) =>
  unmet({
    [`of ${requests} requests the proxy counted ${listed(outcomes)}`]: outcomes.ok === requests,
    [`bypasses: ${listed(bypasses)}`]: Object.keys(bypasses).length === 0,
    [`breaks: ${listed(breaks)}`]: Object.keys(breaks).length === 0,
    [`${storeErrors} store errors`]: storeErrors === 0,
  });
