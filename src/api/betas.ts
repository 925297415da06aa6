/** Families of betas that do nothing unless the body has their field, so that sending one needlessly is harmless. */
export const INERT_BETAS: readonly string[] = [
  'fast-mode',
  'context-management',
  'effort',
  'structured-outputs',
  'extended-cache-ttl',
  'prompt-caching-scope',
  'cache-editing',
];

/** The one beta that Anthropic documents as part of the cache key. */
export const isKeyedBeta = (beta: string): boolean => beta.startsWith('fast-mode-');

/** A beta's name without its date. Two versions of one family never go together. */
export const familyOf = (beta: string): string => beta.replace(/-\d{4}-?\d\d-?\d\d$/, '');

export function parseBetas(header: string | undefined): string[] {
  if (!header) return [];
  return [...new Set(header.split(',').map((beta) => beta.trim()))].filter(Boolean);
}
