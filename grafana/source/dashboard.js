import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard'
import { METRICS } from '#src/metrics/catalog.js'
import { DATASOURCE, graph, grid, number } from './panels.js'

const INSTANCES = 'connector=~"$connector", instance=~"$instance"'
const TABLES = `${INSTANCES}, table=~"$table"`

const ofInstances = ({ name }, more = '') => `${name}{${INSTANCES}${more}}`
const ofTables = ({ name }, more = '') => `${name}{${TABLES}${more}}`
const rate = (series) => `rate(${series}[$__rate_interval])`
const part = ({ name }, suffix) => ({ name: `${name}_${suffix}` })
const byTable = (aggregate, series) => `${aggregate} by (connector, table) (${series})`
const quantile = (share, metric, labels) =>
  `histogram_quantile(${share}, sum by (le, ${labels}) (${rate(ofTables(part(metric, 'bucket')))}))`

// The two series with fixed labels get their connector and table from the info metrics.
const lagRecords = `${METRICS.lagRecords.name} * on (job, instance, topic) group_left (connector, table) ${ofTables(METRICS.table)}`
const recordRate = `${rate(`${METRICS.records.name}{table=~"$table"}`)} * on (job, instance) group_left (connector) ${ofInstances(METRICS.instance)}`
const tablesIn = (state) =>
  `count(${byTable('max', ofTables(METRICS.state, `, state="${state}"`))}) or 0 * count(${ofInstances(METRICS.instance)})`
const capacityIs = (state) => `max(${ofInstances(METRICS.capacity, `, state="${state}"`)})`

const stateColors = { running: 'green', starting: 'blue', retrying: 'orange', stopped: 'red' }

const tables = grid({
  title: 'Tables',
  description: 'The furthest behind first. Each reason has a section in docs/runbook.md.',
  rows: `max by (connector, table, state, reason) (${ofTables(METRICS.state)})`,
  labels: { connector: 'Connector', table: 'Table', state: 'State', reason: 'Reason' },
  columns: [
    { title: 'Behind by', unit: 's', expr: byTable('max', ofTables(METRICS.lagSeconds)) },
    { title: 'Records waiting', unit: 'locale', expr: byTable('sum', lagRecords) },
    { title: 'Last load', unit: 'dateTimeFromNow', expr: `1000 * ${byTable('max', ofTables(METRICS.lastLoad))}` },
    { title: 'Loads every', unit: 's', expr: byTable('max', ofTables(METRICS.interval)) },
  ],
  sortBy: 'Behind by',
}).overrideByName('State', [
  { id: 'custom.cellOptions', value: { type: 'color-background' } },
  {
    id: 'mappings',
    value: Object.entries(stateColors).map(([state, color]) => ({ type: 'value', options: { [state]: { color } } })),
  },
])

