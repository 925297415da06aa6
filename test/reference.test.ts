import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { referenceFiles } from '../scripts/reference.ts';
import { givenSettings } from '../src/config/load.ts';
import { SETTING_KEYS } from '../src/config/settings.ts';
import { scratchFile } from './support/command.ts';

it.each(Object.entries(referenceFiles()))('%s is as `npm run reference` writes it', (path, text) => {
  expect(readFileSync(path, 'utf8')).toBe(text);
});

it('the sample config sets nothing as it is, and everything once uncommented', () => {
  expect(givenSettings({ config: 'config/cachelatch.yaml' }, {})).toEqual({});
  const config = scratchFile(readFileSync('config/cachelatch.yaml', 'utf8').replaceAll(/^# /gm, ''));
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
