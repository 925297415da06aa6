import { VirtualClock } from '../../src/clock.ts';
import { Emulator, type Exchange } from '../../src/emulator/emulator.ts';
import type { EmulatorOptions } from '../../src/emulator/options.ts';
import type { Block, Turn } from '../../src/emulator/request.ts';

export const MINUTE = 60_000;
export const MODEL = 'claude-opus-5-5';
export const SHORT = { type: 'ephemeral' } as const;
export const HOUR = { type: 'ephemeral', ttl: '1h' } as const;

/** A text block of exactly that many emulated tokens. */
export const text = (label: string, tokens = 1000, cache_control?: Block['cache_control']): Block => ({
  type: 'text',
  text: label.padEnd(tokens * 4 - '{"type":"text","text":""}'.length, '.'),
  cache_control,
});
export const tool = (name: string, more: Block = {}): Block => ({
  name,
  description: name.padEnd(2400, '.'),
  input_schema: { type: 'object', properties: { a: { type: 'string' }, b: { type: 'number' } } },
  ...more,
});
export const user = (...content: Block[]): Turn => ({ role: 'user', content });
export const assistant = (...content: Block[]): Turn => ({ role: 'assistant', content });
export const system = (...content: Block[]): Turn => ({ role: 'system', content });
export const call = (id: string, name = 'read', input = {}): Block => ({ type: 'tool_use', id, name, input });
export const result = (id: string, more: Block = {}): Block => ({
  type: 'tool_result',
  tool_use_id: id,
  content: 'ok',
  ...more,
});

export function setUp(options: EmulatorOptions = {}) {
  const clock = new VirtualClock();
  const emulator = new Emulator({ clock, ...options });
  const incoming = (body: object, betas = '', headers = {}) => ({
    headers: { 'x-api-key': 'made-up', 'anthropic-beta': betas, ...headers },
    body: JSON.stringify({ model: MODEL, max_tokens: 100, messages: [user(text('hi', 10))], ...body }),
  });
  const send = (...given: Parameters<typeof incoming>) => emulator.handle(incoming(...given));
  const tokens = (...given: Parameters<typeof incoming>) => {
    const exchange = send(...given);
    messageOf(exchange);
    return exchange.bill.tokens;
  };
  return { clock, emulator, incoming, send, tokens };
}

export function messageOf(exchange: Exchange) {
  if (!exchange.ok) throw new Error(exchange.body.error.message);
  return exchange.body;
}

export const errorOf = (exchange: Exchange) =>
  exchange.ok
    ? 'accepted'
    : `${exchange.status} ${exchange.body.error.message} ${exchange.body.error.details?.error_code ?? ''}`;
