import { createHash, randomBytes } from 'node:crypto';

const LETTERS = Buffer.from('abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ');
const DIGITS = Buffer.from('123456789');
/** Shorter ids and keys are lengthened, so that two of them do not become one. */
const LEAST_NAME = 6;
const PSEUDONYM = 20;

/** Stands in for text: equal for equal text, and otherwise unrelated. Its key is random and never leaves memory. */
export class Filler {
  readonly #key = randomBytes(32);

  /** Line by line, with as many letters as a line has bytes. Blank lines stay, as the API treats them apart. */
  text(text: string): string {
    return text
      .split('\n')
      .map((line) => (line.trim() ? this.#draw(line, Buffer.byteLength(line), LETTERS) : line))
      .join('\n');
  }

  name(name: string): string {
    return this.#draw(name, Math.max(LEAST_NAME, Buffer.byteLength(name)), LETTERS);
  }

  /** Does not even keep the length. */
  pseudonym(secret: string): string {
    return this.#draw(secret, PSEUDONYM, LETTERS);
  }

  number(spelling: string): string {
    return this.#draw(spelling, spelling.length, DIGITS);
  }

  #draw(source: string, length: number, alphabet: Buffer): string {
    const bytes = createHash('shake256', { outputLength: length }).update(this.#key).update(source).digest();
    for (let at = 0; at < length; at++) bytes[at] = alphabet[bytes[at]! % alphabet.length]!;
    return bytes.toString('latin1');
  }
}
