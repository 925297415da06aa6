import { TTL_MS } from '../api/cache.ts';
import { vindicated } from '../conversation/habits.ts';
import {
  anchorKey,
  anchorsOf,
  bindingKey,
  historyKey,
  mainLineKey,
  orderKeys,
  replyKey,
} from '../conversation/keys.ts';
import { isAside, opensAnew } from '../conversation/lineage.ts';
import { packOutline } from '../conversation/outline.ts';
import { type Pointer, type Prefix, recordAt, type StoredRecord, type Turn } from '../conversation/records.ts';
import { originalOf, type Situation, trialOfSighting } from '../conversation/situation.ts';
import { sharedTrial, successOf } from '../conversation/tallies.ts';
import type { Hash } from '../prompt/hash.ts';
import { type Changes, lasting, type Put } from '../store/store.ts';
import type { Counters } from '../warmth/policy/index.ts';
import { type Accounting, toolsOf } from './accounting.ts';

/** The recent anchors that lead to a conversation. An edit that spares none of them is found by the first two. */
const KEPT_ANCHORS = 2;

/** The turn, and what leads to it from its reply: a thread goes on by the id, and thinking comes back by its signature. */
export function turnPuts({ plan, reply }: Accounting, turn: Turn): Put[] {
  const created = plan.situation.request.options.thread === 'create' && reply.id;
  const pins = turn.repairs?.pins;
  const puts = [lasting(turn.key, turn)];
  if (created) puts.push(lasting(replyKey(created), turn));
  if (pins !== undefined && reply.signature) puts.push(lasting(bindingKey(reply.signature), { kind: 'binding', pins }));
  return puts;
}

const isMainLine = ({ request, kin }: Situation): boolean =>
  !isAside(request, kin) && (kin !== undefined || request.prompt.toolCount > 0);

/** The conversation's own records, and the pointers that lead to it. */
function lineChanges({ plan }: Accounting, turn: Turn, puts: Put[], drops: Hash[], touches: Hash[]): void {
  const situation = originalOf(plan.situation);
  const { request, kin, recalled, probes } = situation;
  const { blocks, headCount } = request.prompt;
  const { conversation } = turn;
  const own = kin && !kin.branches ? kin : undefined;
  const previous = own?.relation === 'repeats' ? own.line?.previous : own?.parent.key;
  const forkOf = own ? own.line?.forkOf : kin?.parent.conversation;
  const sent = packOutline(plan.draft.blocks, plan.situation.request.prompt.headCount);
  const [outline, repaired] = plan.repaired?.request ? [packOutline(blocks, headCount), sent] : [sent, undefined];
  puts.push(lasting(conversation, { kind: 'line', latest: turn.key, previous, forkOf, outline, repaired }));

  const { recent, root } = anchorsOf(request);
  // What a fork shares goes on leading to the line that it left.
  const anchors = [...root, ...recent.slice(0, KEPT_ANCHORS)].filter(
    (at) => own || !kin || at >= headCount + kin.shared,
  );
  const wanted = anchors.map((at) => anchorKey(blocks[at]!.anchor));
  if (request.assistantTurns === 0) wanted.push(historyKey(request, request.end));
  else if (request.lastAssistant < request.end && !recent.some((at) => blocks[at]!.role === 'assistant')) {
    wanted.push(historyKey(request, request.lastAssistant));
  }
  if (request.identity.session && isMainLine(situation)) wanted.push(mainLineKey(request));
  const pointer: Pointer = { kind: 'pointer', conversation };
  for (const key of wanted) {
    if (recordAt(recalled.records, key, 'pointer')?.conversation === conversation) touches.push(key);
    else puts.push(lasting(key, pointer));
  }
  for (const key of own ? probes.lineage : []) {
    const record = recalled.records.get(key);
    const isOurs = (record?.kind === 'pointer' || record?.kind === 'turn') && record.conversation === conversation;
    if (isOurs && key !== previous && key !== turn.key && key !== mainLineKey(request) && !wanted.includes(key))
      drops.push(key);
  }
}

