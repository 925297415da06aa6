import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { DASHBOARD_FILES } from '../../grafana/files.ts';
import { series } from '../../grafana/promql.ts';
import { METRICS } from '../../src/telemetry/catalogue.ts';
import { panelQueries } from './support.ts';

describe.each(DASHBOARD_FILES)('the $name dashboard', ({ dashboard, file, json }) => {
  it('is committed as its code generates it (npm run dashboards)', () => {
    expect(JSON.parse(readFileSync(file, 'utf8'))).toEqual(JSON.parse(json));
  });

  it('fills every line of the grid exactly', () => {
    const widths = new Map<number, number>();
    for (const { gridPos } of dashboard.panels ?? []) {
      if (gridPos) widths.set(gridPos.y, (widths.get(gridPos.y) ?? 0) + gridPos.w);
    }
    expect(new Set(widths.values())).toEqual(new Set([24]));
  });

  it('uses the variables that it declares, and no others', () => {
    const used = [...json.matchAll(/\$\{?([a-z]+)/g)].map(([, name]) => name);
    expect(new Set(used)).toEqual(new Set(dashboard.templating.list?.map(({ name }) => name)));
  });
});

it('has a panel for every metric, but for the savings gauge, which a restart resets', () => {
  const queries = DASHBOARD_FILES.flatMap(({ dashboard }) => panelQueries(dashboard));
  const unused = Object.values(METRICS).filter(({ name }) => !queries.some(({ expr }) => expr.includes(name)));
  expect(unused).toEqual([METRICS.savings]);
});

it('refuses a query on a label that the metric lacks', () => {
  expect(() => series(METRICS.rewrites, { by: ['model'] })).toThrow('cachelatch_rewrites_total has no label "model"');
});
