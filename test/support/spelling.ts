import type { Dice } from '../../src/demo/agent.ts';

/** JSON text that is written as it stands, such as an integer that a double cannot hold. */
export class Raw {
  readonly json: string;

  constructor(json: string) {
    this.json = json;
  }
}

export const pick = <Item>(dice: Dice, items: readonly Item[]): Item => items[dice.below(items.length)]!;
export const some = <Item>(dice: Dice, most: number, make: () => Item): Item[] =>
  Array.from({ length: dice.below(most + 1) }, make);

export interface Style {
  spaces?: boolean;
  escapedKeys?: boolean;
  shuffledKeys?: boolean;
  duplicateKeys?: boolean;
}

export const escaped = (text: string) =>
  `"${text.replaceAll(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)}"`;

/** Writes a value as one of the many JSON texts that mean it. */
export function spell(value: unknown, dice: Dice, style: Style = {}): string {
  const gap = () => (style.spaces ? pick(dice, ['', '', ' ', '\n  ', '\r\n\t']) : '');
  const join = (parts: string[]) => gap() + parts.map((part) => gap() + part + gap()).join(',');
  if (value instanceof Raw) return value.json;
  if (Array.isArray(value)) return `[${join(value.map((item) => spell(item, dice, style)))}]`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  if (style.duplicateKeys && members.length > 0 && dice.below(40) === 0) {
    members.push([pick(dice, members)[0], pick(dice, [...members.map(([, member]) => member), '', true, null])]);
  }
  const written = (style.shuffledKeys ? dice.shuffle(members) : members).map(([key, member]) => {
    const name = style.escapedKeys && dice.below(4) === 0 ? escaped(key) : JSON.stringify(key);
    return `${name}${gap()}:${gap()}${spell(member, dice, style)}`;
  });
  return `{${join(written)}}`;
}

const SHARDS = [
  ...'" \\ \\" { } [ ] , : null true 0 - 1e \\u12 {} [] "" \n \0 \r'.split(' '),
  ',"cache_control":{"type":"ephemeral"}',
  ',"cache_control":null',
  ',"defer_loading":true',
  ',"text":""',
];

/** Damages bytes in one to three places, mostly where JSON has its structure. */
export function mutate(bytes: Buffer, dice: Dice): Buffer {
  let result = bytes;
  for (let left = 1 + dice.below(3); left > 0; left--) {
    const anywhere = dice.below(result.length);
    const at = dice.below(3) ? Math.max(0, result.indexOf(pick(dice, ['"', ',', '}', ']']), anywhere)) : anywhere;
    const from = dice.below(result.length);
    const [insert, removed] = pick<[Buffer, number]>(dice, [
      [Buffer.from(pick(dice, SHARDS)), 0],
      [Buffer.from(pick(dice, SHARDS)), 0],
      [Buffer.from(pick(dice, SHARDS)), 1],
      [Buffer.of(dice.below(256)), 1],
      [Buffer.alloc(0), dice.below(40)],
      [Buffer.alloc(0), dice.below(4) ? 1 : result.length],
      [result.subarray(from, from + dice.below(200)), 0],
    ]);
    result = Buffer.concat([result.subarray(0, at), insert, result.subarray(at + removed)]);
  }
  return result;
}

/** Cuts bytes into chunks, from single bytes to the whole. */
export function chunked(bytes: Buffer, dice: Dice): Buffer[] {
  const most = pick(dice, [1, 7, 100, bytes.length]);
  const chunks: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1)!.length) {
    chunks.push(bytes.subarray(at, at + 1 + dice.below(most)));
  }
  return chunks;
}
