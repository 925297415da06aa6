import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { BREAK_CAUSES, type CauseInfo, MISS_CAUSES } from '../src/attribution/causes.ts';
import { shownDefault } from '../src/cli/setting-options.ts';
import { nameOf } from '../src/config/load.ts';
import { SETTING_KEYS, SETTINGS, type Settings } from '../src/config/settings.ts';
import { PACKAGE_ROOT } from '../src/package-root.ts';
import { METRICS } from '../src/telemetry/catalogue.ts';

const code = (text: string): string => text && `\`${text}\``;
const sentence = (text: string): string => text[0]!.toUpperCase() + text.slice(1);
const table = (head: string[], rows: string[][]): string =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

const causes = (all: Record<string, CauseInfo>): string =>
  table(
    ['Cause', 'What happened', 'Fix'],
    Object.entries(all).map(([cause, { meaning, fix, expected }]) => [
      code(cause),
      expected ? `${meaning} Expected.` : meaning,
      fix,
    ]),
  );

const TABLES: Record<string, string> = {
  breaks: causes(BREAK_CAUSES),
  misses: causes(MISS_CAUSES),
  metrics: table(
    ['Metric', 'Type', 'Labels', 'Meaning'],
    Object.values(METRICS).map(({ name, type, labels, help }) => [code(name), type, labels.join(', '), help]),
  ),
  settings: table(
    ['Setting', 'Takes', 'Default', 'Meaning'],
    SETTING_KEYS.map((key) => {
      const { argument, fileOnly, help } = SETTINGS[key];
      return [
        code(nameOf(key)),
        argument ?? (fileOnly ? 'a map, in the file' : 'true or false'),
        code(shownDefault(key)),
        help,
      ];
    }),
  ),
};

/** For the settings whose default shows nothing of their form. */
const EXAMPLES: Partial<Settings> = {
  adminToken: 'a-long-random-string',
  capture: 'traffic.jsonl',
  clients: { 'nightly-agent': { repair: ['system', 'tools'] } },
  redis: 'redis://127.0.0.1:6379',
  redisKey: 'at-least-32-random-characters-here',
  models: {
    'my-gateway-alias': { prices: { input: 4, write5m: 5, write1h: 8, read: 0.2, output: 20 }, minTokens: 512 },
  },
};

function sampleConfig(): string {
  const entries = SETTING_KEYS.map((key) => {
    const value = stringify({ [nameOf(key)]: EXAMPLES[key] ?? SETTINGS[key].fallback }).trimEnd();
    return `## ${sentence(SETTINGS[key].help)}.${key in EXAMPLES ? ' For example:' : ''}\n${value.replaceAll(/^/gm, '# ')}\n`;
  });
  const header =
    '## Every setting, at its default. Copy this file, uncomment what you need, and pass it with --config.\n## Flags and CACHELATCH_* variables beat it.\n';
  return [header, ...entries].join('\n');
}

function withTables(page: string): string {
  const text = readFileSync(new URL(page, PACKAGE_ROOT), 'utf8');
  return text.replaceAll(
    /(<!-- table: (\w+) -->)[^]*?(<!-- end -->)/g,
    (_, start, name, end) => `${start}\n\n${TABLES[name]}\n\n${end}`,
  );
}

/** The files that are made from the code, as they should be. */
export function referenceFiles(): Record<string, string> {
  const pages = ['docs/causes.md', 'docs/config.md', 'docs/metrics.md'].map((page) => [page, withTables(page)]);
  return { ...Object.fromEntries(pages), 'config/cachelatch.yaml': sampleConfig() };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, text] of Object.entries(referenceFiles())) writeFileSync(new URL(path, PACKAGE_ROOT), text);
}
