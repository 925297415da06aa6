#!/usr/bin/env node
import { Command } from 'commander';
import { demoCommand } from './cli/demo.ts';
import { diffCommand } from './cli/diff.ts';
import { emulateCommand } from './cli/emulate.ts';
import { replayCommand } from './cli/replay.ts';
import { runCommand } from './cli/run.ts';
import { serveCommand } from './cli/serve.ts';
import { VERSION } from './version.ts';

const program = new Command('cachelatch')
  .description("A reverse proxy for Anthropic's Messages API that keeps the prompt cache warm and names every break")
  .version(VERSION)
  .enablePositionalOptions();

const oneLine = (message: string): string =>
  `cachelatch: ${message
    .replace(/^error: /, '')
    .trim()
    .replaceAll('\n', ' ')}\n`;
const output = { outputError: (message: string, write: (text: string) => void): void => write(oneLine(message)) };

// A reader that has seen enough, as `head` has, is no error.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

program.configureOutput(output);
// Each command imports what is heavy only when it runs.
const commands = [serveCommand, runCommand, demoCommand, diffCommand, replayCommand, emulateCommand];
for (const command of commands) program.addCommand(command().configureOutput(output));

try {
  await program.parseAsync();
} catch (error) {
  program.error(error instanceof Error ? error.message : String(error));
}
