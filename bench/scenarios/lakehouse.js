// Many small loads into one Delta table, and what is left to open and read afterwards. A year of hourly loads at scale 1.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { withSession } from '#src/duckdb/engine.js'
import { writeConnector } from '../../test/support/cli.js'
import { changeLogIn } from '../../test/support/in-process.js'
import { deltaAt } from '../../test/support/lakehouse.js'
import { seeded } from '../../test/support/random.js'
import { scratch } from '../../test/support/scratch.js'
import { median, timeCli } from '../support/measure.js'

const LOADS = 8760
const ROWS_IN_LOAD = 100
const UPDATES = 0.4

/** Opens the table, and then reads every value. */
async function read(root) {
  const startMs = performance.now()
  const writer = deltaAt(root)
  const snapshot = await writer.log.snapshot()
  const openedMs = performance.now()
  const [{ rows }] = await writer.withRows(snapshot, [...snapshot.files.values()], (query) =>
    withSession(async (session) =>
      session.query(`SELECT count(*) AS rows, max(COLUMNS(*)) FROM (${await query(session)})`),
    ),
  )
  return { openMs: openedMs - startMs, ms: performance.now() - openedMs, rows: Number(rows), snapshot }
}

async function medianRead(root) {
  const reads = []
  for (let repeat = 0; repeat < 7; repeat++) reads.push(await read(root))
  return { ...reads[0], openMs: median(reads.map(({ openMs }) => openMs)), ms: median(reads.map(({ ms }) => ms)) }
}

async function smallLoads(mode, loads) {
  const [folder, random] = [scratch(), seeded(1)]
  const root = join(folder, 'data')
  const log = changeLogIn(folder)
  let keys = 0
  const change = () => {
    const id = keys && random.chance(UPDATES) ? random.below(keys) : keys++
    return { key: JSON.stringify({ id }), value: JSON.stringify({ id, note: `row ${random.below(1e9)}` }) }
  }
  log.add(Array.from({ length: loads * ROWS_IN_LOAD }, change))
  const file = writeConnector(folder, {
    source: log.source,
    destination: { type: 'lakehouse', path: root },
    tableDefaults: { mode },
    batch: { maxRecords: ROWS_IN_LOAD, every: '1h' },
  })
  const { seconds, mib } = await timeCli(['run', file, '--once'])

  const { ms, openMs, rows, snapshot } = await medianRead(root)
  assert.equal(rows, mode === 'append' ? loads * ROWS_IN_LOAD : keys)
  const writer = deltaAt(root)
  const merged = await writer.rewrite(snapshot, [...snapshot.files.values()], { dataChange: false })
  assert.ok(await writer.commit(snapshot.version + 1, { operation: 'OPTIMIZE' }, merged))
  const compacted = await medianRead(root)
  const figures = {
    'ms a load': (seconds * 1000) / loads,
    MiB: mib,
    files: snapshot.files.size,
    'open ms': openMs,
    'read ms': ms,
  }
  return { mode, loads, ...figures, 'against one file': ms / compacted.ms }
}

export default async function lakehouse({ scale }) {
  const rows = []
  for (const mode of ['append', 'upsert'].filter((each) => each.includes(process.env.SHAPE ?? '')))
    rows.push(await smallLoads(mode, Math.ceil(LOADS * scale)))
  return rows
}
