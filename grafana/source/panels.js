import * as common from '@grafana/grafana-foundation-sdk/common'
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard'
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus'
import * as stat from '@grafana/grafana-foundation-sdk/stat'
import * as table from '@grafana/grafana-foundation-sdk/table'
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries'

export const DATASOURCE = { type: 'prometheus', uid: '${datasource}' }

const query = (expr, index) => new prometheus.DataqueryBuilder().refId(String.fromCharCode(65 + index)).expr(expr)

const described = (builder, { title, description, width, height }) =>
  builder.title(title).description(description).datasource(DATASOURCE).span(width).height(height)

/** One number as it is now. `colors` gives the value from which each colour applies, lowest first. */
export function number({ expr, unit = 'short', colors, names, ...panel }) {
  const steps = Object.entries(colors).map(([color, value], index) => ({ color, value: index ? value : null }))
  const options = Object.fromEntries((names ?? []).map((text, index) => [index, { text, index }]))
  return described(new stat.PanelBuilder(), { width: 4, height: 4, ...panel })
    .withTarget(query(expr, 0).instant())
    .unit(unit)
    .decimals(0)
    .noValue('no data')
    .mappings(names ? [{ type: 'value', options }] : [])
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .graphMode(common.BigValueGraphMode.None)
    .colorMode(common.BigValueColorMode.Background)
    .thresholds(new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps(steps))
}

/** `lines` maps each legend to its query. */
export function graph({ lines, unit, ...panel }) {
  const { LegendDisplayMode, LegendPlacement, SortOrder, TooltipDisplayMode } = common
  const legend = new common.VizLegendOptionsBuilder().showLegend(true).displayMode(LegendDisplayMode.List)
  return described(new timeseries.PanelBuilder(), { width: 8, height: 8, ...panel })
    .targets(Object.entries(lines).map(([name, expr], index) => query(expr, index).legendFormat(name).range()))
    .unit(unit)
    .min(0)
    .fillOpacity(10)
    .legend(legend.placement(LegendPlacement.Bottom))
    .tooltip(new common.VizTooltipOptionsBuilder().mode(TooltipDisplayMode.Multi).sort(SortOrder.Descending))
}

/** A row for each set of labels that `rows` gives, joined to `columns` by the labels that they share. */
export function grid({ rows, labels, columns, sortBy, ...panel }) {
  const targets = [rows, ...columns.map(({ expr }) => expr)].map((expr, index) =>
    query(expr, index).instant().format(prometheus.PromQueryFormat.Table),
  )
  const names = [
    ...Object.entries(labels),
    ...columns.map(({ title }, index) => [`Value #${targets[index + 1].build().refId}`, title]),
  ]
  const builder = described(new table.PanelBuilder(), { width: 24, height: 8, ...panel })
    .targets(targets)
    .withTransformation({ id: 'merge', options: {} })
    .withTransformation({
      id: 'organize',
      options: {
        excludeByName: { Time: true, 'Value #A': true },
        indexByName: Object.fromEntries(names.map(([name], index) => [name, index])),
        renameByName: Object.fromEntries(names),
      },
    })
    .sortBy([new common.TableSortByFieldStateBuilder().displayName(sortBy).desc(true)])
  for (const { title, unit } of columns) builder.overrideByName(title, [{ id: 'unit', value: unit }])
  return builder
}
