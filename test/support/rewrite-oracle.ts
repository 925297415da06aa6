import assert from 'node:assert/strict';
import { arrayOf, isRecord, recordOf } from '../../src/api/json.ts';
import { VirtualClock } from '../../src/clock.ts';
import { withDefaults } from '../../src/config/settings.ts';
import { Dice } from '../../src/demo/agent.ts';
import { Engine } from '../../src/engine/engine.ts';
import { Passage } from '../../src/engine/passage.ts';
import { RunCache } from '../../src/prompt/runs.ts';
import { MemoryStore } from '../../src/store/memory.ts';
import { Bodies } from './bodies.ts';
import { checkIndex, parsed, STRINGS } from './index-oracle.ts';
import { mutate, type Style, spell } from './spelling.ts';

const STRINGS_AND_NUMBERS = new RegExp(`${STRINGS.source}|-?\\d[\\d.eE+-]*`, 'g');

const sortedJson = (value: unknown) =>
  JSON.stringify(value, (_key, member) =>
    isRecord(member) ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1))) : member,
  );

/** What the model is told, with each number as it was written. */
function meaningOf(body: Buffer): string {
  const exact = body.toString().replaceAll(STRINGS_AND_NUMBERS, (token) => (token[0] === '"' ? token : `"#${token}"`));
  const request = recordOf(JSON.parse(exact));
  const unmarked = (block: unknown) => ({ ...recordOf(block), cache_control: undefined });
  const blocks = (content: unknown) =>
    typeof content === 'string'
      ? [{ type: 'text', text: content }]
      : Array.isArray(content)
        ? content.map(unmarked)
        : content;
  return sortedJson({
    ...unmarked(request),
    tools: arrayOf(request.tools).map(unmarked).map(sortedJson).sort(),
    system: blocks(request.system),
    messages: arrayOf(request.messages)
      .map(recordOf)
      .map((message) => ({ ...message, content: blocks(message.content) })),
  });
}

/** Plays generated conversations, whole and damaged, through the index and the real engine. */
export class Trial {
  readonly counts = { bodies: 0, invalid: 0, rewritten: 0, rewrittenInvalid: 0 };
  /** The body that is being checked. */
  latest: Buffer = Buffer.alloc(0);
  readonly #runs = new RunCache(2 ** 22);
  readonly #clock = new VirtualClock();
  readonly #engine = new Engine({
    settings: withDefaults({ upstream: 'http://127.0.0.1:1', disable: ['hold'] }),
    clock: this.#clock,
    store: new MemoryStore(2 ** 24, this.#clock),
    report() {},
  });

  async play(seed: number, mutantsPerTurn: number): Promise<void> {
    const dice = new Dice(seed);
    const coin = () => dice.below(2) === 0;
    const style: Style = { spaces: coin(), escapedKeys: coin(), shuffledKeys: coin(), duplicateKeys: coin() && coin() };
    // A steady client spells its history the same way each time, which is what the run cache is for.
    const isSteady = coin();
    let cached = 0;
    for (const request of new Bodies(dice).conversation(4)) {
      const body = Buffer.from(spell(request, isSteady ? new Dice(seed) : dice, style));
      const size = Math.ceil(body.length / 4);
      await this.#check(body, seed, !style.duplicateKeys, Math.min(cached, size), size);
      cached = size;
      for (let left = mutantsPerTurn; left > 0; left--) await this.#check(mutate(body, dice), seed, false, 0, size);
      await this.#clock.advance(dice.below(8) ? 5000 : 400_000);
    }
  }

  async #check(body: Buffer, seed: number, ordinary: boolean, read: number, size: number): Promise<void> {
    const untouched = Buffer.from((this.latest = body));
    const isValid = parsed(body) !== undefined;
    this.counts.bodies++;
    this.counts.invalid += Number(!isValid);
    checkIndex(body, this.#runs, ordinary);

    const passage = new Passage(this.#engine, 'trial');
    const { body: pieces } = await passage.prepare(body, { 'x-api-key': `made-up-${seed}` });
    const usage = { input_tokens: 3, cache_read_input_tokens: read, cache_creation_input_tokens: size - read };
    if (isValid) passage.reply.message({ id: `msg_${this.counts.bodies}`, usage });
    passage.settle(isValid ? 'ok' : 'refused');
    const { bypass, error } = passage.record;
    // The final check may rightly stop a rewrite of a request that the API would refuse.
    assert(bypass !== 'error' && (bypass !== 'check_failed' || !ordinary), `the engine gave up: ${bypass} ${error}`);
    assert(body.equals(untouched), "the client's bytes were written to");
    if (!pieces) return;
    const sent = Buffer.concat(pieces);
    this.counts[isValid ? 'rewritten' : 'rewrittenInvalid']++;
    assert.equal(parsed(sent) !== undefined, isValid, 'a rewrite changed whether the body is JSON');
    if (isValid) assert.equal(meaningOf(sent), meaningOf(body), 'a rewrite changed the meaning');
  }
}
