// In a file of its own, since the limit on DuckDB's memory only ever rises.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { raiseMemoryLimit, withinMemory } from '#src/duckdb/memory.js'
import { SharedFile } from '#src/duckdb/shared-file.js'
import { scratch } from '../support/scratch.js'

const [ROWS, COLUMNS] = [10_000, 40]

test("a commit that runs out of memory halfway leaves no value in a later row's place", async () => {
  const file = SharedFile.at(join(scratch(), 'warehouse.duckdb'))
  const table = `${file.catalog}.main.t`
  const valueOf = (column) => `md5((id + ${column})::VARCHAR)`
  const values = Array.from({ length: COLUMNS }, (_, column) => `${valueOf(column)} AS c${column}`)
  const rows = (load) => `SELECT id, ${values} FROM range(${load * ROWS}, ${(load + 1) * ROWS}) AS ids (id)`
  const failures = []
  const use = (work) =>
    withinMemory(() => file.use(work).catch((error) => (failures.push(error.message), Promise.reject(error))))

  await raiseMemoryLimit(40 * 2 ** 20)
  await use((session) => session.run(`CREATE TABLE ${table} AS ${rows(0)} LIMIT 0`))
  for (let load = 0; load < 4; load++)
    await use((session) => session.run(`BEGIN; INSERT INTO ${table} ${rows(load)}; COMMIT`))

  assert.match(failures.join('\n'), /Failed to commit/)
  const isWrong = values.map((_, column) => `c${column} <> ${valueOf(column)}`).join(' OR ')
  const counts = `SELECT count(*) AS loaded, count(*) FILTER (${isWrong}) AS wrong FROM ${table}`
  assert.deepEqual(await use((session) => session.query(counts)), [{ loaded: String(4 * ROWS), wrong: '0' }])
  await file.release()
})
