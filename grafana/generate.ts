import { writeFileSync } from 'node:fs';
import { DASHBOARD_FILES } from './files.ts';

for (const { file, json } of DASHBOARD_FILES) writeFileSync(file, json);
