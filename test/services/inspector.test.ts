import type { Page } from 'playwright-core';
import { describe, expect, it, onTestFinished } from 'vitest';
import { VirtualClock } from '../../src/clock.ts';
import type { Settings } from '../../src/config/settings.ts';
import { Agent, carefully, textBlock } from '../../src/demo/agent.ts';
import { startEmulator } from '../../src/emulator/server.ts';
import { broke, lapse, ping, request, START } from '../admin/records.ts';
import { INFO, serveAdmin } from '../admin/serve.ts';
import { proxyBefore, sender } from '../support/rig.ts';
import { useBrowser } from './support/browser.ts';

const { open, pageFolder } = useBrowser();
const MARKUP = '<img src=x onerror=alert(1)>';

const sees = (page: Page, text: string | RegExp, within = 'main') =>
  expect.poll(() => page.locator(within).innerText(), { timeout: 15_000 }).toMatch(text);

async function startInspected(settings: Partial<Settings> = {}) {
  const clock = new VirtualClock();
  const api = await startEmulator({ clock });
  onTestFinished(() => api.close());
  const proxy = await proxyBefore(api.url, settings, { clock, pageFolder });
  let sent = 0;
  async function send(client: string, agent: Agent, headers: Record<string, string> = {}) {
    await sender(`${proxy.url}/c/${client}`).send(carefully(agent.request()), headers);
    return proxy.settled(++sent);
  }
  /** Two turns of an agent with the time in its system prompt. */
  async function breakByClock(client: string) {
    const agent = new Agent(sent);
    const rules = agent.system[0]!.text;
    for (const time of ['09:15:02', '09:15:47']) {
      agent.system = [textBlock(`${rules}\nThe secret hour is ${time}.`)];
      await send(client, agent.callTool());
    }
  }
  return { ...proxy, clock, send, breakByClock };
}

async function tabTo(page: Page, text: string) {
  for (let presses = 0; presses < 40; presses++) {
    await page.keyboard.press('Tab');
    if ((await page.locator(':focus-visible').allInnerTexts()).join().includes(text)) return;
  }
  throw new Error(`Tab never reached "${text}"`);
}

describe('on traffic through the proxy', () => {
  it('says how to connect an agent, and fills in by itself', async () => {
    const { adminUrl, url, breakByClock } = await startInspected();
    const page = await open(adminUrl);
    await sees(page, `export ANTHROPIC_BASE_URL=${url}`);
    await breakByClock('support-bot');
    await sees(page, /in 2 requests[^]*system_changed[^]*Freeze the system prompt[^]*support-bot/);
  });

  it("goes from an alert's link and the token to the block and the fix, without prompt text", async () => {
    const { adminUrl, breakByClock } = await startInspected({ adminToken: 'made-up' });
    await breakByClock('support-bot');
    await breakByClock('other-bot');
    const page = await open(`${adminUrl}/#/breaks?client=support-bot&cause=system_changed`);
    await page.getByLabel('Token').fill('made-up');
    await page.keyboard.press('Enter');

    await sees(page, /Freeze the system prompt[^]*support-bot[^]*--show-diffs/, 'article');
    await sees(page, /diverges here[^]*system\[0\]/, '.block.diverges');
    expect(page.url()).not.toContain('made-up');
    expect(await page.content()).not.toContain('secret hour');
  });

  it('picks out the changed text under --show-diffs', async () => {
    const { adminUrl, breakByClock } = await startInspected({ showDiffs: true });
    await breakByClock('support-bot');
    const page = await open(`${adminUrl}/#/breaks`);
    await sees(page, 'The secret hour is 09:15:47.', '.diff');
    expect([await page.innerText('del'), await page.innerText('ins')]).toEqual(['02', '47']);
  });

  it('shows markup in a tool name, a prompt, a header or a link as text', async () => {
    const { adminUrl, send } = await startInspected({ showDiffs: true });
    const agent = new Agent(1);
    const headers = { 'x-claude-code-session-id': MARKUP, 'x-claude-code-agent-id': MARKUP };
    await send('coder', agent.callTool(), headers);
    agent.tools.push(agent.newTool(MARKUP));
    const added = await send('coder', agent.callTool(), headers);
    agent.system[0]!.text += MARKUP;
    const edited = await send('coder', agent.callTool(), headers);

    const places = ['', `breaks?id=${added.id}`, `breaks?id=${edited.id}`, 'conversations'];
    for (const place of [...places, `conversation?id=${added.conversation}`, `breaks?client=${MARKUP}`]) {
      const page = await open(`${adminUrl}/#/${place}`);
      await sees(page, MARKUP);
      expect(await page.locator('main img').count(), place).toBe(0);
    }
  });

  it('leads by keyboard from the overview to a break, its conversation and a subagent', async () => {
    const { adminUrl, send, clock } = await startInspected();
    const session = { 'x-claude-code-session-id': 'session-1' };
    const main = new Agent(1);
    await send('coder', main.callTool(), session);
    await send('coder', new Agent(2).callTool(), { ...session, 'x-claude-code-agent-id': 'explorer' });
    await clock.advance(12 * 60_000);
    await send('coder', main.chat(), session);

    const page = await open(adminUrl);
    for (const link of ['expired', 'Turn 2', 'explorer']) {
      await page.getByRole('link', { name: link }).waitFor();
      await tabTo(page, link);
      await page.keyboard.press('Enter');
    }
    await sees(page, 'agent explorer');
  });

  it('redraws page and chart when the colour scheme changes', async () => {
    const { adminUrl, breakByClock } = await startInspected();
    await breakByClock('support-bot');
    const page = await open(adminUrl, { colorScheme: 'light' });
    await page.locator('canvas[width]').waitFor();
    const look = () =>
      page.evaluate<string[]>(`[getComputedStyle(document.body).color, document.querySelector('canvas').toDataURL()]`);
    const light = await look();
    await page.emulateMedia({ colorScheme: 'dark' });
    await expect.poll(async () => (await look()).filter((part) => light.includes(part)).length).toBe(0);
    await page.emulateMedia({ colorScheme: 'light' });
    await expect.poll(async () => (await look()).filter((part) => light.includes(part)).length).toBe(2);
  });
});

