import { readFileSync } from 'node:fs';
import { isMap, isScalar, parseDocument } from 'yaml';
import { isRecord } from '../api/json.ts';
import { SETTING_KEYS, SETTINGS, type Settings, withDefaults } from './settings.ts';
import { squashed } from './values.ts';

const PREFIX = 'CACHELATCH_';
export const CONFIG_VARIABLE: string = `${PREFIX}CONFIG`;

/** What Kubernetes sets in every pod for a service whose name starts with ours. */
const SERVICE_LINK = /^\w+_(?:SERVICE_(?:HOST|PORT\w*)=|PORT_\d+_(?:TCP|UDP)|PORT=(?:tcp|udp):)/;

export const nameOf = (key: string): string => key.replaceAll(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
const variableOf = (key: string): string => PREFIX + nameOf(key).replaceAll('-', '_').toUpperCase();

const KEYS = new Map(SETTING_KEYS.map((key) => [squashed(key), key]));

/** The setting whose name shares the most pairs of letters with a misspelt one. */
function nearestKey(name: string): keyof Settings | undefined {
  const pairs = (word: string): string[] => Array.from(`^${word}`, (letter, at) => letter + (word[at] ?? '$'));
  const given = pairs(squashed(name));
  const likeness = (key: string): number => {
    const own = pairs(squashed(key));
    return (2 * own.filter((pair) => given.includes(pair)).length) / (own.length + given.length);
  };
  return SETTING_KEYS.filter((key) => likeness(key) >= 0.4).sort((a, b) => likeness(b) - likeness(a))[0];
}

/** `spell` writes a setting's name as this source does, and `where` says which source it is. */
function parseSource(values: [string, unknown][], spell: (key: string) => string, where = ''): Partial<Settings> {
  const settings: Record<string, unknown> = {};
  for (const [name, value] of values) {
    const key = KEYS.get(squashed(name.replace(PREFIX, '')));
    if (!key) {
      const nearest = nearestKey(name.replace(PREFIX, ''));
      throw new Error(`${where}unknown setting ${name}${nearest ? `: did you mean ${spell(nearest)}?` : ''}`);
    }
    if (value === null || value === undefined) continue;
    if (key in settings) throw new Error(`${where}${spell(key)} is given twice`);
    const { data, error } = SETTINGS[key].schema.safeParse(value);
    const issue = error?.issues[0];
    if (issue) {
      const path = issue.path.filter((part) => typeof part === 'string');
      throw new Error(`${where}${[spell(key), ...path].join('.')}: ${issue.message}`);
    }
    settings[key] = data;
  }
  return settings;
}

function readFile(path: string): Partial<Settings> {
  let source: string;
  try {
    source = readFileSync(path, 'utf8');
  } catch (error) {
    throw new Error(`cannot read the config file ${path}: ${(error as NodeJS.ErrnoException).code}`);
  }
  if (source.includes('\0')) throw new Error(`${path}: expected UTF-8 text; save it as that rather than as UTF-16`);
  const document = parseDocument(source.replaceAll(/\r\n?/g, '\n'), { merge: true });
  // The lines after the first quote the file, which may hold a token.
  if (document.errors[0]) throw new Error(`${path}: ${document.errors[0].message.split('\n')[0]?.replace(/:$/, '')}`);
  // As the user wrote them: a token such as 0012e3 is a number to YAML.
  for (const { value } of isMap(document.contents) ? document.contents.items : []) {
    if (isScalar(value) && typeof value.value === 'number' && !value.anchor) value.value = value.source;
  }
  let values: unknown;
  try {
    values = document.toJS() ?? {};
  } catch {
    throw new Error(`${path}: a value that starts with * needs quotes, unless it repeats an earlier &anchor`);
  }
  if (!isRecord(values)) throw new Error(`${path}: expected lines of the form "name: value"`);
  return parseSource(Object.entries(values), nameOf, `${path}: `);
}

/** What the user set: flags beat variables, which beat the file. Throws one line that names what is wrong. */
export function givenSettings(flags: Record<string, unknown>, env: NodeJS.ProcessEnv): Partial<Settings> {
  const file = flags.config ?? env[CONFIG_VARIABLE];
  const variables = Object.entries(env).filter(
    ([name, value]) =>
      name.startsWith(PREFIX) && name !== CONFIG_VARIABLE && value !== '' && !SERVICE_LINK.test(`${name}=${value}`),
  );
  return {
    ...(typeof file === 'string' && file ? readFile(file) : {}),
    ...parseSource(variables, variableOf),
    ...parseSource(
      Object.entries(flags).filter(([key]) => key in SETTINGS),
      (key) => `--${nameOf(key)}`,
    ),
  };
}

export const loadSettings = (flags: Record<string, unknown>, env: NodeJS.ProcessEnv): Settings =>
  withDefaults(givenSettings(flags, env));
