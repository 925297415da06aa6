import { z } from 'zod';
import { isRecord } from '../api/json.ts';

export interface Setting<Value> {
  /** Takes the text of a flag or variable, or a value from the file. */
  schema: z.ZodType<Value>;
  fallback: Value;
  help: string;
  /** What its flag takes. A toggle takes nothing. */
  argument?: string;
  fileOnly?: true;
}

const tidy = (value: unknown): unknown => (typeof value === 'string' ? value.trim().toLowerCase() : value);

export const text: z.ZodType<string> = z.string('expected text').trim().min(1, 'expected a value');

function numberOf(pattern: RegExp, expected: string, least: number, most: number): z.ZodType<number> {
  const parse = (value: unknown): unknown =>
    typeof value === 'string' && pattern.test(value.trim()) ? Number(value) : value;
  return z.preprocess(
    parse,
    z.number(expected).refine((value) => pattern.test(String(value)) && value >= least && value <= most, expected),
  );
}

export const wholeNumber = (least: number, most: number = Number.MAX_SAFE_INTEGER): z.ZodType<number> =>
  numberOf(
    /^\d+$/,
    `expected a whole number from ${least}${most < Number.MAX_SAFE_INTEGER ? ` to ${most}` : ' up'}`,
    least,
    most,
  );

export const amount: z.ZodType<number> = numberOf(/^\d*\.?\d+$/, 'expected a number such as 0.5', 0, Infinity);

export const choice = <const Values extends readonly [string, ...string[]]>(
  values: Values,
): z.ZodType<Values[number]> => z.preprocess(tidy, z.enum(values, `expected one of ${values.join(', ')}`));

/** A YAML list, or items between commas. */
export const list = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> =>
  z.preprocess(
    (value) => (typeof value === 'string' ? value.split(',').filter((part) => part.trim()) : value),
    z.array(item, 'expected a list'),
  );

export const squashed = (name: string): string => name.toLowerCase().replaceAll(/[-_\s]/g, '');

/** A map with known keys, which may be written in any case, with or without dashes. */
export function fields<Shape extends z.ZodRawShape>(object: z.ZodObject<Shape>): z.ZodType<z.output<typeof object>> {
  const names = new Map(Object.keys(object.shape).map((name) => [squashed(name), name]));
  const respell = (value: unknown): unknown => {
    if (!isRecord(value)) return value;
    // A second spelling of one key is left as it is, and so refused.
    const known: Record<string, unknown> = {};
    for (const [key, field] of Object.entries(value)) {
      const name = names.get(squashed(key)) ?? key;
      known[name in value || name in known ? key : name] = field;
    }
    return known;
  };
  return z.preprocess(respell, object);
}

export const yesOrNo: z.ZodType<boolean> = z.preprocess(
  (value) => tidy(String(value)),
  z.stringbool('expected true or false'),
);

export const setting = <Value>(
  argument: string,
  schema: z.ZodType<Value>,
  fallback: Value,
  help: string,
): Setting<Value> => ({
  argument,
  schema,
  fallback,
  help,
});

export const toggle = (help: string): Setting<boolean> => ({
  schema: yesOrNo,
  fallback: false,
  help,
});
