import { describe, expect, it } from 'vitest';
import type { Ttl } from '../../src/api/cache.ts';
import { Agent, type AgentRequest, carefully, textBlock } from '../../src/demo/agent.ts';
import { MARKER, markersOf } from '../support/bills.ts';
import { KEY, type Rig, sender, startRig } from '../support/rig.ts';

const FAST = 'fast-mode-2026-02-01';
const betas = (...names: string[]) => ({ 'anthropic-beta': names.join(',') });
const betasAt = (rig: Rig) => rig.emulator.log.at(-1)!.arrival.headers['anthropic-beta']?.toString().split(',') ?? [];
const names = ({ tools }: Pick<AgentRequest, 'tools'>) => tools.map(({ name }) => name);
const reversedKeys = (value: object) => Object.fromEntries(Object.entries(value).reverse());

describe('tool order', () => {
  it('is repeated, with the marker left last and deferred tools left where they are', async () => {
    const rig = await startRig();
    const agent = new Agent(1);
    const first = names(agent);
    await rig.send(carefully(agent.request()));
    agent.callTool().tools.reverse();
    const request = carefully(agent.request());
    request.tools.at(-1)!.cache_control = MARKER;
    request.tools.splice(2, 0, { ...agent.newTool('later'), defer_loading: true });
    await rig.send(request);
    expect(names(rig.arrived())).toEqual(first.toSpliced(2, 0, 'later'));
    expect(markersOf(rig)[0]).toBe('tools[8]:5m');
    expect(rig.requests().at(-1)).toMatchObject({ rewrites: ['tool-order'], tokens: { uncached: 0 } });
    expect(rig.breaks()).toEqual([]);
  });

  it('is borrowed by a new conversation only for a warm prefix, and never by one met midway', async () => {
    const rig = await startRig();
    const agent = new Agent(1);
    const open = (question: string, tools = agent.tools.toReversed()) =>
      carefully({ ...agent.request(), tools, messages: [{ role: 'user', content: [textBlock(question)] }] });
    await rig.send(open('One?', agent.tools));
    await rig.send(open('Two?'));
    expect(names(rig.arrived())).toEqual(names(agent));
    await rig.send({ ...open('Three?'), messages: new Agent(2).callTool().messages });
    expect(names(rig.arrived())).toEqual(names(agent).reverse());
    await rig.idle(400);
    await rig.send(open('Four?', agent.tools));
    expect(names(rig.arrived())).toEqual(names(agent));
  });

  it('is not taken from a request that was refused', async () => {
    const rig = await startRig({}, { rejectedBetas: ['made-up-2027-01-01'] });
    const agent = new Agent(1);
    await expect(rig.send(carefully(agent.request()), betas('made-up-2027-01-01'))).rejects.toThrow('400');
    agent.tools.reverse();
    await rig.send(carefully(agent.request()));
    expect(names(rig.arrived())).toEqual(names(agent));
  });

  it('is shared by credentials once a reply shows them to be in one workspace, and by no others', async () => {
    const rig = await startRig({}, { workspaces: { [KEY]: 'wrkspc_one', colleague: 'wrkspc_one' } });
    const agent = new Agent(1);
    const first = names(agent);
    const [colleague, stranger] = [sender(rig.url, 'colleague'), sender(rig.url, 'stranger')];
    for (const { send } of [colleague, stranger]) await send(new Agent(9).request());
    await rig.send(carefully(agent.request()));
    agent.callTool().tools.reverse();
    await colleague.send(carefully(agent.request()));
    expect(names(rig.arrived())).toEqual(first);
    await stranger.send(carefully(agent.request()));
    expect(names(rig.arrived())).toEqual(names(agent));
  });
});

it('key order is repeated in schemas and old tool inputs', async () => {
  const rig = await startRig();
  const agent = new Agent(1).callTool().callTool();
  await rig.send(carefully(agent.request()));
  const request = carefully(agent.callTool().request());
  request.tools[3] = reversedKeys({
    ...request.tools[3],
    input_schema: reversedKeys(request.tools[3]!.input_schema),
  }) as never;
  const call = request.messages[1]!.content[1] as { input: object };
  call.input = reversedKeys(call.input);
  await rig.send(request);
  expect(rig.emulator.log.at(-1)!.arrival.raw.toString()).toBe(
    JSON.stringify({ ...carefully(agent.request()), stream: true }),
  );
  expect(rig.requests().at(-1)?.rewrites).toEqual(['key-order']);
});

describe('betas', () => {
  it('keep their order, gain new ones, and keep an inert one only while the cache is warm', async () => {
    const rig = await startRig();
    const agent = new Agent(1);
    await rig.send(carefully(agent.request()), betas('b-1', FAST, 'a-1', 'context-1m-2025-08-07'));
    await rig.send(carefully(agent.callTool().request()), betas('new-1', 'a-1', 'b-1', 'a-1'));
    expect(betasAt(rig)).toEqual(['b-1', FAST, 'a-1', 'new-1']);
    await rig.idle(400);
    await rig.send(carefully(agent.callTool().request()), betas('a-1'));
    expect(betasAt(rig)).toEqual(['a-1']);
  });

  it('give way to another version, and to another model', async () => {
    const rig = await startRig();
    const agent = new Agent(1);
    await rig.send(carefully(agent.request()), betas('structured-outputs-2025-11-13', FAST));
    await rig.send(carefully(agent.callTool().request()), betas('structured-outputs-2025-12-15'));
    expect(betasAt(rig)).toEqual([FAST, 'structured-outputs-2025-12-15']);
    agent.model = 'claude-sonnet-5-5';
    await rig.send(carefully(agent.callTool().request()));
    expect(betasAt(rig)).toEqual([]);
  });

  it("are released when refused, and the client's request is sent once in their place", async () => {
    const rig = await startRig();
    const agent = new Agent(1).callTool();
    await rig.send(agent.request(), betas(FAST));
    rig.emulator.rejectedBetas.add(FAST);
    for (let turn = 0; turn < 3; turn++) await rig.send(agent.callTool().request());
    expect(rig.emulator.log.map(({ status }) => status)).toEqual([200, 400, 200, 200, 200]);
    expect(rig.requests().map(({ bypass }) => bypass)).toEqual([undefined, 'rewrite_refused', undefined, undefined]);
    expect(rig.requests().at(-1)?.tokens?.read).toBeGreaterThan(0);
  });
});

