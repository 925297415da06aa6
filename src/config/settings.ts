import { z } from 'zod';
import { INERT_BETAS } from '../api/betas.ts';
import { type ModelOverrides, modelOverridesSchema } from '../api/models.ts';
import { REPAIRS, type RepairName, RULES, type RuleName } from '../telemetry/record.ts';
import { amount, choice, fields, list, type Setting, setting, text, toggle, wholeNumber } from './values.ts';

export interface Settings {
  upstream: string;
  host: string;
  port: number;
  adminHost: string;
  adminPort: number;
  adminToken: string | undefined;
  adminAllowedHosts: string[];
  mode: 'enforce' | 'observe';
  disable: (RuleName | 'hold')[];
  ttl: 'latch' | 'client' | '5m' | '1h' | 'auto';
  keepAlive: boolean;
  keepAliveCap: number;
  keepAliveHourlyCap: number;
  keepAliveMb: number;
  latchedBetas: readonly string[];
  holdMinTokens: number;
  breakThreshold: number;
  diagnostics: boolean;
  showDiffs: boolean;
  capture: string | undefined;
  repair: RepairName[];
  clients: Record<string, { repair: RepairName[] }>;
  clearableTools: readonly string[];
  clearMinTokens: number;
  redis: string | undefined;
  redisKey: string | undefined;
  redisTimeoutMs: number;
  logLevel: 'debug' | 'info' | 'warn' | 'error' | 'silent';
  logFormat: 'auto' | 'json' | 'pretty';
  upstreamTimeout: number;
  drainTimeout: number;
  stateMb: number;
  textMb: number;
  inFlightMb: number;
  models: ModelOverrides;
}

const port = wholeNumber(0, 65_535);
const seconds = (least: number): z.ZodType<number> => wholeNumber(least, 86_400);

const repairs = list(choice(REPAIRS));

const upstream = text
  .refine((value) => /^https?:\/\//i.test(value) && URL.canParse(value), {
    error: 'expected an http:// or https:// URL',
    abort: true,
  })
  .transform((value) => new URL(value))
  .refine(
    (url) => !url.username && !url.password,
    'expected a URL without a password: clients send their own credentials',
  )
  .refine((url) => !url.search && !url.hash, 'expected a URL without a query')
  .transform(({ origin, pathname }) => origin + pathname.replace(/\/+$/, ''));

