import { VirtualClock } from '../clock.ts';
import type { Settings } from '../config/settings.ts';
import type { Bill } from '../emulator/bill.ts';
import { Totals, type TotalsSnapshot } from '../telemetry/totals.ts';
import { SCRIPTS, type Script } from './scripts.ts';
import { stageAt } from './stage.ts';
import { openTheatre } from './theatre.ts';

export interface Showing {
  script: Script;
  /** What the emulator billed, pings included. */
  direct: Bill;
  proxied: Bill;
  /** What the proxy saw. */
  totals: TotalsSnapshot;
}

/** Long enough for keep-alive to give up on every conversation, so that its wasted pings are on the bill. */
const AFTERMATH_MS = 24 * 3_600_000;

/** Plays each script twice, straight at the emulator and through the proxy, under keys with separate caches. */
export async function compareBills(
  settings: Partial<Settings>,
): Promise<{ showings: Showing[]; totals: TotalsSnapshot }> {
  const clock = new VirtualClock();
  const all = new Totals();
  const byClient = new Map(SCRIPTS.map(({ name }) => [name, new Totals()]));
  const theatre = await openTheatre(settings, clock, (record) => {
    all.add(record);
    byClient.get(record.client)?.add(record);
  });
  const keyOf = (route: string, { name }: Script): string => `made-up-${route}-${name}`;
  const idle = (seconds: number): Promise<void> => clock.advance(seconds * 1000);
  try {
    for (const [index, script] of SCRIPTS.entries()) {
      const { name } = script;
      for (const [route, url] of Object.entries({
        direct: theatre.apiUrl,
        proxied: `${theatre.proxy.url}/c/${name}`,
      })) {
        await script.play(stageAt({ url, key: keyOf(route, script), session: name, idle }), 10 * index);
      }
    }
    await clock.advance(AFTERMATH_MS);
  } finally {
    await theatre.close();
  }
  const { emulator } = theatre;
  const showings = SCRIPTS.map((script) => ({
    script,
    direct: emulator.totals(emulator.workspaceOf(keyOf('direct', script))),
    proxied: emulator.totals(emulator.workspaceOf(keyOf('proxied', script))),
    totals: byClient.get(script.name)!.snapshot(),
  }));
  return { showings, totals: all.snapshot() };
}