const ROWS = {
  'Is it healthy?': [
    number({
      title: 'Instances',
      description: 'Instances that Prometheus can scrape.',
      expr: `count(${ofInstances(METRICS.instance)}) or vector(0)`,
      colors: { red: 0, green: 1 },
    }),
    number({
      title: 'Tables stopped',
      description: 'These need a person. onelake-sync status prints the cause and the way out.',
      expr: tablesIn('stopped'),
      colors: { green: 0, red: 1 },
    }),
    number({
      title: 'Tables retrying',
      description: 'These wait out an outage or a conflict, and go on by themselves.',
      expr: tablesIn('retrying'),
      colors: { green: 0, orange: 1 },
    }),
    number({
      title: 'Fabric capacity',
      description: 'As loads last found it. An idle connector does not ask.',
      expr: `clamp_max(${capacityIs('throttled')} + 2 * ${capacityIs('paused')}, 2)`,
      names: ['active', 'throttled', 'paused'],
      colors: { green: 0, orange: 1, red: 2 },
    }),
    number({
      title: 'Source last answered',
      description: METRICS.logEndAge.help,
      expr: `max(${ofTables(METRICS.logEndAge)})`,
      unit: 's',
      colors: { green: 0, orange: 60, red: 120 },
    }),
    number({
      title: 'Dead letters',
      description: 'In the time range shown. onelake-sync dead-letters list gives their reasons.',
      expr: `sum(increase(${ofTables(METRICS.deadLetters)}[$__range]))`,
      colors: { green: 0, orange: 0.5 },
    }),
    tables,
  ],
  'Is it behind?': [
    graph({
      title: 'Lag in time',
      description: `${METRICS.lagSeconds.help} A sawtooth up to the load interval is normal.`,
      lines: { '{{connector}} {{table}}': byTable('max', ofTables(METRICS.lagSeconds)) },
      unit: 's',
    }),
    graph({
      title: 'Lag in records',
      description: METRICS.lagRecords.help,
      lines: { '{{connector}} {{table}}': byTable('sum', lagRecords) },
      unit: 'short',
    }),
    graph({
      title: 'Freshness, 95th percentile',
      description: METRICS.freshness.help,
      lines: { '{{connector}} {{table}}': quantile(0.95, METRICS.freshness, 'connector, table') },
      unit: 's',
    }),
    graph({
      title: 'Records committed',
      description: METRICS.records.help,
      lines: { '{{connector}} {{table}}': byTable('sum', recordRate) },
      unit: 'suffix: records/s',
    }),
    graph({
      title: 'Bytes committed',
      description: METRICS.bytes.help,
      lines: { '{{connector}} {{table}}': byTable('sum', rate(ofTables(METRICS.bytes))) },
      unit: 'binBps',
    }),
    graph({
      title: 'Batch size, mean',
      description: `${METRICS.batch.help} It stays at batch.maxRecords while a table catches up.`,
      lines: {
        '{{connector}} {{table}}': ['sum', 'count']
          .map((suffix) => byTable('sum', rate(ofTables(part(METRICS.batch, suffix)))))
          .join(' / '),
      },
      unit: 'short',
    }),
  ],
  'Where is the time going?': [
    graph({
      title: 'Time spent, by stage',
      description: 'Share of the time that each stage is at work, summed over tables. The highest is the bottleneck.',
      lines: { '{{stage}}': `sum by (stage) (${rate(ofTables(part(METRICS.stage, 'sum')))})` },
      unit: 'percentunit',
    }),
    graph({
      title: 'Stage duration, 95th percentile',
      description: METRICS.stage.help,
      lines: { '{{stage}}': quantile(0.95, METRICS.stage, 'stage') },
      unit: 's',
    }),
    graph({
      title: 'Buffered',
      description: `${METRICS.buffered.help} From half the limit on, fetching pauses for tables that hold more than their share.`,
      lines: {
        '{{instance}}': `sum by (instance) (${ofTables(METRICS.buffered)})`,
        limit: `max(${ofInstances(METRICS.bufferLimit)})`,
      },
      unit: 'bytes',
    }),
    graph({
      title: 'CPU',
      description: 'Share of one core. An instance that stays near 100% needs company.',
      lines: { '{{instance}}': rate(ofInstances({ name: 'process_cpu_seconds_total' })) },
      unit: 'percentunit',
    }),
    graph({
      title: 'Memory',
      description: 'Resident memory of each instance.',
      lines: { '{{instance}}': ofInstances({ name: 'process_resident_memory_bytes' }) },
      unit: 'bytes',
    }),
    graph({
      title: 'Event loop delay, 99th percentile',
      description: 'Delays of seconds make an instance miss heartbeats and leave its group.',
      lines: { '{{instance}}': ofInstances({ name: 'nodejs_eventloop_lag_p99_seconds' }) },
      unit: 's',
    }),
  ],
  'What is failing?': [
    graph({
      title: 'Retries, by cause',
      description: `${METRICS.retries.help} Those of Kafka and the schema registry belong to no table, and always show.`,
      lines: {
        '{{reason}}': `sum by (reason) (${rate(ofInstances(METRICS.retries, ', table=~"$table|"'))})`,
      },
      unit: 'suffix: /s',
      width: 6,
    }),
    graph({
      title: 'Dead letters and rescued values',
      description: `${METRICS.deadLetters.help} ${METRICS.rescued.help}`,
      lines: {
        '{{table}} dead letters': byTable('sum', rate(ofTables(METRICS.deadLetters))),
        '{{table}} rescued': byTable('sum', rate(ofTables(METRICS.rescued))),
      },
      unit: 'suffix: /s',
      width: 6,
    }),
    graph({
      title: 'Rebalances',
      description: `${METRICS.rebalances.help} Expect them only when an instance comes or goes.`,
      lines: { '{{instance}}': `increase(${ofInstances(METRICS.rebalances)}[$__rate_interval])` },
      unit: 'short',
      width: 6,
    }),
    graph({
      title: 'Outages and failing syncs',
      description: `Outage: ${METRICS.outage.help} Sync: ${METRICS.syncFailing.help}`,
      lines: {
        '{{instance}} outage': ofInstances(METRICS.outage),
        'failing syncs': `sum(${ofInstances(METRICS.syncFailing)}) or 0 * count(${ofInstances(METRICS.instance)})`,
      },
      unit: 'short',
      width: 6,
    }),
  ],
}

const variable = (name, label, series) =>
  new dashboard.QueryVariableBuilder(name)
    .label(label)
    .datasource(DATASOURCE)
    .query(`label_values(${series}, ${name})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc)
    .multi(true)
    .includeAll(true)
    .allValue('.+')
    .current({ text: 'All', value: '$__all' })

export function buildDashboard() {
  const builder = new dashboard.DashboardBuilder('onelake-sync')
    .uid('onelake-sync')
    .description('Which table is behind, and why.')
    .tags(['onelake-sync'])
    .time({ from: 'now-1h', to: 'now' })
    .refresh('30s')
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .withVariable(new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'))
    .withVariable(variable('connector', 'Connector', METRICS.instance.name))
    .withVariable(variable('table', 'Table', `${METRICS.table.name}{connector=~"$connector"}`))
    .withVariable(variable('instance', 'Instance', `${METRICS.instance.name}{connector=~"$connector"}`))
  let id = 0
  for (const [title, panels] of Object.entries(ROWS)) {
    builder.withRow(new dashboard.RowBuilder(title).id(++id))
    for (const panel of panels) builder.withPanel(panel.id(++id))
  }
  return builder.build()
}