/** Every setting, once: its flag, variable, key in the file, help and row in the docs all come from here. */
export const SETTINGS: { [Key in keyof Settings]: Setting<Settings[Key]> } = {
  upstream: setting('url', upstream, 'https://api.anthropic.com', 'where requests go; may have a path prefix'),
  host: setting('address', text, '127.0.0.1', 'address of the proxy'),
  port: setting('port', port, 8484, 'port of the proxy, 0 for a free one'),
  adminHost: setting('address', text, '127.0.0.1', 'address of metrics, health checks and the inspector'),
  adminPort: setting('port', port, 9484, 'their port, 0 for a free one'),
  adminToken: setting(
    'token',
    text,
    undefined,
    'token for the inspector; beyond loopback one is made up if none is given',
  ),
  adminAllowedHosts: setting('names', list(text), [], 'more host names by which the inspector may be reached'),
  mode: setting(
    'mode',
    choice(['enforce', 'observe']),
    'enforce',
    'enforce, or observe to change nothing and still attribute',
  ),
  disable: setting('rules', list(choice([...RULES, 'hold'])), [], `rules to switch off: ${RULES.join(', ')}, hold`),
  ttl: setting(
    'policy',
    choice(['latch', 'client', '5m', '1h', 'auto']),
    'latch',
    'latch, client, 5m, 1h, or auto to choose from measured pauses',
  ),
  keepAlive: toggle('ping idle conversations while that is expected to cost less than a rewrite'),
  keepAliveCap: setting('dollars', amount, 5, 'the most to spend on pings for one conversation'),
  keepAliveHourlyCap: setting('dollars', amount, 20, 'the most to spend on pings in an hour'),
  keepAliveMb: setting('megabytes', wholeNumber(1, 65_536), 128, 'memory for the requests that pings resend'),
  latchedBetas: setting(
    'betas',
    list(text),
    INERT_BETAS,
    'betas, with or without their date, to keep on when a client drops them',
  ),
  holdMinTokens: setting('tokens', wholeNumber(1), 4096, 'the smallest cold prefix for which siblings wait'),
  breakThreshold: setting('tokens', wholeNumber(1), 2000, 'the smallest shortfall in reads that counts as a break'),
  diagnostics: toggle('ask the API for its own reason for each cache miss'),
  showDiffs: toggle('show changed prompt text in the inspector, from memory'),
  capture: setting('file', text, undefined, 'add the traffic to this file for replay, with filler in place of text'),
  repair: setting('repairs', repairs, [], `repairs to turn on, which change the prompt: ${REPAIRS.join(', ')}`),
  clients: {
    schema: z.record(z.string(), fields(z.strictObject({ repair: repairs }))),
    fallback: {},
    help: 'repairs for one client, in place of `repair`',
    fileOnly: true,
  },
  clearableTools: setting(
    'names',
    list(text),
    ['Read', 'Grep', 'Glob', 'LS', 'WebFetch', 'WebSearch', 'read_file', 'list_files', 'search_files'],
    'tools that can be called again, whose old results cold-clear may clear',
  ),
  clearMinTokens: setting('tokens', wholeNumber(1), 30_000, 'the smallest conversation that cold-clear touches'),
  redis: setting(
    'url',
    text.refine((url) => /^rediss?:\/\//.test(url) && URL.canParse(url), 'expected a redis:// or rediss:// URL'),
    undefined,
    'Redis or Valkey, to share state between replicas',
  ),
  redisKey: setting(
    'secret',
    text.refine((key) => key.length >= 32, 'expected at least 32 characters, such as from "openssl rand -hex 32"'),
    undefined,
    'encrypts the prompt text that repairs keep in Redis',
  ),
  redisTimeoutMs: setting('ms', wholeNumber(1, 60_000), 100, 'how long a request waits for Redis'),
  logLevel: setting(
    'level',
    choice(['debug', 'info', 'warn', 'error', 'silent']),
    'info',
    'debug, info, warn, error or silent',
  ),
  logFormat: setting(
    'format',
    choice(['auto', 'json', 'pretty']),
    'auto',
    'json, pretty, or auto for pretty on a terminal',
  ),
  upstreamTimeout: setting('seconds', seconds(1), 3660, 'how long the upstream may stay silent'),
  drainTimeout: setting('seconds', seconds(0), 600, 'how long requests in flight may take to finish after SIGTERM'),
  stateMb: setting(
    'megabytes',
    wholeNumber(1, 65_536),
    96,
    'memory for conversations and the ledger; a quarter as much again spares indexing them anew',
  ),
  textMb: setting(
    'megabytes',
    wholeNumber(1, 65_536),
    16,
    'memory for recent blocks, to locate a change inside one and to hold a trimmed result',
  ),
  inFlightMb: setting(
    'megabytes',
    wholeNumber(1, 65_536),
    256,
    'memory for request bodies; past it they pass uninspected',
  ),
  models: { schema: modelOverridesSchema, fallback: {}, help: 'prices and minimums, by model', fileOnly: true },
};

export const SETTING_KEYS: readonly (keyof Settings)[] = Object.keys(SETTINGS) as (keyof Settings)[];

export function withDefaults(given: Partial<Settings> = {}): Settings {
  const defaults = Object.fromEntries(SETTING_KEYS.map((key) => [key, SETTINGS[key].fallback]));
  return { ...(defaults as unknown as Settings), ...given };
}
