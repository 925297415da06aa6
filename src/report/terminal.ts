import { stripVTControlCharacters, styleText } from 'node:util';
import { printable } from '../telemetry/log.ts';

export type Output = NodeJS.WritableStream & { columns?: number };
/** One at a time: given a list, Node 20 styles text even for a pipe. */
type Style = Extract<Parameters<typeof styleText>[0], string>;

/** Text with a style, or without. */
export type Cell = string | [text: string, style: Style];

const WIDTH = { least: 60, most: 110 };
const textOf = (cell: Cell = ''): string => printable(typeof cell === 'string' ? cell : cell[0]);

function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(' ')) {
    const last = lines.at(-1);
    if (last === undefined || last.length + 1 + word.length > width) lines.push(word);
    else lines[lines.length - 1] = `${last} ${word}`;
  }
  return lines;
}

/** Lays out a report. Whatever it is given is shown as text: a client's names cannot move the cursor. */
export class Terminal {
  readonly #output: Output;
  readonly #width: number;

  constructor(output: Output) {
    this.#output = output;
    this.#width = Math.min(WIDTH.most, Math.max(WIDTH.least, output.columns ?? WIDTH.most));
  }

  /** Cells side by side, as they are. */
  line(...cells: Cell[]): void {
    this.#write(cells.map((cell) => this.#paint(cell, textOf(cell))).join(''));
  }

  heading(text: string): void {
    this.line();
    this.line([text, 'bold']);
  }

  paragraph(cell: Cell, indent = 0): void {
    for (const line of wrap(textOf(cell), this.#width - indent))
      this.#write(' '.repeat(indent) + this.#paint(cell, line));
  }

  /** `align` has an `l` or an `r` for each column. */
  table(align: string, rows: readonly Cell[][]): void {
    const widths = Array.from(align, (_, column) => Math.max(...rows.map((row) => textOf(row[column]).length)));
    for (const row of rows) {
      const cells = row.map((cell, column) => {
        const painted = this.#paint(cell, textOf(cell));
        const padding = ' '.repeat(widths[column]! - stripVTControlCharacters(painted).length);
        return align[column] === 'r' ? padding + painted : painted + padding;
      });
      this.#write(`  ${cells.join('  ')}`);
    }
  }

  #paint(cell: Cell, text: string): string {
    return typeof cell === 'string' || !text ? text : styleText(cell[1], text, { stream: this.#output });
  }

  #write(line: string): void {
    this.#output.write(`${line.trimEnd()}\n`);
  }
}
