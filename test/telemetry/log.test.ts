import { expect, test } from 'vitest';
import { Agent, carefully } from '../../src/demo/agent.ts';
import { startRig } from '../support/rig.ts';
import { answers, frame, opening, PLAIN, relayTo, type Script, SSE, streams } from '../support/scripted.ts';

const ECHO = { type: 'error', error: { type: 'api_error', message: 'CANARY' } };
const VALID = JSON.stringify(new Agent(1).callTool().request()).replaceAll('"text":"', '"text":"CANARY ');

test('no failure puts prompt text or a credential in a log, a metric or an answer of ours', async () => {
  let script: Script = streams;
  const { call, settled, logs, metrics, requests, upstream } = await relayTo((...given) => script(...given));
  const headers = { 'x-api-key': 'CANARY', authorization: 'Bearer CANARY', cookie: 'CANARY' };
  const ours: string[] = [];
  let count = 0;
  async function attempt(body: string, more = {}) {
    const answer = await call(body, { path: '/v1/messages?key=CANARY', headers: { ...headers, ...more } }).catch(
      () => {},
    );
    if (answer?.text.includes('cachelatch:')) ours.push(answer.text);
    await settled(++count);
  }

  await attempt(VALID.slice(0, -20));
  await attempt('{"CANARY\\q":1}');
  await attempt('{"CANARY":1,"CANARY":2}');
  await attempt('{"messages":[],"thinking":{"type":"CANARY\\q"}}');
  await attempt(`{"CANARY":${'['.repeat(999)}`);
  await attempt('CANARY', { 'content-encoding': 'gzip' });
  for (script of [
    answers(400, ECHO),
    answers(500, ECHO),
    (response) => response.writeHead(200).end('{"CANARY'),
    (response) => response.writeHead(200, SSE).end(opening() + frame(ECHO)),
    ({ socket }) => socket!.end('CANARY\r\n\r\n'),
  ] satisfies Script[]) {
    await attempt(VALID);
  }
  upstream.server.close().closeAllConnections();
  await attempt(VALID);
  await attempt('CANARY', { 'content-length': 2 ** 30 });

  expect(new Set(requests().map(({ outcome }) => outcome)).size).toBe(7);
  expect([logs().length, ours.length]).toEqual([count, 3]);
  expect([...logs(), ...ours, await metrics()].join()).not.toContain('CANARY');
});

test('a break is a warning that names its place and fix, without the text even under --show-diffs', async () => {
  const rig = await startRig({ showDiffs: true });
  const { send, logs } = rig;
  const agent = new Agent(1).callTool();
  await send(carefully(agent.request()));
  agent.system[0]!.text += ' CANARY';
  await send(carefully(agent.callTool().request()));
  const record = await rig.settled(2);
  expect(record.detail?.diff?.after).toContain('CANARY');
  const [first, second] = logs().map((line) => JSON.parse(line));
  expect([first.level, second.level, second.break.path]).toEqual(['info', 'warn', record.break!.path]);
  expect(second.msg).toContain(`Cache break, system_changed: ${record.break!.summary}`);
  expect(second.msg).toContain(record.break!.fix);
  expect(logs().join()).not.toContain('CANARY');
});

test("a client's names cannot move a terminal's cursor", async () => {
  const { call, settled, logs } = await relayTo();
  await call({ ...PLAIN, model: 'a\x1b[2J\nb' });
  await settled(1);
  expect(JSON.parse(logs()[0]!).msg).toContain('a?[2J?b 200 ok');
});

test('--log-level warn leaves out ordinary requests', async () => {
  const { call, settled, logs, upstream } = await relayTo(streams, { logLevel: 'warn' });
  await call();
  upstream.server.close().closeAllConnections();
  await call();
  await settled(2);
  expect(logs().map((line) => JSON.parse(line).outcome)).toEqual(['unreachable']);
});
