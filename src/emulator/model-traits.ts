import type { Model, ModelCatalog } from '../api/models.ts';

export interface ModelTraits extends Model {
  known: boolean;
  perMessageEffort: boolean;
  /** Thinking and effort settings come ahead of the tools in the prefix. */
  settingsFirst: boolean;
  /** Thinking from before the latest user prompt leaves the context. */
  stripsThinking: boolean;
}

/** A model that the catalogue does not list is taken for a new one, which accepts everything. */
export function traitsOf(models: ModelCatalog, id: string): ModelTraits {
  const model = models.get(id);
  const known = models.has(id);
  const systemMessages = model.systemMessages || !known;
  return {
    ...model,
    known,
    systemMessages,
    perMessageEffort: systemMessages && !/^claude-(fable-5|mythos-5|opus-4-8)(-\d{8})?$/.test(id),
    settingsFirst: !model.bindsThinking,
    stripsThinking: /^claude-(haiku|sonnet)-4-5/.test(id),
  };
}
