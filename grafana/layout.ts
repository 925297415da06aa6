import * as grafana from '@grafana/grafana-foundation-sdk/dashboard';
import { METRICS } from '../src/telemetry/catalogue.ts';
import { DATASOURCE, type Panel } from './panels.ts';
import { JOB } from './promql.ts';

interface Layout {
  uid: string;
  title: string;
  /** Row title to its panels. */
  rows: Record<string, Panel[]>;
}

const labelVariable = (label: string, series: string): grafana.QueryVariableBuilder =>
  new grafana.QueryVariableBuilder(label)
    .datasource(DATASOURCE)
    .query(`label_values(${series}, ${label})`)
    .refresh(grafana.VariableRefresh.OnTimeRangeChanged)
    .sort(grafana.VariableSort.AlphabeticalAsc)
    .multi(true)
    .includeAll(true)
    .current({ text: 'All', value: '$__all' });

/** What the dashboards share: variables, a link to each other, and a mark wherever a proxy started. */
export function layOut({ uid, title, rows }: Layout): grafana.Dashboard {
  const requests = `${METRICS.requests.name}{${JOB}}`;
  const builder = new grafana.DashboardBuilder(title)
    .uid(uid)
    .tags(['cachelatch'])
    .time({ from: 'now-3h', to: 'now' })
    .refresh('30s')
    .tooltip(grafana.DashboardCursorSync.Crosshair)
    .variables([
      new grafana.DatasourceVariableBuilder('datasource').label('data source').type('prometheus'),
      labelVariable('job', METRICS.buildInfo.name).allValue('cachelatch.*'),
      labelVariable('client', requests).allValue('.*'),
      labelVariable('model', requests).allValue('.*'),
    ])
    .link(
      new grafana.DashboardLinkBuilder('cachelatch')
        .type(grafana.DashboardLinkType.Dashboards)
        .tags(['cachelatch'])
        .includeVars(true)
        .keepTime(true),
    )
    .annotation(
      new grafana.AnnotationQueryBuilder()
        .name('Proxy starts')
        .datasource(DATASOURCE)
        .enable(true)
        .iconColor('blue')
        .expr(`1000 * process_start_time_seconds{${JOB}}`)
        .useValueForTime(true)
        .titleFormat('{{instance}} started'),
    );
  let id = 0;
  for (const [row, panels] of Object.entries(rows)) {
    builder.withRow(new grafana.RowBuilder(row).id(++id));
    for (const panel of panels) builder.withPanel(panel.id(++id));
  }
  return builder.build();
}
