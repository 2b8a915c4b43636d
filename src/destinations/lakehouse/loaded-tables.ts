import pLimit from 'p-limit'
import type { Lake } from '../../core/lake.js'
import { DEFAULT_SCHEMA, type TableName } from '../../core/table.js'
import { OWN_FOLDER } from './progress.js'

const LISTINGS_AT_ONCE = 8

/** The tables that have a checkpoint, told by our folder in them. */
export async function loadedTables(lake: Lake, hasSchemas: boolean): Promise<TableName[]> {
  const limit = pLimit(LISTINGS_AT_ONCE)
  async function foldersIn(parents: string[]): Promise<string[]> {
    const entries = await limit.map(parents, (parent) => lake.list(parent))
    return entries.flat().flatMap(({ path, isDirectory }) => (isDirectory ? path : []))
  }
  const schemas = hasSchemas ? await foldersIn(['Tables']) : ['Tables']
  return (await foldersIn(await foldersIn(schemas))).flatMap((path) => {
    const [last, name, schema] = path.split('/').toReversed()
    return last === OWN_FOLDER ? { schema: hasSchemas ? schema! : DEFAULT_SCHEMA, name: name! } : []
  })
}
