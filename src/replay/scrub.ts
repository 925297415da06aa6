import type { Scribe } from '../prompt/transcribe.ts';
import type { Filler } from './filler.ts';

type Treatment = 'structure' | 'setting' | 'id' | 'data';

/** The API's own keys, by what their values hold. Any other key is the user's text, and so is all that lies under it. */
const KEYS: Record<Treatment, string> = {
  structure: `system tools messages content text description title context source data url thinking citations tool
    definition tool_references cache_control tool_choice output_config format task_budget block_binding thread
    context_management edits trigger clear_at_least compaction resumption fallbacks diagnostics max_tokens stream
    temperature top_p top_k budget_tokens total remaining value enabled is_error strict defer_loading
    disable_parallel_tool_use`,
  setting: `type role model name tool_name ttl scope media_type effort display speed service_tier inference_geo clear_at
    prefix_mismatch_behavior keep exclude_tools clear_tool_inputs status`,
  id: `id tool_use_id signature previous_message_id file_id cache_reference server_name mcp_server_name token
    fallback_credit_token`,
  data: 'input input_schema input_examples schema metadata mcp_servers container stop_sequences',
};

const TREATMENTS = new Map(
  Object.entries(KEYS).flatMap(([treatment, keys]) => keys.split(/\s+/).map((key) => [key, treatment as Treatment])),
);
const SETTING = /^[\w./:@[\]-]{1,128}$/;
const ATTRIBUTION = 'x-anthropic-billing-header:';
const CHECKSUM = 'cch=';

/** Keeps a short word of the API's, or a tool's name. */
export const scrubSetting = (filler: Filler, text: string): string => (SETTING.test(text) ? text : filler.text(text));

/** Writes a request with its structure and settings as they are, and filler for all else. */
export function scrubber(filler: Filler): Scribe {
  const data: Scribe = {
    string: (text) => filler.text(text),
    scalar: (spelling) => (/\d/.test(spelling) ? filler.number(spelling) : spelling),
    member: (key) => [filler.name(key), data],
  };
  const structured = (string: Scribe['string']): Scribe => ({
    string,
    scalar: (spelling) => spelling,
    member(key) {
      const treatment = TREATMENTS.get(key);
      return treatment ? [key, scribes[treatment]] : data.member(key);
    },
  });
  const prose = (text: string): string => {
    const kept = text.startsWith(ATTRIBUTION) ? ATTRIBUTION + (text.includes(CHECKSUM) ? CHECKSUM : '') : '';
    return kept + filler.text(text).slice(kept.length);
  };
  const scribes: Record<Treatment, Scribe> = {
    structure: structured(prose),
    setting: structured((text) => scrubSetting(filler, text)),
    id: { ...data, string: (id) => filler.name(id) },
    data,
  };
  return scribes.structure;
}
