import { breaksAndHealth } from './breaks.ts';
import { cost } from './cost.ts';

/** Each committed dashboard, with the text that it should hold. */
export const DASHBOARD_FILES = Object.entries({ cost, breaks: breaksAndHealth }).map(([name, dashboard]) => ({
  name,
  dashboard,
  file: new URL(`dashboards/${name}.json`, import.meta.url),
  json: `${JSON.stringify(dashboard, null, 2)}\n`,
}));