describe('the TTL', () => {
  async function sentTtls(asked: (Ttl | 'pause')[], settings = {}, resultTokens = 200) {
    const rig = await startRig(settings);
    const agent = new Agent(1);
    const sent = [];
    for (const ttl of asked) {
      if (ttl === 'pause') await rig.idle(3700);
      else
        sent.push(
          await rig
            .send(carefully(agent.callTool(resultTokens).request(), ttl))
            .then(() => markersOf(rig).at(-1).slice(-2)),
        );
    }
    expect(rig.breaks()).not.toContain('proxy_rewrite');
    return sent.join(' ');
  }

  it('is held in both directions while warm, and adopted when cold', async () => {
    expect(await sentTtls(['1h', '5m', '5m', 'pause', '5m', '1h', '5m', 'pause', '1h'])).toBe('1h 1h 1h 5m 5m 5m 1h');
  });

  it('gives way at the sixth request for 1h running', async () => {
    expect(await sentTtls(['5m', ...Array<Ttl>(7).fill('1h')])).toBe('5m 5m 5m 5m 5m 5m 1h 1h');
  });

  it('gives way once more was written during the hold than before it', async () => {
    expect(await sentTtls(['5m', '1h', '1h', '1h'], {}, 9000)).toBe('5m 5m 5m 1h');
  });

  it.each([
    ['client', '5m 1h'],
    ['5m', '5m 5m'],
    ['1h', '1h 1h'],
  ])('follows --ttl %s', async (ttl, expected) => {
    expect(await sentTtls(['5m', '1h'], { ttl })).toBe(expected);
  });
});

describe('only observed:', () => {
  it.each<[string, object, Record<string, string>, object?]>([
    ['observe mode', {}, {}, { mode: 'observe' }],
    ['a rule that is off', {}, {}, { disable: ['markers'] }],
    ['resumption', { resumption: { type: 'enabled' } }, betas('resumption-2026-10-08')],
    ['a SigV4 signature', {}, { authorization: 'AWS4-HMAC-SHA256 Credential=AKIDMADEUP/20270102/x, Signature=00' }],
    ['a checksum', { system: [textBlock('x-anthropic-billing-header: cc_version=2; cch=1a2b3;')] }, {}],
    ['a fallback credit of unknown origin', { fallback_credit_token: 'credit' }, betas('fallback-credit-2026-07-01')],
  ])('%s', async (_, fields, headers, settings) => {
    const rig = await startRig(settings);
    await rig.send({ ...new Agent(1).callTool().request(), ...fields }, headers);
    expect(markersOf(rig)).toEqual([]);
    expect(rig.requests()[0]).toMatchObject({ rewrites: [], relation: 'new' });
  });
});

it('a fallback-credit retry repeats the first attempt, on another model', async () => {
  const rig = await startRig();
  const agent = new Agent(1).callTool();
  await rig.send(agent.request(), betas(FAST));
  agent.callTool().tools.reverse();
  await rig.send(agent.request());
  const [first, firstBetas] = [rig.arrived(), betasAt(rig)];
  const retry = { model: 'claude-opus-5', fallback_credit_token: 'credit' };
  await rig.send({ ...agent.request(), ...retry }, betas('fallback-credit-2026-07-01'));
  expect(rig.arrived()).toEqual({ ...first, ...retry });
  expect(betasAt(rig)).toEqual([...firstBetas, 'fallback-credit-2026-07-01']);
});

it('a thread gets markers on its messages alone, within the slots that its head leaves', async () => {
  const rig = await startRig();
  const headers = betas('message-threads-2026-08-12');
  const next = (id: string, content: unknown) =>
    rig.send(
      {
        model: 'claude-opus-5-5',
        max_tokens: 64,
        messages: [{ role: 'user', content }],
        thread: { type: 'continue', previous_message_id: id },
      },
      headers,
    );
  const open = await rig.send({ ...new Agent(1).callTool().request(), thread: { type: 'create' } }, headers);
  expect(markersOf(rig)).toEqual(['messages[2][0]:5m']);
  expect((await next(open.id, 'More.')).usage.input_tokens).toBe(0);

  const request = new Agent(2).callTool().request();
  for (const tool of request.tools.slice(0, 4)) tool.cache_control = MARKER;
  const full = await rig.send({ ...request, thread: { type: 'create' } }, headers);
  await next(full.id, 'More.');
  expect(markersOf(rig)).toEqual([]);
  expect(rig.emulator.log.every(({ ok }) => ok)).toBe(true);
});

it('--diagnostics names the previous reply', async () => {
  const rig = await startRig({ diagnostics: true });
  const agent = new Agent(1);
  const { id } = await rig.send(carefully(agent.request()));
  expect(rig.arrived().diagnostics).toEqual({ previous_message_id: null });
  await rig.send(carefully(agent.callTool().request()));
  expect(rig.arrived().diagnostics).toEqual({ previous_message_id: id });
});
