import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { cli, eventually, jsonLines, startCli, writeConnector } from '../support/cli.js'
import { change } from '../support/debezium.js'
import { sqlIn } from '../support/in-process.js'
import { startKafka, uniqueName } from '../support/kafka/cluster.js'
import { portInLog, scrape } from '../support/metrics.js'
import { needs } from '../support/programs.js'
import { startPrometheus } from '../support/prometheus.js'
import { scratch } from '../support/scratch.js'

const WINDOW_SECONDS = 600
const panels = JSON.parse(readFileSync(new URL('../../grafana/dashboards/onelake-sync.json', import.meta.url))).panels
const exprOf = (title) => panels.find((panel) => panel.title === title).targets[0].expr
const byTable = (series) => Object.fromEntries(series.map(({ table, value }) => [table, value]))

/** As Grafana would fill it in. */
const filledIn = (expr, choices = {}) =>
  expr.replace(/\$(\w+)/g, (_, name) => (name.startsWith('__') ? `${WINDOW_SECONDS}s` : (choices[name] ?? '.+')))

const changes = (first, count) =>
  Array.from({ length: count }, (_, index) => ({
    ...change('c', { id: first + index }, { atMs: Date.now() }),
    partition: index % 2,
  }))

test('Prometheus scrapes two instances, and the dashboard shows what was produced', needs('prometheus'), async (t) => {
  const kafka = await startKafka()
  const folder = scratch()
  const topic = (table) => kafka.createTopic({ partitions: 2, name: `${uniqueName('shop')}.${table}` })
  const [orders, customers, taken] = [await topic('orders'), await topic('customers'), await topic('taken')]
  // A table that is not ours stops, so all that is produced for it stays as lag.
  await sqlIn(folder, 'CREATE SCHEMA dbo', 'CREATE TABLE dbo.taken (id INT)')
  const name = uniqueName('metrics')
  const source = kafka.source([orders, customers, taken], { refreshEvery: '250ms' })
  const file = writeConnector(folder, { name, source, batch: { every: '200ms' }, metrics: { port: 0 } })
  const instances = [startCli(['run', file]), startCli(['run', file])]
  t.after(async () => {
    await Promise.all(instances.map(({ child, done }) => (child.kill('SIGKILL'), done)))
    await kafka.close()
  })
  const ports = await Promise.all(instances.map(({ output }) => eventually('a port', () => portInLog(output.stderr))))
  const query = await startPrometheus(t, ports)
  const panel = (title, choices) => query(filledIn(exprOf(title), choices))
  const reads = (expr, value) => eventually(`${expr} = ${value}`, async () => (await query(expr))[0]?.value === value)

  await reads('count(count by (instance) (onelake_sync_table_info))', 2)
  await reads('count(onelake_sync_lag_records)', 6)
  await kafka.produce(orders, changes(0, 400))
  await kafka.produce(customers, changes(0, 100))
  await kafka.produce(taken, changes(0, 75))
  await reads('sum(onelake_sync_records_total)', 500)
  await kafka.produce(orders, changes(400, 600))
  await kafka.produce(customers, [...changes(100, 99), { key: '{"id":1}', value: '{"op' }])
  await reads('sum(onelake_sync_records_total)', 1200)
  await reads('sum(onelake_sync_lag_records)', 75)
  const counted = await query('sum by (table) (onelake_sync_records_total)')
  assert.deepEqual(byTable(counted), { 'dbo.orders': 1000, 'dbo.customers': 200, 'dbo.taken': 0 })

  assert.deepEqual(byTable(await panel('Lag in records')), { 'dbo.orders': 0, 'dbo.customers': 0, 'dbo.taken': 75 })
  const lagSeconds = byTable(await panel('Lag in time'))
  assert.ok(lagSeconds['dbo.taken'] > 0 && lagSeconds['dbo.orders'] === 0)
  // rate() stretches its samples by about one scrape at each end.
  await reads('min(count_over_time(onelake_sync_records_total{table="dbo.orders"}[10m])) >= bool 20', 1)
  const throughput = await panel('Records committed', { connector: name, table: 'dbo.orders' })
  assert.equal(throughput.length, 1)
  assert.ok(Math.abs(throughput[0].value * WINDOW_SECONDS - 1000) < 150, `${throughput[0].value * WINDOW_SECONDS}`)
  assert.deepEqual([(await panel('Instances'))[0].value, (await panel('Tables stopped'))[0].value], [2, 1])
  assert.deepEqual(await panel('Lag in records', { connector: 'another' }), [])
  for (const { title, targets = [] } of panels) {
    for (const { expr } of targets) {
      const series = await query(filledIn(expr, { connector: name }))
      assert.ok(
        series.some(({ value }) => Number.isFinite(value)),
        `${title}: ${expr}`,
      )
    }
  }
  await reads('count(ALERTS{alertname="OnelakeSyncTableStopped", table="dbo.taken", reason="TABLE_NOT_OURS"})', 1)
  await reads('count(ALERTS{alertname="OnelakeSyncDeadLetters", table="dbo.customers"})', 1)

  const status = jsonLines((await cli('status', file, '--json')).stdout)
  assert.deepEqual(
    status.map(({ table, state, lagRecords, deadLetters }) => `${table} ${state} ${lagRecords} ${deadLetters}`),
    ['dbo.customers ok 0 1', 'dbo.orders ok 0 0', 'dbo.taken stopped 75 0'],
  )

  instances[0].child.kill()
  await eventually('the other to take over', async () => (await scrape(ports[1])).values('lag_records').length === 6)
  await reads('count(onelake_sync_instance_info)', 1)
  await reads('sum(onelake_sync_lag_records)', 75)
})
