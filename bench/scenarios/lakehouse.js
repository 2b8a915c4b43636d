// Many small loads into one Delta table, and what is left to open and read along the way. A year of hourly loads at scale 1.
import assert from 'node:assert/strict'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { replay } from '#src/delta/snapshot.js'
import { writeConnector } from '../../test/support/cli.js'
import { changeLogIn } from '../../test/support/in-process.js'
import { deltaAt, TABLE } from '../../test/support/lakehouse.js'
import { seeded } from '../../test/support/random.js'
import { scratch } from '../../test/support/scratch.js'
import { median, timeCli } from '../support/measure.js'

const LOADS = 8760
const ROWS_IN_LOAD = 100
const UPDATES = 0.4
const QUARTERS = 4
/** In each quarter. A prime, so that they do not fall in step with compaction. */
const SAMPLES = 13
const READS = 9

/** CPU time, which gives several files no credit for being read side by side. */
async function timeMs(work) {
  const before = process.cpuUsage()
  await work()
  const { user, system } = process.cpuUsage(before)
  return (user + system) / 1000
}

/** Reads every value, and returns the number of rows. */
async function read(root, snapshot) {
  const [{ rows }] = await deltaAt(root).withRows(snapshot, [...snapshot.files.values()], (session, query) =>
    session.query(`SELECT count(*) AS rows, max(COLUMNS(*)) FROM (${query})`),
  )
  return Number(rows)
}

/** The table as each load and its upkeep left it. */
async function* afterEachLoad(root) {
  const { log } = deltaAt(root)
  let [snapshot, isLoaded] = []
  for (let version = 0, actions; (actions = await log.commit(version)); version++) {
    const isLoad = actions.some(({ commitInfo }) => commitInfo?.operation === 'WRITE')
    if (isLoad && isLoaded) yield snapshot
    isLoaded ||= isLoad
    snapshot = replay(snapshot && { ...snapshot, tombstones: undefined }, actions, version, root)
  }
  yield snapshot
}

/** Reads a version in turns with the same rows in one file, and takes the quickest read of each. */
async function againstOneFile(root, snapshot) {
  const writer = deltaAt(root)
  const merged = await writer.rewrite(snapshot, [...snapshot.files.values()], { dataChange: false })
  const versions = [snapshot, replay(snapshot, merged, snapshot.version + 1, root)]
  const [least, rows] = [[Infinity, Infinity], []]
  for (let repeat = 0; repeat < READS; repeat++)
    for (const [at, version] of versions.entries())
      least[at] = Math.min(least[at], await timeMs(async () => (rows[at] = await read(root, version))))
  assert.equal(rows[0], rows[1])
  await writer.abandon(merged)
  return { ms: least[0], ratio: least[0] / least[1], rows: rows[0] }
}

const bytesUnder = (folder) =>
  readdirSync(folder, { recursive: true }).reduce((sum, path) => sum + statSync(join(folder, path)).size, 0)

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
  const { cpuSeconds, mib } = await timeCli(['run', file, '--once'])
  // Nothing is old enough to have been vacuumed, so the folder holds all that was written.
  const whole = {
    'CPU ms a load': (cpuSeconds * 1000) / loads,
    'kB written a load': bytesUnder(join(root, TABLE)) / 1000 / loads,
    MiB: mib,
    'open ms': await timeMs(() => deltaAt(root).log.snapshot()),
  }

  const count = QUARTERS * SAMPLES
  const sampled = new Set(Array.from({ length: count }, (_, index) => Math.ceil(((index + 1) * loads) / count)))
  const quarters = Array.from({ length: QUARTERS }, () => ({ files: 0, reads: [] }))
  let done = 0
  for await (const snapshot of afterEachLoad(root)) {
    const quarter = quarters[Math.floor((done++ * QUARTERS) / loads)]
    Object.assign(quarter, { loads: done, files: Math.max(quarter.files, snapshot.files.size) })
    if (sampled.has(done)) quarter.reads.push(await againstOneFile(root, snapshot))
  }
  assert.equal(quarters.at(-1).reads.at(-1).rows, mode === 'append' ? loads * ROWS_IN_LOAD : keys)
  return quarters.map(({ loads: until, files, reads }) => ({
    mode,
    'up to load': until,
    'most files': files,
    'last read, ms': reads.at(-1).ms,
    'against one file: last': reads.at(-1).ratio,
    median: median(reads.map(({ ratio }) => ratio)),
    worst: Math.max(...reads.map(({ ratio }) => ratio)),
    ...(until === loads && whole),
  }))
}

export default async function lakehouse({ scale }) {
  const rows = []
  for (const mode of ['append', 'upsert'].filter((each) => each.includes(process.env.SHAPE ?? '')))
    rows.push(...(await smallLoads(mode, Math.ceil(LOADS * scale))))
  return rows
}
