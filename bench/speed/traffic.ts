import { randomBytes } from 'node:crypto';
import { Dice, textBlock } from '../../src/demo/agent.ts';
import type { Rewrite } from '../../src/telemetry/record.ts';
import { Conversation, type Habits, Head, type Material, resultOf, results } from '../rig/conversation.ts';
import { answered, inLockstep } from '../rig/replies.ts';
import { count } from '../rig/suite.ts';
import type { Trip } from '../rig/wire.ts';

export interface Traffic {
  /** One request of each conversation, as a function because each relay needs a trip of its own. */
  round(): (() => Trip)[];
  rounds: number;
  detail?: string;
}

export interface Workload {
  label: string;
  /** A scale of 1 is the usual size. */
  at: (scale: number) => Traffic;
  /** What the proxy must do to every request. It must do nothing else. */
  rewrite?: Rewrite;
  /** No request has a parent. */
  isNew?: boolean;
  flags?: string[];
}

const dice = new Dice(1);
let serial = 0;

export const PROSE = results(() => dice.prose(900));

const row = () => ({ id: dice.id(), path: 'C:\\src\\a.ts', tags: ['a', 'b'], meta: JSON.stringify({ ok: 'yes' }) });
const QUOTES = results(() => JSON.stringify(Array.from({ length: 34 }, row)));
const CJK = results(() => String.fromCodePoint(...Array.from({ length: 1300 }, () => 0x4e00 + dice.below(20_000))));

const PIXELS = randomBytes(150_000).toString('base64');
const SCREENSHOTS: Material = {
  blocks: (tag) => [
    resultOf(tag, [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: tag + PIXELS } }]),
  ],
  tokens: 1600,
};

const TINY = results(() => 'ok');

const headAt = (scale: number, habits?: Habits) =>
  new Head(++serial, { tools: Math.ceil(20 * scale), systemTokens: 4000 * scale }, habits);

export const conversationAt = (scale: number) => new Conversation(headAt(scale), ++serial, PROSE, 50 * scale);

const pace = (scale: number) => (scale > 1 ? { width: 4, rounds: 12 } : { width: 10, rounds: 24 });

/** Conversations that go on, each with `turns` behind it at the usual size. */
const continued =
  (material: Material, turns: number, habits?: Habits) =>
  (scale: number): Traffic => {
    const { width, rounds } = pace(scale);
    const head = headAt(scale, habits);
    const live = Array.from({ length: width }, () => new Conversation(head, ++serial, material, turns * scale));
    return { rounds, round: () => live.map((conversation) => answered.bind(undefined, conversation.next())) };
  };

function firstSights(scale: number): Traffic {
  const { width, rounds } = pace(scale);
  const round = () => Array.from({ length: width }, () => answered.bind(undefined, conversationAt(scale).next()));
  return { rounds, round };
}

/** A screenshot is a hundred times a usual turn, so only the early turns have one. */
function images(scale: number): Traffic {
  const shots = Math.ceil(4 * scale);
  const blocks: Material['blocks'] = (tag, pick) =>
    Number(tag.split('x')[1]) < shots ? SCREENSHOTS.blocks(tag, pick) : [resultOf(tag, [textBlock(`${tag} done`)])];
  return { ...continued({ blocks, tokens: SCREENSHOTS.tokens }, 4)(scale), detail: `${shots} images` };
}

function smallBlocks(scale: number): Traffic {
  const traffic = continued(TINY, 5000 / 3)(scale);
  return { ...traffic, rounds: traffic.rounds / 2, detail: `${count(5000 * scale)} blocks` };
}

function longReplies(scale: number): Traffic {
  const events = 2000 * scale;
  const conversation = conversationAt(0.1);
  const round = () => {
    const ask = conversation.next();
    const trip = () => {
      let left = events;
      return inLockstep(ask, () => left-- > 0);
    };
    return [trip];
  };
  return { rounds: scale > 1 ? 1 : 6, round, detail: `${count(events)} events` };
}

export const STEADY: Workload = { label: 'Steady conversations', at: continued(PROSE, 50) };

export const WORKLOADS: Record<string, Workload> = {
  steady: STEADY,
  'first-sight': { label: 'First sight', at: firstSights, isNew: true },
  'shuffled-tools': {
    label: 'Shuffled tools',
    at: continued(PROSE, 50, { shufflesTools: true }),
    rewrite: 'tool-order',
  },
  'shuffled-keys': { label: 'Shuffled keys', at: continued(PROSE, 50, { shufflesKeys: true }), rewrite: 'key-order' },
  quotes: { label: 'Quote-heavy JSON', at: continued(QUOTES, 50) },
  cjk: { label: 'CJK text', at: continued(CJK, 50) },
  images: { label: 'Images', at: images },
  blocks: { label: 'Small blocks', at: smallBlocks },
  'blocks-roomy': { label: 'Small blocks, with room to index them', at: smallBlocks, flags: ['--state-mb', '384'] },
  events: { label: 'Events one by one', at: longReplies },
  repairs: {
    label: 'Clock in system, repaired',
    at: continued(PROSE, 50, { hasClock: true }),
    rewrite: 'repair-system',
    flags: ['--repair', 'system'],
  },
};
