import { recordOf } from '../api/json.ts';
import { fieldOf } from '../prompt/params.ts';
import { pathAt } from '../prompt/paths.ts';
import { editMemberJson, insertion, type Splice } from '../prompt/splice.ts';
import type { Detail, RepairName } from '../telemetry/record.ts';
import { CONTEXT_EDITING_BETA, contextManagement } from './cold-clear.ts';
import type { Context } from './context.ts';
import { type FrozenBlock, stateOf, thaw, withMarker } from './frozen.ts';
import { HEAD_SECTIONS } from './head.ts';
import { resultPositions } from './history.ts';
import type { Pins } from './pins.ts';
import { openPlace } from './places.ts';
import { TOOL_CHANGE_BETAS } from './tools.ts';

const BINDING_BETA = 'thinking-binding-controls-2026-08-01';
const MAX_SHOWN_BYTES = 4000;

type Action = NonNullable<Detail['repairs']>[number];

/** What the pins do to one request. */
export interface Patch {
  splices: Splice[];
  betas: string[];
  repairs: Set<RepairName>;
  /** For the inspector. An insert or a held result is listed on its first request alone. */
  shown: Action[];
}

export function patchOf(context: Context, pins: Pins, clearedCalls: number): Patch {
  const { situation, texts, places } = context;
  const { request, settings } = situation;
  const { prompt } = request;
  const { blocks, starts, fields } = prompt;
  const patch: Patch = { splices: [], betas: [], repairs: new Set(), shown: [] };
  const setField = (repair: RepairName, name: string, json: string): void => {
    patch.splices.push(...editMemberJson([...fields.values()], name, json));
    patch.repairs.add(repair);
  };
  const show = (
    repair: RepairName,
    action: Action['action'],
    path: string,
    summary: string,
    text?: string | Buffer,
  ): void => {
    const copy = settings.showDiffs && text ? Buffer.from(text).toString('utf8', 0, MAX_SHOWN_BYTES) : undefined;
    patch.shown.push({ repair, action, path, summary, text: copy });
  };

  for (const section of HEAD_SECTIONS) {
    const frozen = pins[section] === stateOf(request, section) ? undefined : texts.json<FrozenBlock[]>(pins[section]);
    if (!frozen) continue;
    setField(section, section, thaw(prompt, section, frozen));
    show(
      section,
      'held',
      section,
      `the conversation's earlier ${section === 'tools' ? 'tools' : 'system prompt'} sent in place of the client's`,
    );
  }

  const messages = new Map<number, string[]>();
  const open = openPlace(prompt, places);
  pins.inserts.forEach(({ repair, place, blocks: json, summary }) => {
    const { position } = places.get(place)!;
    messages.set(position, [...(messages.get(position) ?? []), json]);
    patch.repairs.add(repair);
    if (place === open?.key) show(repair, 'inserted', `after ${pathAt(prompt, position - 1)}`, summary, json);
  });
  for (const [position, content] of messages) {
    const message = `{"role":"system","content":[${content.join(',')}]}`;
    const next = blocks[position];
    patch.splices.push(
      next
        ? insertion(starts[position]! - next.lead, `${message},`)
        : insertion(fields.get('messages')!.end - 1, `,${message}`),
    );
  }
  if (pins.inserts.some(({ tools }) => tools)) patch.betas.push(...TOOL_CHANGE_BETAS);

  const results = pins.held.length > 0 ? resultPositions(request) : undefined;
  pins.held.forEach(({ anchor, text, weight }) => {
    const position = results!.get(anchor)!;
    const [start, { size, marker }, { bytes }] = [starts[position]!, blocks[position]!, texts.get(text)!];
    patch.splices.push({ start, end: start + size, insert: marker ? withMarker(bytes, marker) : bytes });
    patch.repairs.add('history');
    if (texts.fresh.has(text))
      show(
        'history',
        'held',
        pathAt(prompt, position),
        `a result of about ${weight} tokens sent as it first was`,
        bytes,
      );
  });
  if (pins.dropsThinking && /^(enabled|adaptive)/.test(request.options.params.thinking ?? '')) {
    const thinking = {
      ...recordOf(fieldOf(prompt, 'thinking')),
      block_binding: { prefix_mismatch_behavior: 'drop_block' },
    };
    setField('history', 'thinking', JSON.stringify(thinking));
    patch.betas.push(BINDING_BETA);
    show(
      'history',
      'inserted',
      'thinking.block_binding',
      'thinking bound to a result that is no longer held is dropped',
    );
  }

  if (clearedCalls > 0) {
    const json = JSON.stringify(contextManagement(situation, clearedCalls));
    setField('cold-clear', 'context_management', json);
    patch.betas.push(CONTEXT_EDITING_BETA);
    show(
      'cold-clear',
      'inserted',
      'context_management',
      `repeatable results of the first ${clearedCalls} tool calls cleared`,
    );
  }
  return patch;
}
