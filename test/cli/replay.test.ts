import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Agent } from '../../src/demo/agent.ts';
import { startRig } from '../support/rig.ts';
import { cachelatch, scratchFolder, start } from './command.ts';

async function captureOfUnmarkedLoop(model = 'claude-opus-5-5') {
  const capture = scratchFolder()('traffic.jsonl');
  const rig = await startRig({ capture, mode: 'observe' });
  const agent = new Agent(1);
  for (let turn = 0; turn < 6; turn++) await rig.send({ ...agent.callTool().request(), model });
  await rig.close();
  return capture;
}

test('compares the bills and names the top cause', async () => {
  const { code, stdout, stderr } = await cachelatch(['replay', await captureOfUnmarkedLoop()]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/direct +\$0\.\d\d .*\n +enforce +\$0\.\d\d +-\d\d%.*\n +auto .*\n +keep-alive /);
  expect(stdout).toMatch(/Top causes without the proxy\n +no_markers ×5/);
});

test('compares an unpriced model in tokens', async () => {
  const { stdout } = await cachelatch(['replay', await captureOfUnmarkedLoop('claude-new')]);
  expect(stdout).toMatch(/enforce +[\d,]+ +-\d\d%/);
  expect(stdout).toContain('Unpriced: claude-new');
});

test('reports a cut-off last line and uses the rest, from a file with a BOM and CRLF', async () => {
  const capture = await captureOfUnmarkedLoop();
  writeFileSync(capture, `\ufeff${readFileSync(capture, 'utf8').slice(0, -20).replaceAll('\n', '\r\n')}`);
  const { code, stdout, stderr } = await cachelatch(['replay', '--json', '--repair', 'system', capture]);
  const { requests, omissions, policies } = JSON.parse(stdout);
  expect({ code, requests, omissions }).toMatchObject({ code: 0, requests: 5, omissions: { cutOffLine: 12 } });
  expect(policies.at(-1)).toMatchObject({ policy: 'repairs', flags: '--repair system' });
  expect(stderr).toContain('Line 12, the last, is cut off');
});

test('ends quietly when its reader has gone', async () => {
  const { child, ended } = start(['replay', await captureOfUnmarkedLoop()]);
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
});

test.each([
  [undefined, 'no such file or directory'],
  ['', 'it holds no request that was answered'],
  ['{"model":"claude-opus-5-5"}', 'expected a file from "cachelatch serve --capture"'],
  ['{"capture":1,"ru', 'it holds no request that was answered, and line 1 is damaged or cut off'],
  ['{"capture":2}', 'it is a capture of version 2, and this cachelatch reads version 1'],
])('names the file that holds %j, and what is wrong', async (content, cause) => {
  const path = scratchFolder()('traffic.jsonl');
  if (content !== undefined) writeFileSync(path, content);
  const stderr = `cachelatch: cannot replay ${path}: ${cause}\n`;
  expect(await cachelatch(['replay', path])).toEqual({ code: 1, stdout: '', stderr });
});