describe('on made-up records', () => {
  it('shows advice, what keep-alive spent and wasted, and that it is one replica', async () => {
    const { url, history } = await serveAdmin({ pageFolder, info: { ...INFO, replica: true } });
    history.add(request({ effects: [{ feature: 'ttl-auto', enabled: false, saved: 3, cost: 1 }] }));
    history.add(request({ effects: [{ feature: 'keep-alive', enabled: true, saved: 1, cost: 0 }] }));
    for (const record of [ping(), ping(), lapse()]) history.add(record);
    const page = await open(url);
    await sees(page, /--ttl auto\s+off\s+would have saved\s+\$3.00\s+\$1.00\s+\$2.00/);
    await sees(page, /--keep-alive\s+on\s+\$1.00\s+\$0.25\s+\$0.75[^]*2 wasted pings cost \$0.25/);
    await sees(page, "one replica's view");
  });

  it('shows what repairs inserted and held back', async () => {
    const { url, history } = await serveAdmin({ pageFolder });
    const repairs = [
      { repair: 'system', action: 'inserted', path: 'messages[3]', summary: '1 line', text: MARKUP },
      { repair: 'history', action: 'held', path: 'messages[2]', summary: 'a cleared result' },
    ] as const;
    history.add(request({ detail: { changes: [], repairs: [...repairs] } }));
    const page = await open(`${url}/#/conversation?id=c1`);
    await sees(page, `system repair inserted messages[3] 1 line\n${MARKUP}`);
    await sees(page, 'history repair held back messages[2] a cleared result');
  });

  it('keeps what it has on screen when the proxy stops', async () => {
    const { url, history, app } = await serveAdmin({ pageFolder });
    history.add(request());
    const page = await open(url);
    await sees(page, '60.0%');
    await app.close();
    await sees(page, /not answering[^]*60\.0%/);
  });

  it('pages, sorts and searches 10,000 conversations while drawing a few', async () => {
    const { url, history } = await serveAdmin({ pageFolder });
    for (let n = 0; n < 10_000; n++) {
      const lost = n % 10 === 7 ? broke('expired', { dollars: n === 4247 ? 9 : 1 }) : undefined;
      history.add(request({ at: START + n, conversation: `talk-${n}.`, break: lost }));
    }
    const page = await open(`${url}/#/conversations`);
    await sees(page, /talk-9999\.[^]*1–25 of 10,000/);
    expect(await page.locator('tbody tr').count()).toBe(25);
    await page.getByRole('button', { name: 'Next' }).click();
    await sees(page, /talk-9974\.[^]*26–50 of 10,000/);
    await page.getByLabel('Order').selectOption('Most lost');
    await sees(page, 'talk-4247.', 'tbody >> nth=0');
    await page.getByLabel('Search').pressSequentially('TALK-0.');
    await sees(page, 'talk-0.', 'tbody >> nth=0');
    expect(await page.locator('tbody tr').count()).toBe(1);
  });
});
