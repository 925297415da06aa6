const MAX_LABEL = 200;

/** An upper bound: V8 spends one or two bytes a character, and a header. */
export const textBytes = (text: string | undefined): number => (text === undefined ? 0 : 24 + 2 * text.length);

/** A short copy of a name that a client chose. A mere substring would keep its whole parent alive. */
export const label = (text: string): string => Buffer.from(text.slice(0, MAX_LABEL)).toString();

/** JSON in a string that has a character for each byte of UTF-8, which V8 is sure to keep in as many bytes. */
export const pack = (value: object): string => Buffer.from(JSON.stringify(value)).toString('latin1');

export const unpack = <Value>(packed: string): Value => JSON.parse(Buffer.from(packed, 'latin1').toString());

export const packedBytes = (packed: string | undefined): number => (packed === undefined ? 0 : 24 + packed.length);
