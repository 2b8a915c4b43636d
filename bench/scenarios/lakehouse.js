// Many small loads into one Delta table, and what is left to open afterwards. A year of hourly loads at scale 1.
import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { writeConnector } from '../../test/support/cli.js'
import { changeLogIn } from '../../test/support/in-process.js'
import { deltaAt, TABLE } from '../../test/support/lakehouse.js'
import { scratch } from '../../test/support/scratch.js'
import { median, timeCli } from '../support/measure.js'

const LOADS = 8760
const ROWS_IN_LOAD = 20

export default async function lakehouse({ scale }) {
  const folder = scratch()
  const root = join(folder, 'data')
  const loads = Math.ceil(LOADS * scale)
  const log = changeLogIn(folder)
  log.add(
    Array.from({ length: loads * ROWS_IN_LOAD }, (_, id) => ({ value: JSON.stringify({ id, note: `row ${id}` }) })),
  )
  const file = writeConnector(folder, {
    source: log.source,
    destination: { type: 'lakehouse', path: root },
    batch: { maxRecords: ROWS_IN_LOAD, every: '1h' },
  })
  const { seconds, mib } = await timeCli(['run', file, '--once'])

  const opensMs = []
  let snapshot
  for (let repeat = 0; repeat < 5; repeat++) {
    const startMs = performance.now()
    snapshot = await deltaAt(root).log.snapshot()
    opensMs.push(performance.now() - startMs)
  }
  const rows = [...snapshot.files.values()].reduce((sum, { stats }) => sum + JSON.parse(stats).numRecords, 0)
  assert.equal(rows, loads * ROWS_IN_LOAD)
  const logFiles = readdirSync(join(root, TABLE, '_delta_log')).length
  return [
    {
      loads,
      msPerLoad: (seconds * 1000) / loads,
      mib,
      liveFiles: snapshot.files.size,
      logFiles,
      openMs: median(opensMs),
    },
  ]
}
