/** An exception's name and the place that threw it. Its message could quote a prompt. */
export function describeFault(error: unknown): string {
  if (!(error instanceof Error)) return 'unknown';
  const { name, message, stack = '' } = error;
  return `${name} ${/at .*/.exec(stack.replace(message, ''))?.[0] ?? ''}`;
}
