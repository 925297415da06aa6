import { BYTES_PER_TOKEN } from '../prompt/block.ts';
import { writeRate } from '../warmth/policy/gaps.ts';
import type { Context } from './context.ts';
import { type FrozenBlock, freeze, type HeadSection, stateOf } from './frozen.ts';
import type { Insert, Pins } from './pins.ts';
import { openPlace } from './places.ts';
import { systemNews } from './system.ts';
import { toolNews } from './tools.ts';

/** What the model has to be told about one section. `blocks` is empty if it knows already. */
export type News = Pick<Insert, 'blocks' | 'edits' | 'tools' | 'summary'>;

export const HEAD_SECTIONS: readonly HeadSection[] = ['tools', 'system'];
const NEWS = { system: systemNews, tools: toolNews };
/** An insert is read again on every later turn, taken to be this many. */
const TURNS_AHEAD = 20;

/** The pins with these sections as the client now has them, and nothing said about their past. */
function adopt({ situation: { request }, texts, on }: Context, pins: Pins, sections: readonly HeadSection[]): Pins {
  const adopted = { ...pins, inserts: pins.inserts.filter(({ repair }) => !sections.includes(repair)) };
  for (const section of sections) {
    const text = (): Buffer => Buffer.from(JSON.stringify(freeze(request.prompt, section)));
    adopted[section] = on.includes(section) ? texts.put(stateOf(request, section), text) : undefined;
  }
  return adopted;
}

/** The inserts that bring the model up to date, or undefined if that cannot be said here. */
function announce(context: Context, pins: Pins): Insert[] | undefined {
  const { situation, texts, places } = context;
  const { request } = situation;
  const inserts: Insert[] = [];
  for (const section of HEAD_SECTIONS) {
    const state = stateOf(request, section);
    const told = pins.inserts.filter(({ repair }) => repair === section);
    const frozen = pins[section];
    // Frozen tools are checked against every request that they are to stand in.
    if (
      frozen === undefined ||
      ((told.at(-1)?.state ?? frozen) === state && (section === 'system' || frozen === state))
    )
      continue;
    const news = NEWS[section](
      texts.json<FrozenBlock[]>(frozen) ?? [],
      told,
      freeze(request.prompt, section),
      request.prompt,
    );
    if (!news) return undefined;
    if (!news.blocks) continue;
    const place = openPlace(request.prompt, places);
    if (!place) return undefined;
    inserts.push({ ...news, repair: section, place: place.key, state });
  }
  return inserts;
}

/** Whether keeping the frozen head, with these inserts, costs less than the rewrite that it avoids. */
function pays({ situation, warm, on }: Context, pins: Pins, inserts: readonly Insert[]): boolean {
  const { request, kin, rates, direct } = situation;
  if (!warm || !kin) return false;
  const { head } = kin.parent;
  const isBrokenAnyway =
    (!on.includes('tools') && head.toolSet !== request.prefixes.toolSet) ||
    // The first inline tool of a request that declares none is a full miss.
    (head.toolCount === 0 && !pins.inserts.some(({ tools }) => tools) && inserts.some(({ tools }) => tools)) ||
    (!on.includes('system') &&
      head.system.join() !==
        request.prompt.blocks
          .slice(request.prompt.toolCount, request.prompt.headCount)
          .map(({ hash }) => hash)
          .join());
  const write = writeRate(warm.ttl, rates);
  const tokens = inserts.reduce((sum, { blocks }) => sum + blocks.length / BYTES_PER_TOKEN, 0);
  const rescued = warm.tokens - (inserts.length > 0 ? (direct.hit?.tokens ?? 0) : 0);
  return !isBrokenAnyway && tokens * (write + TURNS_AHEAD * rates.read) < rescued * (write - rates.read);
}

/** Keeps the frozen tools and system prompt and appends what changed, or else takes the client's as the new ones. */
export function repairHead(context: Context, earlier: Pins): Pins {
  const { on, isBound, mayStart, isCutOff } = context;
  const unset = HEAD_SECTIONS.filter((section) => on.includes(section) === (earlier[section] === undefined));
  const pins = adopt(context, earlier, unset);
  const inserts = announce(context, pins);
  const hasBegun = pins.inserts.length > 0;
  // Thinking is bound to the frozen head. Giving that up would cost more than any rewrite: it would be a 400.
  const keeps = inserts && (hasBegun || (mayStart && !isCutOff)) && (isBound || pays(context, pins, inserts));
  return keeps ? { ...pins, inserts: [...pins.inserts, ...inserts] } : adopt(context, pins, HEAD_SECTIONS);
}
