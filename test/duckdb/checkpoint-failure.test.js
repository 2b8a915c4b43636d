// In a file of its own, since a process's limit on DuckDB's memory only rises.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { withSession } from '#src/duckdb/engine.js'
import { SharedFile } from '#src/duckdb/shared-file.js'
import { changeLogIn, runOnce, sqlIn } from '../support/in-process.js'
import { scratch } from '../support/scratch.js'

test("a load is applied once when its commit stands, but DuckDB's checkpoint runs out of memory", async (t) => {
  const folder = scratch()
  const { source, add } = changeLogIn(folder)
  add(Array.from({ length: 3000 }, (_, id) => ({ value: JSON.stringify({ id, body: `${id}`.padEnd(100_000, '.') }) })))
  // With the vacuum left on, a checkpoint rewrites all these rows at once.
  const settings = "SET GLOBAL checkpoint_threshold = '16MiB'; SET GLOBAL max_vacuum_tasks = 1"
  t.mock.method(SharedFile.prototype, 'prepareFor', () => withSession((session) => session.run(settings)))
  const { mock } = t.mock.method(SharedFile.prototype, 'use')
  const { stopped } = await runOnce(folder, { source })

  const outcomes = await Promise.allSettled(mock.calls.map(({ result }) => result))
  assert.ok(outcomes.some(({ reason }) => /Failed to commit: Checkpoint failed/.test(reason?.message)))
  assert.deepEqual([...stopped], [])
  assert.deepEqual(await sqlIn(folder, 'SELECT count(*), count(DISTINCT id) FROM dbo.t'), [['3000', '3000']])
})
