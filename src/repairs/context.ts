import { recordOf } from '../api/json.ts';
import { bindingKeyOf } from '../conversation/keys.ts';
import { Outline } from '../conversation/outline.ts';
import { type Entry, recordAt } from '../conversation/records.ts';
import type { Situation } from '../conversation/situation.ts';
import { isThinking } from '../prompt/block.ts';
import type { Hash } from '../prompt/hash.ts';
import { fieldOf, KEYED_PARAMS } from '../prompt/params.ts';
import type { RepairName } from '../telemetry/record.ts';
import { loadPins, NO_PINS, type Pins, Texts } from './pins.ts';
import { openPlace, type Place, placesOf } from './places.ts';

/** What every repair needs to know about one request. */
export interface Context {
  situation: Situation;
  on: readonly RepairName[];
  texts: Texts;
  places: Map<Hash, Place>;
  /** The parent's deepest entry, if this request could still read it. */
  warm: Entry | undefined;
  /** The position of the last thinking block, or -1. */
  lastThinking: number;
  /** A change to what came before that block would be refused. */
  isBound: boolean;
  /** All the thinking in the history was made under what we know the model to have been sent. */
  mayStart: boolean;
  /** Other replicas would not hear of a new pin, so only the repairs that have begun go on. */
  isCutOff: boolean;
}

/** A rewind drops the inserts past it. One at the very end is made anew, so that a retry consumes nothing twice. */
function surviving(pins: Pins, places: Map<Hash, Place>, open: Place | undefined): Pins {
  return { ...pins, inserts: pins.inserts.filter(({ place }) => places.has(place) && place !== open?.key) };
}

/** Whether `pins` send the same as `earlier` did, up to a position. */
function carriesOn(pins: Pins, earlier: Pins, places: Map<Hash, Place>, position: number): boolean {
  const formOf = ({ system, tools, inserts }: Pins): string => {
    const before = inserts.filter(({ place }) => places.get(place)!.position <= position);
    return JSON.stringify([system, tools, before.map(({ place, blocks }) => [place, blocks])]);
  };
  return (
    formOf(pins) === formOf(earlier) && earlier.held.every(({ text }) => pins.held.some((held) => held.text === text))
  );
}

function isFamiliar({ request, kin }: Situation): boolean {
  if (!kin?.line) return false;
  const outline = new Outline(kin.line.outline);
  const seen = new Set(Array.from({ length: outline.length }, (_, index) => outline.hash(index)));
  const { blocks } = request.prompt;
  // The newest answer came from the parent itself.
  let end = request.assistantTurns === kin.parent.assistantTurns + 1 ? request.lastAssistant : request.end + 1;
  while (blocks[end - 1]?.role === 'assistant') end--;
  return blocks.slice(0, end).every((block) => !isThinking(block) || seen.has(block.hash));
}

function warmEntry({ request, kin, now }: Situation): Entry | undefined {
  if (!kin || kin.relation === 'compacts') return undefined;
  const { head, entries } = kin.parent;
  const { model, params } = request.options;
  const isSameKey =
    head.model === model &&
    Object.values(KEYED_PARAMS)
      .flat()
      .every((name) => head.params[name] === params[name]);
  return isSameKey ? entries.findLast(({ expires }) => expires > now) : undefined;
}

/** The context, and the pins that this request inherits. */
export function contextOf(situation: Situation, on: readonly RepairName[], isCutOff: boolean): [Context, Pins] {
  const { request, kin, recalled, model } = situation;
  const { prompt } = request;
  const texts = new Texts(recalled.records);
  const places = placesOf(prompt);
  const open = openPlace(prompt, places);
  const lastThinking = prompt.blocks.findLastIndex(isThinking);
  const load = (key: Hash | undefined): Pins | undefined => {
    const pins = loadPins(texts, key);
    return pins && surviving(pins, places, open);
  };

  const inherited = kin?.relation === 'compacts' && lastThinking < 0 ? undefined : load(kin?.parent.repairs?.pins);
  const binding = recordOf(recordOf(fieldOf(prompt, 'thinking')).block_binding);
  const isBound =
    lastThinking >= 0 &&
    model.bindsThinking &&
    binding.prefix_mismatch_behavior !== 'drop_block' &&
    !inherited?.dropsThinking;
  // Lineage is a guess where branches cross. The last thinking block says exactly what it was made under.
  const bound = load(recordAt(recalled.records, bindingKeyOf(request), 'binding')?.pins);
  const fits = inherited && (!isBound || !bound || carriesOn(inherited, bound, places, lastThinking));
  const pins = (fits ? inherited : bound) ?? NO_PINS;

  const isResting = kin !== undefined && kin.parent.number < kin.parent.restsUntil;
  const mayStart = !isResting && (lastThinking < 0 || bound !== undefined || isFamiliar(situation));
  return [
    { situation, on, texts, places, warm: warmEntry(situation), lastThinking, isBound, mayStart, isCutOff },
    pins,
  ];
}
