import { Command, InvalidArgumentError } from 'commander';
import { z } from 'zod';
import type { ToolLoop } from '../emulator/responder.ts';

interface Flags {
  port: number;
  host: string;
  prefillMs: number;
  toolCall?: Omit<ToolLoop, 'turns'>;
  toolTurns?: number;
}

const wholeNumberUpTo = (most: number) => (text: string) => {
  if (!/^\d+$/.test(text) || Number(text) > most)
    throw new InvalidArgumentError(`Expected a whole number up to ${most}.`);
  return Number(text);
};

function parseToolCall(text: string): Flags['toolCall'] {
  const [, name, json] = /^([\w-]+)(?:=(.*))?$/s.exec(text) ?? [];
  try {
    return {
      name: z.string().parse(name),
      input: json === undefined ? undefined : z.record(z.string(), z.unknown()).parse(JSON.parse(json)),
    };
  } catch {
    throw new InvalidArgumentError('Expected a tool name, or NAME=JSON with an object as its input.');
  }
}

export function emulateCommand(): Command {
  return new Command('emulate')
    .description('serve an offline stand-in for the Messages API, with its prompt cache and billing')
    .option('--port <port>', 'port to listen on, 0 for a free one', wholeNumberUpTo(65_535), 8485)
    .option('--host <host>', 'address to listen on', '127.0.0.1')
    .option('--tool-call <name=json>', `tool to call when it is offered: 'Bash={"command":"echo hi"}'`, parseToolCall)
    .option(
      '--tool-turns <count>',
      'tool calls after each prompt (default: 1 with --tool-call, else 0)',
      wholeNumberUpTo(10_000),
    )
    .option('--prefill-ms <ms>', 'delay before each response starts', wholeNumberUpTo(3_600_000), 0)
    .action(async ({ port, host, prefillMs, toolCall, toolTurns }: Flags) => {
      const { toolLoop } = await import('../emulator/responder.ts');
      const { startEmulator } = await import('../emulator/server.ts');
      const respond = toolLoop({ ...toolCall, turns: toolTurns ?? (toolCall ? 1 : 0) });
      const { url } = await startEmulator({ port, host, prefillMs, respond });
      console.log(`Emulating the Messages API at ${url} (any API key is accepted)`);
    });
}
