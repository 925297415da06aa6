import type { Rule } from './rule.ts';

/** Asks the API for its own `cache_miss_reason`. */
export const diagnostics: Rule = {
  name: 'diagnostics',
  apply({ settings, request, kin }, draft) {
    if (!settings.diagnostics || request.options.thread || request.prompt.fields.has('diagnostics')) return undefined;
    draft.diagnose = (kin?.relation === 'repeats' ? kin.parent.comparedWith : kin?.parent.replyId) ?? null;
    return 'cache diagnostics asked for';
  },
};
