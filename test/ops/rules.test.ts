import { describe, expect, it } from 'vitest';
import { EXPECTED_CAUSES } from '../../grafana/promql.ts';
import { BREAK_CAUSES, MISS_CAUSES } from '../../src/attribution/causes.ts';
import { METRICS } from '../../src/telemetry/catalogue.ts';
import { BYPASSES, FEATURE_FLAGS, OUTCOMES } from '../../src/telemetry/record.ts';
import { RULES, shipped } from './support.ts';

const LABEL_VALUES: Record<string, readonly string[]> = {
  cause: Object.keys({ ...BREAK_CAUSES, ...MISS_CAUSES }),
  reason: BYPASSES,
  outcome: OUTCOMES,
  feature: Object.keys(FEATURE_FLAGS),
  enabled: ['true', 'false'],
  cache: ['read', 'write_5m', 'write_1h', 'none'],
};

const expressions = RULES.map(({ expr }) => expr).join('\n');
const selectors = [...expressions.matchAll(/(?<!:)(cachelatch_\w+)(?:\{(.*?)\})?/g)].map(([, name, matchers = '']) => ({
  name,
  matchers,
}));

describe('the rules', () => {
  it("read only the catalogue's metrics, labels and values", () => {
    expect(selectors.length).toBeGreaterThan(20);
    for (const { name, matchers } of selectors) {
      const metric = Object.values(METRICS).find((spec) => spec.name === name);
      expect(metric, name).toBeDefined();
      for (const [, label = '', values = ''] of matchers.matchAll(/(\w+)[!=~]+"(.*?)"/g)) {
        expect(metric?.labels, name).toContain(label);
        expect(LABEL_VALUES[label]).toEqual(expect.arrayContaining(values.split('|')));
      }
    }
  });

  it('read only series that another rule records', () => {
    const read = expressions.match(/\w+:\w+:\w+/g);
    expect(new Set(read)).toEqual(new Set(RULES.flatMap(({ record }) => record ?? [])));
  });

  it('leave out every expected cause wherever they count breaks', () => {
    const ofBreaks = [METRICS.breaks, METRICS.lostTokens, METRICS.lostDollars];
    const filters = selectors.filter(({ name }) => ofBreaks.some((spec) => spec.name === name));
    expect(new Set(filters.map(({ matchers }) => matchers))).toEqual(
      new Set([`cause!~"${EXPECTED_CAUSES.join('|')}"`, 'cause="proxy_rewrite"']),
    );
  });
});

describe.each(RULES.filter(({ alert }) => alert))('$alert', ({ alert = '', labels, annotations }) => {
  it('links its section of the runbook, which gives the same severity', () => {
    expect(annotations?.runbook_url).toBe(`docs/runbook.md#${alert.toLowerCase()}`);
    expect(shipped('docs/runbook.md').toLowerCase()).toMatch(
      new RegExp(`^## ${alert.toLowerCase()}\\s+\\*\\*${labels?.severity}\\.`, 'm'),
    );
  });

  it('is shown firing in rules.test.yml', () => {
    expect(shipped('config/prometheus/rules.test.yml')).toContain(`alertname="${alert}"`);
  });
});
