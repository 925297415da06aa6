import { expect, it } from 'vitest';
import { Agent } from '../../src/demo/agent.ts';
import { MARKER } from '../support/bills.ts';
import { startRig } from '../support/rig.ts';

it('blames effort for a lost system prompt, on a model that keys its head on it', async () => {
  const rig = await startRig({ mode: 'observe' });
  const agent = new Agent(1);
  agent.model = 'claude-opus-5';
  agent.system[0]!.cache_control = MARKER;
  for (const effort of ['low', 'medium']) await rig.send({ ...agent.callTool().request(), output_config: { effort } });
  expect((await rig.settled(2)).break).toMatchObject({ cause: 'params_changed', path: 'output_config.effort' });
});
