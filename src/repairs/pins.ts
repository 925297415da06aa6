import { recordAt, type StoredRecord, type Text } from '../conversation/records.ts';
import { type Hash, hashBytes } from '../prompt/hash.ts';

/** At line `at`, counted in the text before any of these edits, `count` lines give way to `lines`. */
export type LineEdit = [at: number, count: number, lines: string[]];

/** Blocks of a system message of ours, sent at the same place in the history on every later request. */
export interface Insert {
  repair: 'system' | 'tools';
  /** See places.ts. */
  place: Hash;
  /** As JSON, between commas. */
  blocks: string;
  /** The key of the client's system prompt, or of its tools, that is in force from here on. */
  state: Hash;
  /** The change, in a form that can be applied again. A removed tool has no hash. */
  edits?: LineEdit[];
  tools?: [name: string, hash?: Hash][];
  /** Without prompt text. */
  summary: string;
}

/** A tool result that goes on being sent as it was. */
export interface Held {
  anchor: Hash;
  text: Hash;
  weight: number;
}

/** Everything in which what the model has been sent differs from the client's own request. */
export interface Pins {
  /** Keys of the texts of the system prompt and the tools that go upstream, where those are repaired. */
  system?: Hash;
  tools?: Hash;
  inserts: Insert[];
  held: Held[];
  /** A held result had to go although thinking was bound to it, so the API is asked to drop such thinking. */
  dropsThinking?: boolean;
}

export const NO_PINS: Pins = { inserts: [], held: [] };

/** Full pages never change, so a long conversation stores each insert about once. */
const INSERTS_PER_PAGE = 16;

/** The texts that a request's repairs read and write, by content. */
export class Texts {
  readonly fresh: Map<Hash, Text> = new Map();
  readonly #stored: ReadonlyMap<Hash, StoredRecord>;

  constructor(stored: ReadonlyMap<Hash, StoredRecord>) {
    this.#stored = stored;
  }

  get(key: Hash | undefined): Text | undefined {
    return key === undefined ? undefined : (this.fresh.get(key) ?? recordAt(this.#stored, key, 'text'));
  }

  put(key: Hash, bytes: () => Buffer, links?: Hash[]): Hash {
    if (!this.get(key)) this.fresh.set(key, { kind: 'text', bytes: bytes(), links });
    return key;
  }

  putJson(value: unknown, links?: Hash[]): Hash {
    const bytes = Buffer.from(JSON.stringify(value));
    return this.put(hashBytes(bytes, 0, bytes.length), () => bytes, links);
  }

  json<Value>(key: Hash | undefined): Value | undefined {
    const text = this.get(key);
    return text && JSON.parse(text.bytes.toString());
  }
}

type Cover = Pins & { pages: Hash[] };

/** Returns the key by which `loadPins` finds them. */
export function savePins(texts: Texts, pins: Pins): Hash {
  const pages: Hash[] = [];
  let paged = 0;
  for (; paged + INSERTS_PER_PAGE <= pins.inserts.length; paged += INSERTS_PER_PAGE) {
    pages.push(texts.putJson(pins.inserts.slice(paged, paged + INSERTS_PER_PAGE)));
  }
  const cover: Cover = { ...pins, inserts: pins.inserts.slice(paged), pages };
  const links = [pins.system, pins.tools, ...pins.held.map(({ text }) => text), ...pages];
  return texts.putJson(
    cover,
    links.filter((key) => key !== undefined),
  );
}

/** Undefined if any part of them has been lost. */
export function loadPins(texts: Texts, key: Hash | undefined): Pins | undefined {
  const cover = texts.json<Cover>(key);
  if (!cover || !texts.get(key)?.links?.every((link) => texts.get(link))) return undefined;
  const { pages, inserts, ...rest } = cover;
  return { ...rest, inserts: [...pages.flatMap((page) => texts.json<Insert[]>(page) ?? []), ...inserts] };
}
