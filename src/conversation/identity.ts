import { hash } from 'node:crypto';
import { type Hash, hashText, mix } from '../prompt/hash.ts';

/** With lower-case names. */
export type Headers = Readonly<Record<string, string | string[] | undefined>>;

/** Who sent a request, from its headers alone. */
export interface Identity {
  /** A fingerprint of upstream, credential and workspace header. It is the scope until a reply names the workspace. */
  credential: string;
  client: string;
  session: string | undefined;
  agent: string | undefined;
  /** Session and agent together. */
  speaker: Hash;
  /** Claude Code's hints. */
  compacted: boolean;
  sideRequest: boolean;
  /** A claude.ai login, which the proxy must never reuse. */
  subscription: boolean;
  signed: boolean;
}

const MAX_ID_LENGTH = 128;
const SIGV4 = /^AWS4-\S+ Credential=([^/]+)/;

export function headerOf(headers: Headers, name: string): string | undefined {
  const value = headers[name];
  return Array.isArray(value) ? value.join(',') : value;
}

const fingerprint = (...parts: (string | undefined)[]): string =>
  hash('sha256', parts.join('\n'), 'base64url').slice(0, 22);

export const workspaceScope = (upstream: string, workspace: string): string => fingerprint(upstream, workspace);

export const sessionHash = (session: string | undefined): Hash =>
  session ? hashText(session.slice(0, MAX_ID_LENGTH)) : 0;

export function identify(headers: Headers, upstream: string, client: string): Identity {
  const header = (name: string): string | undefined => headerOf(headers, name);
  const id = (name: string): string | undefined => header(name)?.slice(0, MAX_ID_LENGTH) || undefined;
  const authorization = header('authorization');
  // A signature differs on every request, and its access key does not.
  const accessKey = authorization && SIGV4.exec(authorization)?.[1];
  const keys = [header('x-api-key'), accessKey ?? authorization, header('api-key')];
  const ownSession = id('x-claude-code-session-id') ?? id('x-session-id') ?? id('x-session-affinity');
  // opencode gives a subagent a session of its own.
  const parentSession = id('x-parent-session-id');
  const session = parentSession ?? ownSession;
  const agent = parentSession ? ownSession : id('x-claude-code-agent-id');
  const requestClass = header('x-claude-code-request-class');
  return {
    credential: fingerprint(upstream, ...keys, header('anthropic-workspace-id')),
    client,
    session,
    agent,
    speaker: mix(sessionHash(session), sessionHash(agent)),
    compacted: header('x-claude-code-context-compacted') !== undefined,
    sideRequest: requestClass === 'auxiliary' || requestClass === 'compaction',
    subscription: keys.some((key) => key?.includes('sk-ant-oat')) || /\boauth-/.test(header('anthropic-beta') ?? ''),
    signed: Boolean(accessKey),
  };
}
