import { existsSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { countOf, parquetFolder, type ScratchFolder, writeParquet } from '../shared/scratch-sql.js'

/** Each part that is being written has buffers that DuckDB's limit does not count, so more parts take more passes. */
const MOST_PARTS_A_PASS = 8
const FEWEST_BUFFERED_ROWS = 2048
/** Parts are never quite even. One that is a little too large is not worth a pass of its own. */
const TOLERANCE = 1.5

export interface Split {
  /** SQL for the values by which rows belong together. They have the same types in every relation. */
  by: string
  /** How many rows, of all the relations together, a part should have. */
  partRows: number
}

/** Yields the relations in parts, such that rows which belong together are in the same part. `rows` counts all. */
export async function* inParts(
  folder: ScratchFolder,
  relations: string[],
  rows: number,
  split: Split,
  pass = 1,
): AsyncGenerator<string[]> {
  const { by, partRows } = split
  if (rows <= partRows * TOLERANCE) return yield relations
  const count = Math.min(Math.ceil(rows / partRows), MOST_PARTS_A_PASS)
  const bufferedRows = Math.max(FEWEST_BUFFERED_ROWS, partRows >> 4)
  // Hashed twice, or a part's rows would crowd together in the next pass, and in DuckDB's own hash tables.
  const part = `hash(xor(hash(${by}), ${pass}::UBIGINT)) % ${count} AS _sync_part`
  const options = ['PARTITION_BY _sync_part', 'OVERWRITE', `ROW_GROUP_SIZE ${bufferedRows}`]
  const folders = relations.map(() => folder.newPath())
  for (const [index, relation] of relations.entries()) {
    await writeParquet(
      async (session) => {
        await session.run(`SET partitioned_write_flush_threshold = ${bufferedRows}`)
        return `SELECT *, ${part} FROM ${relation}`
      },
      folders[index]!,
      options,
    )
  }
  for (let number = 0; number < count; number++) {
    const paths = folders.map((folder) => join(folder, `_sync_part=${number}`))
    const parts = paths.map((path, index) =>
      existsSync(path) ? parquetFolder(path) : `(FROM ${relations[index]} LIMIT 0)`,
    )
    const found = await countOf(`(${parts.map((each) => `SELECT 1 FROM ${each}`).join(' UNION ALL ')})`)
    // Nothing can split the rows of one key.
    if (found === rows) yield parts
    else if (found) yield* inParts(folder, parts, found, split, pass + 1)
    for (const path of paths) await rm(path, { recursive: true, force: true })
  }
}
