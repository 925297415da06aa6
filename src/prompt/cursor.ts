import { hashBytes, hashText } from './hash.ts';

export const QUOTE = 0x22;
export const OBJECT = 0x7b;
export const ARRAY = 0x5b;
/** The first bytes of these literals, with which no other value starts. */
export const TRUE = 0x74;
export const NULL = 0x6e;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const END = -1;
/** In ASCII each closing bracket stands two after its opening one. */
const TO_CLOSER = 2;

export const MAX_DEPTH = 256;
/** These bound the time for which one body can hold up all other streams. */
export const MAX_VALUES = 1_000_000;
export const MAX_NEW_WORDS = 50_000;
export const MAX_ESCAPED_QUOTES = 8_000_000;

/** Bytes read one by one before a native search pays for its call. */
const NEARBY = 24;
const SCALAR = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;
const MAX_WORD_BYTES = 1024;

/** The message never quotes the body. */
export class Unreadable extends Error {
  readonly reason: 'malformed' | 'too_complex';

  constructor(reason: Unreadable['reason'], message: string) {
    super(message);
    this.reason = reason;
  }
}

export const tooMany = (limit: number, things: string): Unreadable =>
  new Unreadable('too_complex', `more than ${limit} ${things}`);

/** A key or a short value, decoded once however often it recurs. */
export interface Word {
  readonly text: string;
  readonly hash: number;
  readonly spelled: number;
  /** Its bit if it is one of `KEYWORDS`, and else 0. */
  readonly bit: number;
}

/** The keys that the index acts on. Testing a bit costs far less than comparing each key with them. */
const KEYWORDS = [
  'role',
  'content',
  'clear_at',
  'type',
  'text',
  'cache_control',
  'defer_loading',
  'tool',
  'source',
  'input',
  'input_schema',
  'input_examples',
  'configs',
  'trigger',
] as const;

export const bitsOf = (...keys: (typeof KEYWORDS)[number][]): number =>
  keys.reduce((bits, key) => bits | (1 << KEYWORDS.indexOf(key)), 0);
const BITS = new Map<string, number>(KEYWORDS.map((key) => [key, bitsOf(key)]));

const words = Array.from<Word | undefined>({ length: 4096 });

/**
 * Walks JSON in place. It checks structure but not the inside of strings, which it only skips: a body that is bad
 * there stays bad after any splice.
 */
export class Cursor {
  readonly bytes: Buffer;
  at: number;
  #values = 0;
  #newWords = 0;
  #escapedQuotes = 0;

  constructor(bytes: Buffer, at = 0) {
    this.bytes = bytes;
    this.at = at;
  }

  /** Moves to the next byte that is not whitespace, and returns it. */
  peek(): number {
    const { bytes } = this;
    for (; this.at < bytes.length; this.at++) {
      const byte = bytes[this.at]!;
      if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) return byte;
    }
    return END;
  }

  malformed(expected: string): Unreadable {
    return new Unreadable('malformed', `expected ${expected} at byte ${this.at}`);
  }

  /** Enters an object or array. False if it is empty, and then already left. */
  enter(bracket: number): boolean {
    if (this.peek() !== bracket) throw this.malformed(bracket === OBJECT ? 'an object' : 'an array');
    this.at++;
    return this.peek() !== bracket + TO_CLOSER || this.next(bracket);
  }

  /** Moves on to the next member or element. False if there is none, and the container is left. */
  next(bracket: number): boolean {
    const byte = this.peek();
    if (byte !== COMMA && byte !== bracket + TO_CLOSER) throw this.malformed('a comma or a closing bracket');
    if (++this.#values > MAX_VALUES) throw tooMany(MAX_VALUES, 'values');
    this.at++;
    return byte === COMMA;
  }

  /** Reads a member's key, and stops at its value. */
  key(): Word {
    const word = this.word();
    if (this.peek() !== COLON) throw this.malformed('a colon');
    this.at++;
    this.peek();
    return word;
  }

  /** Adds a key's bit to those `seen` in its object. Parsers differ on which of two counts, so a repeat is refused. */
  once({ text, bit }: Word, seen: number): number {
    if (seen & bit) throw this.malformed(`one ${text} in an object`);
    return seen | bit;
  }

  word(): Word {
    if (this.peek() !== QUOTE) throw this.malformed('a string');
    const start = this.at;
    this.#skipString();
    const spelled = hashBytes(this.bytes, start, this.at);
    const known = words[spelled & 4095];
    if (known?.spelled === spelled) return known;
    if (this.at - start > MAX_WORD_BYTES) return { text: '', hash: spelled | 0, spelled, bit: 0 };
    if (++this.#newWords > MAX_NEW_WORDS) throw tooMany(MAX_NEW_WORDS, 'different keys');
    const text = String(parseSpan(this.bytes, start, this.at));
    return (words[spelled & 4095] = { text, hash: hashText(text) | 0, spelled, bit: BITS.get(text) ?? 0 });
  }

  /** Skips a string, number or literal. */
  leaf(): void {
    if (this.peek() === QUOTE) return this.#skipString();
    const { bytes, at: start } = this;
    let plainInteger = bytes[start] !== 0x30;
    for (; this.at < bytes.length; this.at++) {
      const byte = bytes[this.at]!;
      if (byte <= 0x20 || byte === COMMA || byte === OBJECT + TO_CLOSER || byte === ARRAY + TO_CLOSER) break;
      plainInteger &&= byte >= 0x30 && byte <= 0x39;
    }
    if (this.at > start && plainInteger) return;
    if (!SCALAR.test(bytes.toString('latin1', start, this.at))) throw this.malformed('a value');
  }

  skip(depth = 0): void {
    const bracket = this.peek();
    if (bracket !== OBJECT && bracket !== ARRAY) return this.leaf();
    checkDepth(depth);
    for (let more = this.enter(bracket); more; more = this.next(bracket)) {
      if (bracket === OBJECT) this.key();
      this.skip(depth + 1);
    }
  }

  finish(): void {
    if (this.peek() !== END) throw this.malformed('the end of the body');
  }

  #skipString(): void {
    const { bytes } = this;
    let at = this.at + 1;
    while (at < bytes.length) {
      for (let stop = at + NEARBY; at < stop && at < bytes.length; at++) {
        const byte = bytes[at];
        if (byte === QUOTE) {
          this.at = at + 1;
          return;
        }
        // One escaped quote promises more, as in JSON inside a string.
        if (byte !== BACKSLASH || bytes[++at] !== QUOTE) continue;
        stop = at + NEARBY;
        if (++this.#escapedQuotes > MAX_ESCAPED_QUOTES) throw tooMany(MAX_ESCAPED_QUOTES, 'escaped quotes');
      }
      const quote = bytes.indexOf(QUOTE, at);
      if (quote < 0) break;
      let before = quote;
      while (before > at && bytes[before - 1] === BACKSLASH) before--;
      at = quote + 1;
      if ((quote - before) % 2 === 0) {
        this.at = at;
        return;
      }
    }
    throw this.malformed('the end of the string that starts');
  }
}

export const wordOf = (text: string): Word => new Cursor(Buffer.from(JSON.stringify(text))).word();

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new Unreadable('too_complex', `nested more than ${MAX_DEPTH} deep`);
}

export function parseSpan(bytes: Buffer, start: number, end: number): unknown {
  try {
    return JSON.parse(bytes.toString('utf8', start, end));
  } catch {
    // The parser's own message would quote the prompt.
    throw new Unreadable('malformed', `expected valid JSON at byte ${start}`);
  }
}
