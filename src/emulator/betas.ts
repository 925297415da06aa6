import { changedTool } from './blocks.ts';
import type { Part } from './parts.ts';
import { refuse } from './refusal.ts';
import { header, type MessagesRequest, type RequestHeaders } from './request.ts';

/** Sorted and without repeats: the API treats them as a set. */
export function betasOf(headers: RequestHeaders): string[] {
  const names = header(headers, 'anthropic-beta').split(',');
  return [...new Set(names.map((name) => name.trim()))].filter(Boolean).sort();
}

/** A family is a beta's name, with or without its date. */
export const inFamily = (beta: string, family: string): boolean =>
  beta === family || beta.replace(/-\d{4}-\d\d-\d\d$/, '') === family;

export const hasBeta = (betas: string[], ...families: string[]): boolean =>
  betas.some((beta) => families.some((family) => inFamily(beta, family)));

export function checkBetaNames(betas: string[], rejected: Set<string>, known: readonly string[] | undefined): void {
  const unexpected = betas.filter((beta) => rejected.has(beta) || (known && !known.includes(beta)));
  if (unexpected.length > 0) {
    refuse(
      `Unexpected value(s) ${unexpected.map((beta) => `\`${beta}\``).join(', ')} for the \`anthropic-beta\` header.`,
    );
  }
}

/** Refuses a body field that came without the beta that enables it. */
export function checkBetaFields(request: MessagesRequest, parts: Part[], betas: string[], knownModel: boolean): void {
  const needs = (path: string, value: unknown, ...families: string[]) => {
    if (value && !hasBeta(betas, ...families)) refuse(`${path}: Extra inputs are not permitted`);
  };
  needs('context_management', request.context_management, 'context-management', 'compact-2026-01-12');
  needs('compaction', request.compaction, 'compact-2026-09-04');
  needs('thread', request.thread, 'message-threads');
  needs('thinking.block_binding', request.thinking?.block_binding, 'thinking-binding-controls');
  needs('output_config.task_budget', request.output_config?.task_budget, 'task-budgets');
  needs('fallbacks', request.fallbacks, 'server-side-fallback');
  needs('fallback_credit_token', request.fallback_credit_token, 'fallback-credit', 'server-side-fallback');
  needs('resumption', request.resumption, 'resumption');
  needs('mcp_servers', request.mcp_servers, 'mcp-client');
  // Some newer models take `speed` without the header.
  needs('speed', knownModel && request.speed, 'fast-mode');
  request.messages.forEach(({ clear_at, output_config }, at) => {
    needs(`messages.${at}.clear_at`, clear_at, 'mid-conversation-system-clear-at');
    needs(`messages.${at}.output_config`, output_config, 'mid-conversation-output-config', 'per-turn-control');
  });
  for (const { block, path, markers } of parts) {
    for (const found of markers) needs(`${found.path}.cache_control.scope`, found.marker.scope, 'prompt-caching-scope');
    if (block.type !== 'tool_addition' && block.type !== 'tool_removal') continue;
    needs(`${path}.tool`, true, 'mid-conversation-tool-changes', 'inline-tools');
    needs(`${path}.tool.definition`, changedTool(block).definition, 'inline-tools');
  }
}
