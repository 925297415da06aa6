import { COLUMNS } from './load/checked.ts';
import { FAULTS } from './load/faults.ts';
import { memory } from './load/memory.ts';
import { OVERSIZE } from './load/oversize.ts';
import { streams } from './load/streams.ts';
import { runSuite } from './rig/suite.ts';

await runSuite('load', 'Bounded runs of load and faults, on loopback. Memory is read from /proc, on Linux.', COLUMNS, {
  streams,
  memory,
  ...OVERSIZE,
  ...FAULTS,
});
