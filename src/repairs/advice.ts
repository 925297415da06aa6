import type { Rates } from '../api/pricing.ts';
import type { Located } from '../attribution/differences.ts';
import { repairsFor } from '../config/features.ts';
import type { Situation } from '../conversation/situation.ts';
import { BYTES_PER_TOKEN } from '../prompt/block.ts';
import type { RepairName } from '../telemetry/record.ts';
import { callsWorthClearing, clearedTokens } from './cold-clear.ts';
import { takesSystemMessages } from './repair.ts';

/** What a repair that is off would have done for one break, in plain input tokens. */
export interface RepairAdvice {
  repair: RepairName;
  saved: number;
  cost: number;
}

/** An insert's own words, and a guess at the lines that it quotes when their text is not at hand. */
const INSERT_TOKENS = 60;

function wouldDo(
  situation: Situation,
  { difference, excerpt }: Located,
  lost: number,
  rates: Rates,
): RepairAdvice | undefined {
  const { request, kin, continuity } = situation;
  const { cause, kind, tools = [] } = difference;
  if (request.options.thread) return undefined;
  if (cause === 'expired' && !kin?.parent.repairs?.leaveResults) {
    return {
      repair: 'cold-clear',
      saved: clearedTokens(situation, callsWorthClearing(situation)) * rates.write5m,
      cost: 0,
    };
  }
  if (continuity.late) return undefined;
  if (cause === 'history_changed' && kind === 'result_cleared') {
    const trimmed = Math.max(0, (kin?.parent.promptTokens ?? 0) - request.prefixes.weight(request.lastAssistant));
    return { repair: 'history', saved: lost, cost: trimmed * rates.read };
  }
  if (!takesSystemMessages(situation)) return undefined;
  if (cause === 'system_changed') {
    const quoted = excerpt ? (excerpt.before.length + excerpt.after.length) / BYTES_PER_TOKEN : 0;
    return { repair: 'system', saved: lost, cost: (INSERT_TOKENS + quoted) * rates.write5m };
  }
  if (!cause.startsWith('tools_') || cause === 'tools_reordered' || kind === 'key_order') return undefined;
  const defined = request.prompt.blocks.filter(({ type, name }) => type === 'tool' && tools.includes(name ?? ''));
  return {
    repair: 'tools',
    saved: lost,
    cost: defined.reduce((sum, { weight }) => sum + weight, INSERT_TOKENS) * rates.write5m,
  };
}

/** `lost` is what the break cost beyond a read. */
export function adviseRepair(
  situation: Situation,
  blamed: Located,
  lost: number,
  rates: Rates,
): RepairAdvice | undefined {
  const advice = wouldDo(situation, blamed, lost, rates);
  const isOff = advice && !repairsFor(situation.settings, situation.request.identity.client).includes(advice.repair);
  return isOff && advice.saved > advice.cost ? advice : undefined;
}
