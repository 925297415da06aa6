import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Browser, type BrowserContextOptions, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { run } from './programs.ts';

/** Builds the inspector's page into a scratch folder and starts Chromium, for the tests of one file. */
export function useBrowser() {
  const folder = mkdtempSync(join(tmpdir(), 'cachelatch-inspector-'));
  let browser: Browser;
  beforeAll(async () => {
    await run(process.execPath, ['--import=tsx', 'scripts/build-inspector.ts', folder]);
    browser = await chromium.launch({
      executablePath: process.env.CHROMIUM ?? (await run('which', ['chromium'])).trim(),
      args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
    });
  });
  afterAll(async () => {
    await browser?.close();
    rmSync(folder, { recursive: true });
  });

  /** The test fails if the page throws, breaks its security policy, opens a dialog or asks another origin. */
  async function open(url: string, options: BrowserContextOptions = {}) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
    page.setDefaultTimeout(15_000);
    const faults: string[] = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
    page.on('console', (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
    page.on('request', (sent) => new URL(sent.url()).origin !== new URL(url).origin && faults.push(sent.url()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  }
  return { open, pageFolder: pathToFileURL(`${folder}/`) };
}
