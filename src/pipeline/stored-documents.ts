import { join } from 'node:path'
import type { DocumentColumns } from '../changes/mongo/document-updates.js'
import { OWN } from '../core/column-names.js'
import { columnsNamed } from '../core/column-types.js'
import type { TableStore } from '../core/destination.js'
import { withTemporaryFolder } from '../core/temporary-folder.js'
import { query } from '../duckdb/memory.js'
import { parquetFiles } from '../duckdb/parquet.js'

/** A warehouse takes them as a list in SQL. */
const IDS_PER_QUERY = 5000

/** Each id's last document in Parquet files of an id, a document, and two columns that put them in order. */
export async function lastDocuments(files: string[], condition = 'TRUE'): Promise<Map<string, Buffer>> {
  const found = await query(`SELECT id, arg_max(document, (load, place)) AS document
        FROM ${parquetFiles(files)} AS f(id, document, load, place) WHERE document IS NOT NULL AND ${condition} GROUP BY id`)
  return new Map(found.map(({ id, document }) => [id!, Buffer.from(document!)]))
}

/** The MongoDB documents that a table has under these ids. */
export async function storedDocuments(
  store: TableStore,
  { id, document }: DocumentColumns,
  ids: string[],
): Promise<Map<string, Buffer>> {
  const { columns = [] } = await store.inspect()
  const names = [id, document, OWN.loadedAt.name, OWN.offset.name]
  const wanted = columnsNamed(columns, names)
  if (wanted.length < names.length) return new Map()
  return withTemporaryFolder(async (folder) => {
    const files: string[] = []
    for (let first = 0; first < ids.length; first += IDS_PER_QUERY) {
      files.push(join(folder, String(first)))
      await store.exportRows(wanted, files.at(-1)!, { [id]: ids.slice(first, first + IDS_PER_QUERY) })
    }
    return lastDocuments(files)
  })
}
