import { expect, it } from 'vitest';
import { ModelCatalog } from '../../src/api/models.ts';
import { Emulator } from '../../src/emulator/emulator.ts';

it('a new model that is given prices goes on taking system messages', () => {
  const prices = { input: 4, write5m: 5, write1h: 8, read: 0.2, output: 20 };
  const emulator = new Emulator({ models: new ModelCatalog({ 'claude-next': { prices } }) });
  const messages = [
    { role: 'user', content: 'Hello.' },
    { role: 'system', content: 'Be brief.' },
  ];
  const { status, bill } = emulator.handle({
    headers: { 'x-api-key': 'made-up', 'anthropic-version': '2023-06-01' },
    body: JSON.stringify({ model: 'claude-next', max_tokens: 8, messages }),
  });
  expect(status).toBe(200);
  expect(bill.inputDollars).toBeCloseTo((bill.inputUnits * 4) / 1e6, 12);
});
