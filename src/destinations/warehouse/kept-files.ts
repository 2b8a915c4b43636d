import type { TableRows } from '../../core/batch.js'
import type { Column } from '../../core/column-types.js'
import type { RowsEdit } from '../../core/destination.js'
import type { Lake } from '../../core/lake.js'
import { describeColumns, nameList, quoteName } from '../../core/sql.js'
import { withSession } from '../../duckdb/engine.js'
import { fileLiteral, parquetFile } from '../../duckdb/parquet.js'
import { parseDuckType } from '../../duckdb/types.js'
import { STAGED_NAMES_KEY } from '../../modes/dialect.js'
import { writeStagedFile } from './staged-file.js'
import type { Dialect } from './warehouse.js'

/** A staged file's rows under their own names, those that steer a merge included. */
function rowsIn(file: string): Promise<TableRows> {
  return withSession(async (session) => {
    const [listed] = await session.query(
      `SELECT decode(value) AS names FROM parquet_kv_metadata(${fileLiteral(file)}) WHERE key = '${STAGED_NAMES_KEY}'`,
    )
    const names = JSON.parse(listed!.names!) as string[]
    const types = await describeColumns(session, parquetFile(file))
    const columns = names.map((name, index): Column => {
      const { type } = types[index]!
      return { name, type: type.startsWith('TIMESTAMP') ? { kind: 'timestamp' } : parseDuckType(type) }
    })
    const values = columns.map(({ name, type }) =>
      type.kind === 'timestamp'
        ? `make_timestamp(epoch_us(${quoteName(name)})) AS ${quoteName(name)}`
        : quoteName(name),
    )
    const query = `SELECT ${values.join(', ')} FROM ${parquetFile(file)} AS f(${nameList(names)})`
    return { mode: 'append', key: [], columns, rows: async () => query }
  })
}

/** Writes anew each archived or staged file in a folder that `edit` changes. */
export async function editKeptFiles(lake: Lake, folder: string, dialect: Dialect, edit: RowsEdit): Promise<void> {
  const list = async (): Promise<string[]> =>
    (await lake.list(folder, { recursive: true })).map(({ path }) => path).filter((path) => path.endsWith('.parquet'))
  for (const path of await list()) {
    async function rewrite([local]: string[]): Promise<void> {
      const edited = await edit(await rowsIn(local!))
      if (!edited) return
      await lake.publish(path, (draft) => writeStagedFile(edited, dialect, draft))
    }
    // A running load removes its staged file when it ends.
    await lake.withLocalFiles([path], rewrite).catch(async (error: unknown) => {
      if ((await list()).includes(path)) throw error
    })
  }
}
