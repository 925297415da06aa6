const MAX_LABEL = 200;

/** An upper bound: V8 spends one or two bytes a character, and a header. */
export const textBytes = (text: string | undefined): number => (text === undefined ? 0 : 24 + 2 * text.length);

/** A short copy of a name that a client chose. A mere substring would keep its whole parent alive. */
export const label = (text: string): string => Buffer.from(text.slice(0, MAX_LABEL)).toString();
