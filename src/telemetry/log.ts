import { type DestinationStream, type Logger, pino } from 'pino';
import { promptTokens } from '../api/pricing.ts';
import { BREAK_CAUSES } from '../attribution/causes.ts';
import type { Settings } from '../config/settings.ts';
import type { RequestRecord, TrafficRecord } from './record.ts';
import { lossyStdout } from './stdout.ts';

export async function createLogger(
  { logLevel, logFormat }: Settings,
  destination?: DestinationStream,
): Promise<Logger> {
  const options = { level: logLevel, base: null, formatters: { level: (level: string) => ({ level }) } };
  if (destination || logLevel === 'silent') return pino(options, destination ?? { write() {} });
  if (logFormat === 'json' || (logFormat === 'auto' && !process.stdout.isTTY)) return pino(options, lossyStdout());
  const { prettyFactory } = await import('pino-pretty');
  const colorize = process.stdout.isTTY === true && process.stdout.hasColors();
  return pino(options, lossyStdout(prettyFactory({ colorize, hideObject: true, translateTime: 'SYS:HH:MM:ss' })));
}

/** Names come from clients, and must not move a terminal's cursor. */
export const printable = (text: string): string => text.replaceAll(/\p{Cc}/gu, '?');

const rounded = (ms: number | undefined): number | undefined => (ms === undefined ? ms : Math.round(ms * 100) / 100);

function sentence({
  client,
  model,
  status,
  outcome,
  tokens,
  dollars,
  rewrites,
  bypass,
  error,
  break: broke,
}: RequestRecord): string {
  let line = `${client} ${model} ${status ?? '-'} ${outcome}`;
  if (tokens) line += `, read ${tokens.read} of ${promptTokens(tokens)} tokens`;
  if (dollars) line += `, $${(dollars.input + dollars.output).toFixed(4)}`;
  if (rewrites.length > 0) line += `, rewrote ${rewrites.join(' ')}`;
  if (bypass) line += `, bypassed (${bypass})`;
  if (error) line += `, ${error}`;
  if (broke) {
    const price = broke.dollars === undefined ? '' : ` ($${broke.dollars.toFixed(4)})`;
    line += `. Cache break, ${broke.cause}: ${broke.summary}, ${broke.tokens} tokens lost${price}. ${broke.fix}`;
  }
  return printable(line);
}

function levelOf({ bypass, break: broke, outcome }: RequestRecord): 'info' | 'warn' | 'error' {
  if (
    bypass === 'error' ||
    bypass === 'check_failed' ||
    bypass === 'rewrite_refused' ||
    broke?.cause === 'proxy_rewrite'
  )
    return 'error';
  const isFailure = outcome === 'unreachable' || outcome === 'timeout' || outcome === 'truncated';
  return isFailure || (broke && !BREAK_CAUSES[broke.cause].expected) ? 'warn' : 'info';
}

export function logRecord(logger: Logger, record: TrafficRecord): void {
  if (record.type === 'ping')
    logger.info(record, printable(`${record.client} ${record.model} keep-alive ping: ${record.result}`));
  if (record.type !== 'request') return;
  const level = levelOf(record);
  if (!logger.isLevelEnabled(level)) return;
  // `detail` may hold prompt text.
  const fields = {
    ...record,
    detail: undefined,
    firstByteMs: rounded(record.firstByteMs),
    overheadMs: rounded(record.overheadMs),
  };
  logger[level](fields, sentence(record));
}