/** What other conversations in the scope may use: entries, sightings and the order of the tools. */
function sharedPuts({ plan, head }: Accounting, turn: Turn): Put[] {
  const { request, kin, recalled, probes, now } = plan.situation;
  const { entries, directEntries = entries, marks } = turn;
  const isNew = opensAnew(request, kin);
  const positions = new Set(isNew ? probes.positions : undefined);
  for (const { position, expires, ttl } of entries.concat(directEntries)) {
    if (expires === now + TTL_MS[ttl]) positions.add(position);
  }
  const puts: Put[] = [];
  for (const position of positions) {
    const key = request.prefixes.key(position);
    const earlier = recordAt(recalled.records, key, 'prefix');
    const sightings = earlier && now - earlier.seenAt < TTL_MS['5m'] ? earlier.sightings : 0;
    const entry = entries.find((candidate) => candidate.key === key) ?? earlier?.entry;
    const directEntry = directEntries.find((candidate) => candidate.key === key) ?? earlier?.directEntry;
    const marked = (marks.at(-1)?.position ?? -1) >= position;
    const record: Prefix = {
      kind: 'prefix',
      seenAt: now,
      sightings: isNew ? sightings + 1 : Math.max(1, sightings),
      marked,
      entry,
      directEntry,
    };
    const ttlMs = Math.max(TTL_MS['5m'], (entry?.expires ?? 0) - now, (directEntry?.expires ?? 0) - now);
    puts.push({ key, record, ttlMs });
  }
  if (head.toolCount > 1) {
    const tools = plan.draft.blocks.slice(0, head.toolCount).map(({ hash }) => hash);
    const record: StoredRecord = { kind: 'order', tools, pending: false };
    const ttlMs = TTL_MS[entries[0]?.ttl ?? '5m'];
    for (const key of orderKeys(originalOf(plan.situation).request)) puts.push({ key, record, ttlMs });
  }
  return puts;
}

/** What this request adds to the evidence on whether writes pay. */
export function evidenceOf({ kin, continuity, trial, sighting }: Situation): Counters {
  const increments: Counters = {};
  if (trial) increments[trial] = 1;
  const follows = kin && !kin.branches && kin.relation !== 'repeats' && !continuity.changed && !continuity.tooLate;
  if (follows && kin.parent.trial) increments[successOf(kin.parent.trial)] = 1;
  if (sighting && !sighting.inFlight) {
    increments[trialOfSighting(sighting)] = 1;
    if (sighting.count > 1) increments[successOf(sharedTrial(sighting.count - 1))] = 1;
  }
  return increments;
}

/** What the store learns from an accepted request. */
export function changesOf(accounting: Accounting, turn: Turn): Changes {
  const { plan, scope, head } = accounting;
  const situation = originalOf(plan.situation);
  const { request, kin, continuity, recalled, now } = situation;
  const { identity, options, prefixes } = request;
  const puts = turnPuts(accounting, turn);
  if (options.thread === 'continue') return { puts, drops: [replyKey(options.previousMessageId ?? '')] };

  const [drops, touches]: [Hash[], Hash[]] = [[], []];
  lineChanges(accounting, turn, puts, drops, touches);
  puts.push(...sharedPuts(accounting, turn));
  // If this request is an aside, the next turn follows the parent, and has to learn from it that its tail was read.
  const habits = kin && kin.parent.key !== turn.key && vindicated(request, kin, continuity.tooLate);
  if (habits) puts.push(lasting(kin.parent.key, { ...kin.parent, habits }));
  if (recalled.records.has(head.tools) && scope === recalled.scope) touches.push(head.tools);
  else puts.push(lasting(head.tools, { kind: 'tools', tools: toolsOf(plan) }));
  for (const key of plan.repaired?.keys ?? []) {
    const text = plan.repaired?.fresh.get(key);
    if (text) puts.push(lasting(key, text));
    else touches.push(key);
  }
  const { blockCount, cachedTokens } = turn;
  const trace: Changes['trace'] =
    identity.session && isMainLine(situation)
      ? {
          key: identity.speaker,
          record: {
            kind: 'trace',
            scope,
            history: prefixes.history(request.end),
            blockCount,
            cachedTokens,
            startedAt: now,
          },
          ttlMs: TTL_MS['1h'],
        }
      : undefined;
  return { puts, drops, touches, trace };
}
