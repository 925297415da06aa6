import type { Model, ModelCatalog } from '../api/models.ts';

export interface ModelTraits extends Model {
  /** The catalogue says more of it than its prices. */
  known: boolean;
  systemMessages: boolean;
  perMessageEffort: boolean;
  /** Thinking and effort settings come ahead of the tools in the prefix. */
  settingsFirst: boolean;
  /** Thinking from before the latest user prompt leaves the context. */
  stripsThinking: boolean;
}

/** Where the catalogue is silent, a model is taken for a new one, which accepts everything. */
export function traitsOf(models: ModelCatalog, id: string): ModelTraits {
  const model = models.get(id);
  const known = model.systemMessages !== undefined;
  const systemMessages = model.systemMessages ?? true;
  return {
    ...model,
    known,
    systemMessages,
    perMessageEffort: systemMessages && !/^claude-(fable-5|mythos-5|opus-4-8)(-\d{8})?$/.test(id),
    settingsFirst: !model.bindsThinking,
    stripsThinking: model.stripsThinking ?? false,
  };
}
