import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Dice } from '../../src/demo/agent.ts';
import { respell } from '../../src/prompt/respell.ts';
import { applySplices, editMember, readMembers } from '../../src/prompt/splice.ts';
import { Bodies } from '../support/bodies.ts';
import { indexed } from '../support/index-oracle.ts';
import { Trial } from '../support/rewrite-oracle.ts';
import { pick, spell } from '../support/spelling.ts';
import { checkUsage } from '../support/usage-oracle.ts';

const ODD = { spaces: true, escapedKeys: true, shuffledKeys: true };

function forSeeds(numRuns: number, check: (dice: Dice, bodies: Bodies) => void) {
  const property = fc.property(fc.noBias(fc.nat()), (seed) => {
    const dice = new Dice(seed);
    check(dice, new Bodies(dice));
  });
  fc.assert(property, { seed: 1, numRuns, endOnFailure: true });
}

const promptOf = (json: string) => indexed(Buffer.from(json))!;

test('the index and the rewrites agree with JSON.parse on whole and damaged conversations', async () => {
  const trial = new Trial();
  for (let seed = 1; seed <= 60; seed++) await trial.play(seed, 3);
  expect(trial.counts.rewritten).toBeGreaterThan(100);
  expect(trial.counts.rewrittenInvalid).toBeGreaterThan(5);
});

test('the usage tap agrees with JSON.parse for any chunking and line ending', async () => {
  let streams = 0;
  for (let seed = 1; seed <= 100; seed++) streams += await checkUsage(seed, 4);
  expect(streams).toBe(500);
});

test('whitespace, key order and the spelling of keys change no fingerprint', () => {
  forSeeds(100, (dice, bodies) => {
    const request = [...bodies.conversation(2)].at(-1);
    const facts = (style = {}) =>
      promptOf(spell(request, dice, style)).blocks.map(({ hash, anchor, weight }) => [hash, anchor, weight]);
    expect(facts(ODD)).toEqual(facts());
  });
});

test('two inputs have one fingerprint exactly when they are equal, and one order exactly when it is the same', () => {
  // Few keys and values, so that near misses are common.
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(1, '1', null, ''),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom('a', 'b', 'cache_control'), tie('value'), { noNullPrototype: true }),
    ),
  }));
  const byHash = new Map<number, unknown>();
  const orders = new Set<string>();
  const texts = new Set<string>();
  for (const input of fc.sample(value, { seed: 1, numRuns: 4000 })) {
    const json = JSON.stringify({ messages: [{ role: 'assistant', content: [{ type: 'tool_use', input }] }] });
    const { hash, order } = promptOf(json).blocks[0]!;
    if (byHash.has(hash)) expect(byHash.get(hash)).toEqual(input);
    byHash.set(hash, input);
    orders.add(`${hash} ${order}`);
    texts.add(json);
  }
  expect(orders.size).toBe(texts.size);
  expect(byHash.size).toBeLessThan(texts.size);
});

test('respelling restores the first key order and changes no value, duplicates included', () => {
  forSeeds(300, (dice, bodies) => {
    const tool = { ...bodies.tool(), defer_loading: undefined };
    const blockOf = (json: string) => promptOf(`{"messages":[],"tools":[${json}]}`).blocks[0]!;
    const first = blockOf(spell(tool, dice));
    const respelled = (json: string) => respell(Buffer.from(json), first.spelling).toString();
    const shuffled = spell(tool, dice, ODD);
    expect(blockOf(respelled(shuffled))).toMatchObject({ hash: first.hash, order: first.order });
    const repeating = spell(tool, dice, { ...ODD, duplicateKeys: true });
    expect(JSON.parse(respelled(repeating))).toEqual(JSON.parse(repeating));
    expect(respelled(repeating)).toHaveLength(repeating.length);
  });
});

test('setting or removing a member changes that member alone', () => {
  forSeeds(300, (dice, bodies) => {
    const bytes = Buffer.from(spell({ ...bodies.data(), other: 1 }, dice, ODD));
    const key = pick(dice, ['cache_control', 'type', '設']);
    const value = pick(dice, [undefined, null, { type: 'ephemeral' }]);
    const edited = Buffer.concat(applySplices(bytes, editMember(readMembers(bytes, 0), key, value)));
    expect(JSON.parse(edited.toString())).toEqual({ ...JSON.parse(bytes.toString()), [key]: value });
  });
});

test('overlapping splices are refused', () => {
  const splice = (start: number, end: number) => ({ start, end, insert: Buffer.from('x') });
  expect(() => applySplices(Buffer.from('abcdef'), [splice(2, 5), splice(0, 3)])).toThrow('overlap');
});
