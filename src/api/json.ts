export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const NO_MEMBERS = Object.freeze({});

/** The members of an object, and none for anything else. */
export const recordOf = (value: unknown): Readonly<Record<string, unknown>> => (isRecord(value) ? value : NO_MEMBERS);
export const stringOf = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
export const arrayOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
