// What a load costs a Fabric Warehouse, on the stand-in: round trips, and how well slow statements overlap.
import assert from 'node:assert/strict'
import { change } from '../../test/support/debezium.js'
import { startFabric } from '../../test/support/fabric/index.js'
import { changeLogIn, runOnce } from '../../test/support/in-process.js'
import { scratch } from '../../test/support/scratch.js'

const TOPICS = Array.from({ length: 8 }, (_, index) => `table${index}`)
const BATCH = 1000

export default async function fabric({ scale }) {
  const [tenant, folder] = [await startFabric(), scratch()]
  const { source, add } = changeLogIn(folder)

  /** Loads this many more batches into each table, and returns the seconds that took. */
  async function load(topics, batches, concurrentLoads) {
    const rows = Array.from({ length: batches * BATCH }, (_, id) => change('u', { id, note: `note ${id}` }))
    for (const topic of topics) add(rows.map((row) => ({ ...row, topic })))
    const startMs = performance.now()
    const { applied } = await runOnce(folder, {
      ...tenant.settings,
      source,
      batch: { maxRecords: BATCH, concurrentLoads },
    })
    assert.equal(applied, topics.length * rows.length)
    return (performance.now() - startMs) / 1000
  }

  await load(TOPICS.slice(0, 1), 4, 1)
  const [third, fourth] = tenant.roundTrips.flatMap((sql, index) => (sql.includes('COPY INTO') ? [index] : [])).slice(2)
  await load(TOPICS, 1, TOPICS.length)
  const latencyMs = (tenant.faults.latencyMs = Math.round(1000 * Math.min(scale, 1)))
  const [together, inTurn] = [await load(TOPICS, 1, TOPICS.length), await load(TOPICS, 1, 1)]
  tenant.close()
  const slowly = `${TOPICS.length} tables, ${latencyMs} ms a statement`
  return [
    { figure: 'round trips in a steady-state load', value: fourth - third },
    { figure: `${slowly}: seconds one at a time`, value: inTurn },
    { figure: `${slowly}: seconds all at once`, value: together },
    { figure: `${slowly}: times faster`, value: inTurn / together },
  ]
}
