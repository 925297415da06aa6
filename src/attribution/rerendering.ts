import type { Model } from '../api/models.ts';
import type { Block } from '../prompt/block.ts';
import { pathAt } from '../prompt/paths.ts';
import type { Prompt } from '../prompt/prompt.ts';
import type { Difference } from '../telemetry/record.ts';
import { valueChange } from './differences.ts';

/** A place from which the API renders unchanged history in another way. */
export interface Rerendering {
  position: number;
  difference: Difference;
}

const isPrompt = ({ role, type }: Block): boolean => role === 'user' && type !== 'tool_result';

const anyMedia = (blocks: readonly Block[]): boolean => blocks.some(({ hasMedia }) => hasMedia);

/** In prefix order. `earlier` are the blocks of the request whose cache this one might read. */
export function rerenderings(prompt: Prompt, earlier: readonly Block[], model: Model): Rerendering[] {
  const { blocks, headCount } = prompt;
  const found: Rerendering[] = [];
  if (anyMedia(blocks) && !anyMedia(earlier)) {
    found.push({ position: headCount, difference: valueChange('params_changed', 'images', 'absent', 'present') });
  }
  const [from, to] = [earlier.findLastIndex(isPrompt), Math.min(earlier.length, blocks.findLastIndex(isPrompt))];
  const position = blocks.findIndex(({ type }, at) => type === 'thinking' && at > from && at < to);
  if (model.stripsThinking && position >= 0) {
    const summary = "this model drops earlier turns' thinking";
    const path = pathAt(prompt, position);
    found.push({ position, difference: { cause: 'history_changed', kind: 'thinking_stripped', summary, path } });
  }
  return found;
}
