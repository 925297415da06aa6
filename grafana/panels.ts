import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as heatmaps from '@grafana/grafana-foundation-sdk/heatmap';
import { DataqueryBuilder, PromQueryFormat } from '@grafana/grafana-foundation-sdk/prometheus';
import * as stats from '@grafana/grafana-foundation-sdk/stat';
import * as tables from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';

export const DATASOURCE: common.DataSourceRef = { type: 'prometheus', uid: '${datasource}' };

export type Unit = 'currencyUSD' | 'percentunit' | 'short' | 's' | 'bytes';
export type Panel = stats.PanelBuilder | timeseries.PanelBuilder | tables.PanelBuilder | heatmaps.PanelBuilder;

interface Heading {
  title: string;
  about: string;
  /** Out of 24. */
  span?: number;
}

function frame<Builder extends Panel>(panel: Builder, { title, about, span = 12 }: Heading, height = 8): Builder {
  panel.title(title).description(about).datasource(DATASOURCE).span(span).height(height);
  return panel;
}

const refId = (index: number): string => String.fromCharCode(65 + index);
const query = (expr: string, index = 0): DataqueryBuilder =>
  new DataqueryBuilder().refId(refId(index)).datasource(DATASOURCE).expr(expr);

interface Stat extends Heading {
  unit: Unit;
  expr: string;
  /** Red below this value and green from it on. */
  goodFrom?: number;
}

export function stat({ unit, expr, goodFrom, ...heading }: Stat): Panel {
  const steps = [{ value: null, color: goodFrom === undefined ? 'text' : 'red' }];
  return frame(new stats.PanelBuilder(), { span: 4, ...heading }, 4)
    .unit(unit)
    .graphMode(common.BigValueGraphMode.None)
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .thresholds(
      new dashboard.ThresholdsConfigBuilder()
        .mode(dashboard.ThresholdsMode.Absolute)
        .steps(goodFrom === undefined ? steps : [...steps, { value: goodFrom, color: 'green' }]),
    )
    .withTarget(query(expr).instant());
}

interface Graph extends Heading {
  unit: Unit;
  /** Legend to query. */
  lines: Record<string, string>;
  stacked?: true;
  colors?: Record<string, string>;
}

export function graph({ unit, lines, stacked, colors = {}, ...heading }: Graph): Panel {
  const panel = frame(new timeseries.PanelBuilder(), heading)
    .unit(unit)
    .axisSoftMin(0)
    // Agents' traffic comes in bursts, which finer steps turn into noise.
    .interval('1m')
    .fillOpacity(stacked ? 60 : 0)
    .stacking(new common.StackingConfigBuilder().mode(stacked ? common.StackingMode.Normal : common.StackingMode.None))
    .legend(new common.VizLegendOptionsBuilder().showLegend(true).placement(common.LegendPlacement.Bottom))
    .tooltip(
      new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending),
    )
    .targets(Object.entries(lines).map(([legend, expr], index) => query(expr, index).range().legendFormat(legend)));
  for (const [name, fixedColor] of Object.entries(colors)) {
    panel.overrideByName(name, [{ id: 'color', value: { mode: 'fixed', fixedColor } }]);
  }
  return panel;
}

export function heatmap({ expr, ...heading }: Heading & { expr: string }): Panel {
  return frame(new heatmaps.PanelBuilder(), heading)
    .interval('1m')
    .calculate(false)
    .yAxis(new heatmaps.YAxisConfigBuilder().unit('s'))
    .withTarget(query(expr).range().format(PromQueryFormat.Heatmap).legendFormat('{{le}}'));
}

interface Table extends Heading {
  /** The labels that name a row, in order. */
  keys: string[];
  /** The first one sorts the rows. */
  columns: { name: string; unit: Unit; expr: string }[];
  /** A last column, with a text for each value of one of the keys. */
  note?: { name: string; key: string; texts: Record<string, string> };
}

export function table({ keys, columns, note, ...heading }: Table): Panel {
  // Grafana numbers the value columns only when there are several.
  const field = (index: number): string => (columns.length > 1 ? `Value #${refId(index)}` : 'Value');
  const noted = (expr: string): string =>
    note ? `label_replace(${expr}, "${note.name}", "$1", "${note.key}", "(.*)")` : expr;
  const order = [...keys, ...columns.map((_, index) => field(index)), ...(note ? [note.name] : [])];
  const panel = frame(new tables.PanelBuilder(), heading)
    .targets(columns.map(({ expr }, index) => query(noted(expr), index).instant().format(PromQueryFormat.Table)))
    .withTransformation({ id: 'merge', options: {} })
    .withTransformation({
      id: 'organize',
      options: {
        excludeByName: { Time: true },
        indexByName: Object.fromEntries(order.map((name, index) => [name, index])),
        renameByName: Object.fromEntries(columns.map(({ name }, index) => [field(index), name])),
      },
    })
    .sortBy(
      columns.slice(0, 1).map(({ name }) => new common.TableSortByFieldStateBuilder().displayName(name).desc(true)),
    );
  for (const { name, unit } of columns) panel.overrideByName(name, [{ id: 'unit', value: unit }]);
  if (note) {
    const options = Object.fromEntries(Object.entries(note.texts).map(([value, text]) => [value, { text }]));
    const longest = Math.max(...Object.values(note.texts).map((text) => text.length));
    panel.overrideByName(note.name, [
      { id: 'mappings', value: [{ type: dashboard.MappingType.ValueToText, options }] },
      { id: 'custom.minWidth', value: 7 * longest },
    ]);
  }
  return panel;
}
