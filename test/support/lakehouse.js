import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { systemClock } from '#src/core/clock.js'
import { silentLog } from '#src/core/log.js'
import { DeltaWriter } from '#src/delta/delta-writer.js'
import { withSession } from '#src/duckdb/engine.js'
import { FolderLake } from '#src/lake/folder-lake.js'
import { changeLogIn, runOnce } from './in-process.js'
import { needsPython, PEER_PYTHON } from './programs.js'
import { scratch } from './scratch.js'

/** The `skip` option of a test that needs the other implementation of Delta. */
export const withoutDeltalake = needsPython('deltalake').skip

export const withoutPolars = needsPython('polars').skip

/** The Fabric stand-in's lakehouse, as a destination. */
export const ON_ONELAKE = { type: 'lakehouse', workspace: 'Analytics', lakehouse: 'Staging' }

export const TABLE = 'Tables/dbo/t'

export const deltaAt = (root, table = TABLE) => new DeltaWriter(new FolderLake(root), table, [], systemClock)

/** Copies a table's rows to a Parquet file through our own reader, and returns its path. */
export async function ourCopy(root, table = TABLE) {
  const writer = deltaAt(root, table)
  const snapshot = await writer.log.snapshot()
  const file = join(scratch(), 'rows.parquet')
  await writer.withRows(snapshot, [...snapshot.files.values()], (session, rows) =>
    session.run(`COPY (${rows}) TO '${file}'`),
  )
  return file
}

/** Each row as its cells joined by `|`, sorted. */
export async function rowsOf(file, columns) {
  const rows = await withSession((session) => session.query(`SELECT ${columns} FROM '${file}' ORDER BY ALL`))
  return rows.map((row) => Object.values(row).map(String).join('|'))
}

/** Runs Python in which `table` is the `DeltaTable`, and returns what it prints. */
export async function withDeltalake(root, code, table = TABLE) {
  const script = join(scratch(), 'script.py')
  // Its threads can abort the interpreter as it shuts down.
  writeFileSync(
    script,
    `import os, sys\nfrom deltalake import DeltaTable\ntable = DeltaTable(sys.argv[1])\n${code}\nsys.stdout.flush()\nos._exit(0)`,
  )
  return (await promisify(execFile)(PEER_PYTHON, [script, join(root, table)])).stdout.trim()
}

/** As `ourCopy`, through `deltalake`. */
export async function theirCopy(root, table = TABLE) {
  const file = join(scratch(), 'rows.parquet')
  await withDeltalake(
    root,
    `import pyarrow.parquet as pq\npq.write_table(table.to_pyarrow_table(), ${JSON.stringify(file)})`,
    table,
  )
  return file
}

/** As `ourCopy`, through Polars, which unlike `deltalake` applies deletion vectors. */
export async function polarsCopy(root, table = TABLE) {
  const file = join(scratch(), 'rows.parquet')
  await withDeltalake(
    root,
    `import polars\npolars.scan_delta(sys.argv[1]).collect().write_parquet(${JSON.stringify(file)})`,
    table,
  )
  return file
}

/** Every reader that is installed, of tables without deletion vectors. */
export const READERS = withoutDeltalake ? [ourCopy] : [ourCopy, theirCopy]

/** A change log that loads into `dbo.t` of a lakehouse, whose files are in `root`. Each `load` is a run of its own. */
export function keyedLakehouse(more = {}, root) {
  const folder = scratch()
  root ??= join(folder, 'data')
  const { source, add } = changeLogIn(folder)
  const settings = { source, destination: { type: 'lakehouse', path: root }, ...more }
  const [delta, warnings] = [deltaAt(root), []]
  const log = { ...silentLog, warn: (_, message) => warnings.push(message) }
  return {
    folder,
    root,
    settings,
    delta,
    warnings,
    add,
    async load(records, changed, context) {
      add(records)
      const result = await runOnce(folder, { ...settings, ...changed }, { log, ...context })
      assert.deepEqual([...result.stopped], [])
      return result
    },
    snapshot: () => delta.log.snapshot(),
    rows: async (columns) => rowsOf(await ourCopy(root), columns),
  }
}
