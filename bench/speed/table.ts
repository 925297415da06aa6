import { times } from '../rig/suite.ts';

/** For one request, or one run of a command. */
export interface Cost {
  cpuMs: number;
  /** The median time, less that of the same request sent straight to the upstream where there is one. */
  addedMs?: number;
}

export interface Measurement {
  input: string;
  ours: Cost;
  pipe?: Cost;
  parse?: Cost;
}

export const COLUMNS = [
  'Scenario',
  'Input',
  'CPU ms',
  'Over the first size',
  'Pipe CPU ms',
  'Parse CPU ms',
  'Over pipe',
  'Over parse',
  'Added ms',
  'Pipe added ms',
  'Parse added ms',
];

/** The usual size, and ten times that. */
export const SCALES = [1, 10];

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1]!;

const ms = (value?: number) => value?.toFixed(value < 100 ? 2 : 0) ?? '';

export const rowsOf = (label: string, measurements: Measurement[]) =>
  measurements.map(({ input, ours, pipe, parse }, index) => {
    const over = (other?: Cost) => (other ? times(ours.cpuMs / other.cpuMs) : '');
    return [
      label,
      input,
      ms(ours.cpuMs),
      index > 0 ? over(measurements[0]!.ours) : '',
      ...[pipe, parse].map((cost) => ms(cost?.cpuMs)),
      ...[pipe, parse].map(over),
      ...[ours, pipe, parse].map((cost) => ms(cost?.addedMs)),
    ];
  });
