import { readFileSync } from 'node:fs';
import type { Dashboard, Panel } from '@grafana/grafana-foundation-sdk/dashboard';
import { parse } from 'yaml';
import { PACKAGE_ROOT } from '../../src/package-root.ts';

export const shipped = (path: string): string => readFileSync(new URL(path, PACKAGE_ROOT), 'utf8');

export interface Rule {
  alert?: string;
  record?: string;
  expr: string;
  labels?: { severity: string };
  annotations?: { runbook_url: string };
}

export const RULES: Rule[] = parse(shipped('config/prometheus/rules.yml')).groups.flatMap(
  ({ rules }: { rules: Rule[] }) => rules,
);

export const panelQueries = ({ panels = [] }: Dashboard) =>
  (panels as Panel[]).flatMap(({ title, targets = [] }) =>
    (targets as unknown as { refId: string; expr: string; instant: boolean }[]).map(({ refId, expr, instant }) => ({
      name: `${title} (${refId})`,
      expr,
      instant,
    })),
  );
