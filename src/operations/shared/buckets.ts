import { existsSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { countOf, parquetFolder, type ScratchFolder, saveQuery } from './scratch-sql.js'

/** Each bucket that is being written has buffers that DuckDB's limit does not count, so more buckets take more passes. */
const MOST_BUCKETS_A_PASS = 8
const FEWEST_BUFFERED_ROWS = 2048
/** Buckets are never quite even. One that is a little too large is not worth a pass of its own. */
const TOLERANCE = 1.5

export interface Split {
  /** SQL for the values by which rows belong together. They have the same types in every relation. */
  by: string
  /** How many rows, of all the relations together, a bucket should have. */
  bucketRows: number
}

/** Yields the relations in buckets, such that rows which belong together are in the same bucket. `rows` counts all. */
export async function* inBuckets(
  folder: ScratchFolder,
  relations: string[],
  rows: number,
  split: Split,
  pass = 1,
): AsyncGenerator<string[]> {
  const { by, bucketRows } = split
  if (rows <= bucketRows * TOLERANCE) return yield relations
  const count = Math.min(Math.ceil(rows / bucketRows), MOST_BUCKETS_A_PASS)
  const bufferedRows = Math.max(FEWEST_BUFFERED_ROWS, bucketRows >> 4)
  // Hashed twice, or a bucket's rows would crowd together in the next pass, and in DuckDB's own hash tables.
  const bucket = `hash(xor(hash(${by}), ${pass}::UBIGINT)) % ${count} AS _sync_bucket`
  const options = ['PARTITION_BY _sync_bucket', 'OVERWRITE', `ROW_GROUP_SIZE ${bufferedRows}`]
  const folders = relations.map(() => folder.newPath())
  for (const [index, relation] of relations.entries()) {
    await saveQuery(
      async (session) => {
        await session.run(`SET partitioned_write_flush_threshold = ${bufferedRows}`)
        return `SELECT *, ${bucket} FROM ${relation}`
      },
      folders[index]!,
      options,
    )
  }
  for (let number = 0; number < count; number++) {
    const paths = folders.map((folder) => join(folder, `_sync_bucket=${number}`))
    const buckets = paths.map((path, index) =>
      existsSync(path) ? parquetFolder(path) : `(FROM ${relations[index]} LIMIT 0)`,
    )
    const found = await countOf(`(${buckets.map((each) => `SELECT 1 FROM ${each}`).join(' UNION ALL ')})`)
    // Nothing can split the rows of one key.
    if (found === rows) yield buckets
    else if (found) yield* inBuckets(folder, buckets, found, split, pass + 1)
    for (const path of paths) await rm(path, { recursive: true, force: true })
  }
}
