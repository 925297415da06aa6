import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { referenceFiles } from '../scripts/reference.ts';
import { givenSettings } from '../src/config/load.ts';
import { SETTING_KEYS } from '../src/config/settings.ts';

it.each(Object.entries(referenceFiles()))('%s is as `npm run reference` writes it', (path, text) => {
  expect(readFileSync(path, 'utf8')).toBe(text);
});

it('the sample config sets nothing as it is, and everything once uncommented', () => {
  expect(givenSettings({ config: 'config/cachelatch.yaml' }, {})).toEqual({});
  const folder = mkdtempSync(join(tmpdir(), 'cachelatch-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const config = join(folder, 'all.yaml');
  writeFileSync(config, readFileSync('config/cachelatch.yaml', 'utf8').replaceAll(/^# /gm, ''));
  expect(Object.keys(givenSettings({ config }, {}))).toEqual(SETTING_KEYS);
});

it("the docs' links lead to files", () => {
  const pages = ['README.md', ...readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []))];
  const targets = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, link]) =>
      join(dirname(page), link!),
    ),
  );
  expect(targets.length).toBeGreaterThan(20);
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});
