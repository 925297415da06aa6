import { type Headers, headerOf, identify } from '../conversation/identity.ts';
import type { Filler } from './filler.ts';
import type { Sender } from './format.ts';

export function senderOf(headers: Headers, client: string, filler: Filler): Sender {
  const { credential, session, agent, subscription, signed, compacted, sideRequest } = identify(headers, '', client);
  return {
    client,
    key: filler.pseudonym(credential),
    session: session && filler.pseudonym(session),
    agent: agent && filler.pseudonym(agent),
    subscription: subscription || undefined,
    signed: signed || undefined,
    compacted: compacted || undefined,
    sideRequest: sideRequest || undefined,
    betas: headerOf(headers, 'anthropic-beta'),
  };
}

/** Headers from which `identify` learns the same again. */
export function headersOf({
  key,
  session,
  agent,
  subscription,
  signed,
  compacted,
  sideRequest,
  betas,
}: Sender): Headers {
  return {
    'x-api-key': subscription ? `${key}-sk-ant-oat` : key,
    authorization: signed ? `AWS4-HMAC-SHA256 Credential=${key}/` : undefined,
    'x-claude-code-session-id': session,
    'x-claude-code-agent-id': agent,
    'x-claude-code-context-compacted': compacted ? 'auto' : undefined,
    'x-claude-code-request-class': sideRequest ? 'auxiliary' : undefined,
    'anthropic-beta': betas,
  };
}
