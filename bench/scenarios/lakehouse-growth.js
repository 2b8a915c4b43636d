// Updates spread over a large Delta table against as many new rows, in a folder and on the OneLake stand-in.
import assert from 'node:assert/strict'
import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { tableFields } from '#src/delta/schema.js'
import { storedRows } from '#src/delta/statistics.js'
import { withSession } from '#src/duckdb/engine.js'
import { cli, writeConnector } from '../../test/support/cli.js'
import { startFabric } from '../../test/support/fabric/index.js'
import { deltaAt } from '../../test/support/lakehouse.js'
import { scratch } from '../../test/support/scratch.js'
import { timeCli } from '../support/measure.js'
import { figures, withTopic } from '../support/topics.js'
import { workload } from '../support/workload.js'

const ROWS_IN_FILE = 4e6
const MB = 1e6
/** The workload's key number `i`, in SQL. */
const KEY_SQL = {
  bigint: 'i',
  text: "printf('%08x-4b1d-4c2e-9a7f-%012d', (i * 2654435761) % 4294967296, i)",
}

async function liveRows(root) {
  const { files } = await deltaAt(root).log.snapshot()
  return [...files.values()].reduce((sum, file) => sum + storedRows(file) - (file.deletionVector?.cardinality ?? 0), 0)
}

/** Grows a table of one row to `rows`, in files like those that compaction leaves. */
async function grow(root, rows, key) {
  const writer = deltaAt(root)
  const snapshot = await writer.log.snapshot()
  const one = join(root, writer.pathOf([...snapshot.files.values()][0]))
  const varied = `${KEY_SQL[key]} AS id, (hash(i) % 1000000)::INT AS buyer, 'buyer' || hash(i + 1) % 10000000 || '@example.org' AS contact,
    (hash(i + 2) % 1000000)::DECIMAL(18,2) AS total, make_timestamptz((1767225600e6 + hash(i + 3) % 1e12)::BIGINT) AS changed`
  const actions = []
  for (let from = 2; from <= rows; from += ROWS_IN_FILE) {
    const query = `SELECT t.* REPLACE (${varied}) FROM range(${from}, ${Math.min(from + ROWS_IN_FILE, rows + 1)}) AS ids(i), '${one}' AS t`
    const options = { dataChange: true, isLarge: true }
    actions.push(...(await withSession((session) => writer.write(session, tableFields(snapshot), query, options))))
  }
  assert.ok(await writer.commit(snapshot.version + 1, { operation: 'WRITE' }, actions))
}

/** Loads the topic into a copy of the lake at `start`, if any, in a folder and then on the stand-in. */
async function intoBoth(settings, { count, rows, start }) {
  const [folder, fabric] = [scratch(), await startFabric()]
  const roots = [join(folder, 'data'), fabric.lakehouse.folder]
  for (const root of start ? roots : []) cpSync(start, root, { recursive: true })
  const loads = []
  fabric.faults.hook(({ when, kind, text }) => {
    if (when !== 'after' || kind !== 'PUT' || !/_delta_log\/\d+\.json$/.test(text)) return
    loads.push(fabric.lakeBytes)
    fabric.lakeBytes = { read: 0, written: 0 }
  })
  const run = (more) =>
    timeCli(['run', writeConnector(folder, { ...settings, ...more }), '--once'], { env: fabric.env })
  const inFolder = await run({ destination: { type: 'lakehouse', path: roots[0] } })
  const onStandIn = await run({
    ...fabric.access,
    destination: { ...fabric.settings.destination, type: 'lakehouse', warehouse: undefined },
  })
  fabric.close()
  for (const root of roots) {
    assert.equal(await liveRows(root), rows)
    rmSync(root, { recursive: true })
  }
  const each = (way) => loads.map((bytes) => (bytes[way] / MB).toFixed(1)).join(' ')
  return [
    { lake: 'folder', ...figures(count, inFolder) },
    {
      lake: 'stand-in',
      ...figures(count, onStandIn),
      'MB read, by commit': each('read'),
      'MB written': each('written'),
    },
  ]
}

const newRows = (count, key) =>
  withTopic({ count, key, mix: [1, 0] }, ({ settings }) => intoBoth(settings(), { count, rows: count }))

function updates(count, existing, key) {
  return withTopic({ count: 1, key, mix: [1, 0] }, async ({ kafka, topic, settings }) => {
    const [folder, connector] = [scratch(), settings()]
    const start = join(folder, 'data')
    await cli(
      'run',
      writeConnector(folder, { ...connector, destination: { type: 'lakehouse', path: start } }),
      '--once',
    )
    await grow(start, existing, key)
    await kafka.produce(topic, workload({ count, existing, key, mix: [0, 1] }).records())
    return intoBoth(connector, { count, rows: existing, start })
  })
}

export default async function lakehouseGrowth({ scale }) {
  const million = 1e6 * scale
  const rows = []
  for (const key of Object.keys(KEY_SQL).filter((each) => each.includes(process.env.SHAPE ?? ''))) {
    const label = (input) => (row) => ({ key, input, ...row })
    rows.push(...(await newRows(million, key)).map(label(`${million} new rows`)))
    rows.push(...(await updates(million, 20 * million, key)).map(label(`${million} updates of ${20 * million} rows`)))
  }
  return rows
}
