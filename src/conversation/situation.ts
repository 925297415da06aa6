import { TTL_MS } from '../api/cache.ts';
import type { Model } from '../api/models.ts';
import { type Rates, ratesOf } from '../api/pricing.ts';
import type { Settings } from '../config/settings.ts';
import type { Hash } from '../prompt/hash.ts';
import type { Recalled } from '../store/store.ts';
import { type Continuity, continuityOf } from './habits.ts';
import { leaseKey } from './keys.ts';
import { type Forecast, Ledger } from './ledger.ts';
import { findKin, findThreadKin, type Kin, opensAnew } from './lineage.ts';
import { variantsOf } from './prefixes.ts';
import { type Entry, type Prefix, recordAt, type ToolFacts } from './records.ts';
import { type Request, withStoredHistory } from './request.ts';
import { sharedTrial, type Trial } from './tallies.ts';

/** The deepest prefix that a new conversation has in common with a recent one. */
export interface Sighting {
  position: number;
  /** The conversations before this one that opened with it. */
  count: number;
  /** The last of them had a marker at or after it; or it has not been answered yet. */
  marked: boolean;
  inFlight: boolean;
}

/** What was asked of the store. */
export interface Probes {
  lineage: Hash[];
  positions: number[];
  leased: number[];
}

/** A request with all that is known about its past. */
export interface Situation {
  id: Hash;
  now: number;
  settings: Settings;
  model: Model;
  rates: Rates;
  request: Request;
  probes: Probes;
  recalled: Recalled;
  kin: Kin | undefined;
  parentTools: readonly ToolFacts[] | undefined;
  continuity: Continuity;
  sighting: Sighting | undefined;
  /** What kind of first or second request this is, if it is one. */
  trial: Trial | undefined;
  ledger: Ledger;
  /** What would happen to the client's own request, had there never been a proxy. */
  direct: Forecast;
  /** Before repairs: see as-sent.ts. */
  original?: Situation;
}

type Given = Pick<Situation, 'id' | 'now' | 'settings' | 'model' | 'request' | 'probes' | 'recalled'>;

export const originalOf = (situation: Situation): Situation => situation.original ?? situation;

export function sharedPrefixes({ prefixes }: Request, { positions }: Probes, { records }: Recalled): Prefix[] {
  const found: Prefix[] = [];
  for (const position of positions) {
    const prefix = recordAt(records, prefixes.key(position), 'prefix');
    if (prefix) found.push(prefix);
  }
  return found;
}

export function situate(given: Given): Situation {
  const { now, model, probes, recalled, settings } = given;
  const { records } = recalled;
  const continues = given.request.options.thread === 'continue';
  const kin = continues ? findThreadKin(given.request, records) : findKin(given.request, records, probes.lineage);
  const parent = kin?.parent;
  const request = continues && parent ? withStoredHistory(given.request, parent.promptTokens) : given.request;
  const { prompt, prefixes, marks, betas } = request;
  const variants = variantsOf(prompt.blocks, prompt.toolCount, betas);

  const inherit = (entries: readonly Entry[] = []): readonly Entry[] =>
    continues
      ? entries.slice(-1).map((entry) => ({ ...entry, position: 0, key: prefixes.key(0), variant: variants[0]! }))
      : entries;
  const ledger = new Ledger(prefixes, inherit(parent?.entries), now);
  const directLedger = new Ledger(prefixes, inherit(parent?.directEntries ?? parent?.entries), now);
  for (const { entry, directEntry } of sharedPrefixes(request, probes, recalled)) {
    ledger.add(entry);
    directLedger.add(directEntry);
  }

  return {
    id: given.id,
    now,
    settings,
    model,
    rates: ratesOf(model),
    request,
    probes,
    recalled,
    kin,
    parentTools: recordAt(records, parent?.head.tools, 'tools')?.tools,
    continuity: continuityOf(request, kin, now, settings),
    sighting: opensAnew(request, kin) ? findSighting(given) : undefined,
    trial: trialOf(request, kin),
    ledger,
    direct: directLedger.forecast({ blocks: prompt.blocks, marks, variants }),
  };
}

function trialOf(request: Request, kin: Kin | undefined): Trial | undefined {
  const { hasToolCall, marks, lastAssistant, prompt } = request;
  // That a client continues the requests whose tails it marks says nothing about the ones that it leaves bare.
  if ((marks.at(-1)?.position ?? -1) > lastAssistant) return undefined;
  if (!kin || opensAnew(request, kin))
    return hasToolCall ? 'midway' : prompt.toolCount > 0 ? 'freshWithTools' : 'fresh';
  return kin.parent.number === 1 && kin.relation !== 'repeats' && !kin.branches ? 'second' : undefined;
}

function findSighting({ now, request, probes, recalled: { records } }: Given): Sighting | undefined {
  const whole = request.prefixes.key(request.end);
  for (const position of probes.positions.toReversed()) {
    const prefix = recordAt(records, request.prefixes.key(position), 'prefix');
    if (prefix && now - prefix.seenAt < TTL_MS['5m']) {
      return { position, count: prefix.sightings, marked: prefix.marked, inFlight: false };
    }
    const lease = probes.leased.includes(position) && recordAt(records, leaseKey(request, position), 'lease');
    // A request's own failed attempt is no evidence, or its retry would get other bytes.
    if (lease && (lease.whole !== whole || !lease.weak))
      return { position, count: 1, marked: !lease.weak, inFlight: true };
  }
  return undefined;
}

export const trialOfSighting = ({ count }: Sighting): Trial => sharedTrial(count);
