import Anthropic from '@anthropic-ai/sdk';
import type { AgentRequest } from './agent.ts';

export interface Cue {
  /** The model calls a tool. Otherwise it ends its turn. */
  calls?: string;
  /** Its response is slow to start, so that requests sent together overlap. */
  slow?: boolean;
  betas?: string[];
  subagent?: string;
  compacted?: boolean;
}

/** What a script plays on. */
export interface Stage {
  send(
    request: AgentRequest & Partial<Pick<Anthropic.Beta.MessageCreateParams, 'output_config'>>,
    cue?: Cue,
  ): Promise<void>;
  idle(seconds: number): Promise<void>;
}

/** The cues for the demo's own emulator travel in these headers. */
export const CALLS_HEADER = 'x-demo-calls';
export const SLOW_HEADER = 'x-demo-slow';

export interface Casting {
  url: string;
  key: string;
  session: string;
  idle: Stage['idle'];
  signal?: AbortSignal;
}

export function stageAt({ url, key, session, idle, signal }: Casting): Stage {
  const client = new Anthropic({ baseURL: url, apiKey: key, authToken: null, maxRetries: 0 });
  return {
    idle,
    async send(request, { calls, slow, betas, subagent, compacted } = {}) {
      const headers = {
        'x-claude-code-session-id': session,
        'x-claude-code-agent-id': subagent,
        'x-claude-code-context-compacted': compacted ? 'auto' : undefined,
        [CALLS_HEADER]: calls,
        [SLOW_HEADER]: slow ? 'true' : undefined,
      };
      await client.beta.messages.stream({ ...request, betas }, { headers, signal }).finalMessage();
    },
  };
}
