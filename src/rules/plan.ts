import { MAX_BODY_BYTES } from '../api/limits.ts';
import { asSent } from '../conversation/as-sent.ts';
import type { Forecast } from '../conversation/ledger.ts';
import { originalOf, type Situation } from '../conversation/situation.ts';
import { applySplices, lengthOf } from '../prompt/splice.ts';
import { type Repaired, repair, type Workshop } from '../repairs/repair.ts';
import type { Bypass, Rewrite } from '../telemetry/record.ts';
import { betas } from './betas.ts';
import { isSound } from './check.ts';
import { diagnostics } from './diagnostics.ts';
import { handsOff } from './hands-off.ts';
import { keyOrder } from './key-order.ts';
import { markers } from './markers.ts';
import { render } from './render.ts';
import { isRetry, repeatBetas, repeatMarkers } from './retry.ts';
import { clientDraft, type Draft, forecastOf, type Rule } from './rule.ts';
import { toolOrder } from './tool-order.ts';
import { ttl } from './ttl.ts';

/** What goes upstream for one request, and why. */
export interface Plan {
  situation: Situation;
  draft: Draft;
  forecast: Forecast;
  rewrites: Rewrite[];
  notes: string[];
  /** Absent if the client's bytes go as they are. */
  body?: Buffer[];
  handsOff?: string;
  bypass?: Bypass;
  repaired?: Repaired;
}

/** What is in the cache key is settled before the markers that depend on it. */
const RULES: readonly Rule[] = [toolOrder, keyOrder, betas, ttl, markers, diagnostics];
const RETRY_RULES: readonly Rule[] = [toolOrder, keyOrder, repeatBetas, repeatMarkers, diagnostics];

export function untouched(situation: Situation, why: Pick<Plan, 'handsOff' | 'bypass'> = {}): Plan {
  const draft = clientDraft(situation);
  return { situation, draft, forecast: forecastOf(situation, draft), rewrites: [], notes: [], ...why };
}

/** The client's own request, without repairs. */
export const planAsReceived = (situation: Situation): Plan => untouched(asSent(originalOf(situation), undefined));

/** Repairs first, so that the rules see the prompt that the cache will. Once begun, they hold whatever the rules do. */
export function makePlan(situation: Situation, workshop: Workshop): Plan {
  const repaired = repair(situation, workshop);
  const plan = applyRules(asSent(situation, repaired?.request));
  if (!repaired) return plan;
  const rewrites = [...repaired.applied.map((name) => `repair-${name}` as const), ...plan.rewrites];
  return { ...plan, repaired, rewrites, body: plan.body ?? (repaired.request && [repaired.request.prompt.body]) };
}

function applyRules(situation: Situation): Plan {
  const { settings, request } = situation;
  if (settings.mode === 'observe') return untouched(situation);
  const reason = handsOff(situation);
  if (reason) return untouched(situation, { handsOff: reason });

  const draft = clientDraft(situation);
  const rewrites: Rewrite[] = [];
  const notes: string[] = [];
  for (const rule of isRetry(situation) ? RETRY_RULES : RULES) {
    const note = settings.disable.some((name) => name === rule.name) ? undefined : rule.apply(situation, draft);
    if (note === undefined) continue;
    rewrites.push(rule.name);
    notes.push(note);
  }
  const splices = rewrites.length > 0 ? render(request, draft) : [];
  const body = splices.length > 0 ? applySplices(request.prompt.body, splices) : undefined;
  if (!isSound(situation, draft) || (body && lengthOf(body) > MAX_BODY_BYTES)) {
    return untouched(situation, { bypass: 'check_failed' });
  }
  return { situation, draft, forecast: forecastOf(situation, draft), rewrites, notes, body };
}
