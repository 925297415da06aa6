import type { FamilyPage, LossPage, Overview } from '../../src/admin/views.ts';
import { type Server, serve } from '../rig/child.ts';
import { fleet } from '../rig/conversation.ts';
import { answered } from '../rig/replies.ts';
import { count, type Findings, inParallel, size, unmet } from '../rig/suite.ts';
import { startWire } from '../rig/wire.ts';
import { type Measurement, median, rowsOf, SCALES } from './table.ts';

const [WARM_UP, MEASURED] = [20, 40];

async function get({ adminUrl }: Server, path: string) {
  const response = await fetch(adminUrl + path);
  if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  return response.text();
}

async function timeRoute(proxy: Server, path: string, input: string): Promise<Measurement> {
  let page = '';
  for (let index = 0; index < WARM_UP; index++) page = await get(proxy, path);
  const latencies: number[] = [];
  const before = await proxy.cpuMs();
  while (latencies.length < MEASURED) {
    const startedAt = performance.now();
    await get(proxy, path);
    latencies.push(performance.now() - startedAt);
  }
  const cpuMs = ((await proxy.cpuMs()) - before) / MEASURED;
  return { input: `${input}, ${size(page.length)} out`, ours: { cpuMs, addedMs: median(latencies) } };
}

/** A proxy, and a way to bring it up to a number of conversations. One in ten has a second request that breaks. */
async function startFilling() {
  const wire = await startWire();
  const proxy = await serve(wire.url);
  const ask = fleet();
  let filled = 0;
  const fillTo = (conversations: number, clients: number) =>
    inParallel(conversations - filled, 8, async () => {
      const id = filled++;
      const url = `${proxy.url}/c/team-${id % clients}`;
      await wire.complete(url, answered(ask(id, 0)));
      if (id % 10 > 0) return;
      const { body, read, written } = ask(id, 1);
      await wire.complete(url, answered({ body, read: 0, written: read + written }));
    });
  return { proxy, fillTo };
}

export async function metrics(): Promise<Findings> {
  const { proxy, fillTo } = await startFilling();
  const measurements: Measurement[] = [];
  const misses: string[] = [];
  for (const scale of SCALES) {
    const clients = 4 * scale;
    await fillTo(40 * scale, clients);
    measurements.push(await timeRoute(proxy, '/metrics', `${clients} clients`));
    const shown = new Set((await get(proxy, '/metrics')).match(/client="team-\d+"/g)).size;
    if (shown !== clients) misses.push(`${shown} of ${clients} clients have series`);
  }
  return { rows: rowsOf('`/metrics`', measurements), misses };
}

export async function inspector(): Promise<Findings> {
  const { proxy, fillTo } = await startFilling();
  const view = async <View>(path: string) => JSON.parse(await get(proxy, path)) as View;
  const byRoute: Record<string, Measurement[]> = {};
  const misses: string[] = [];
  for (const scale of SCALES) {
    const total = 1000 * scale;
    await fillTo(total, 4);
    const { conversations } = await view<Overview>('/api/overview');
    const { families } = await view<FamilyPage>('/api/conversations');
    const breaks = await view<LossPage>('/api/breaks');
    misses.push(
      ...unmet({
        [`it holds ${conversations} of ${total} conversations`]: conversations === total,
        [`it holds ${breaks.total} of ${total / 10} breaks`]: breaks.total === total / 10,
      }),
    );
    const routes = [
      'overview',
      'conversations?sort=cost',
      'conversations?search=team-1',
      'conversations/ID',
      'breaks?sort=cost',
    ];
    for (const route of routes) {
      const path = `/api/${route.replace('ID', families[0]!.members[0]!.id)}`;
      (byRoute[route] ??= []).push(await timeRoute(proxy, path, `${count(total)} conversations`));
    }
  }
  return { rows: Object.entries(byRoute).flatMap(([route, found]) => rowsOf(`\`/api/${route}\``, found)), misses };
}
