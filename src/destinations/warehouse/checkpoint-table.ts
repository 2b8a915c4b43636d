import { type Checkpoint, decodeProgress, encodeProgress } from '../../core/checkpoint.js'
import { foldName } from '../../core/column-names.js'
import { SyncError } from '../../core/errors.js'
import { shortHash } from '../../core/hash.js'
import { OWN_SCHEMA, qualifiedName, type TableName } from '../../core/table.js'
import type { Dialect, Warehouse } from './warehouse.js'

/** One for each table, because Fabric decides write conflicts per table: a shared one would make all loads collide. */
export function checkpointTableOf(table: TableName): TableName {
  const folded = foldName(qualifiedName(table))
  return { schema: OWN_SCHEMA, name: `checkpoint_${folded.replace(/\W/g, '_').slice(0, 100)}_${shortHash(folded)}` }
}

/** Table and row come from one statement: keys are not enforced, so rivals could otherwise each insert a row. */
export function createCheckpoint(dialect: Dialect, table: TableName, checkpoint: Checkpoint): string {
  const cast = (value: string, kind: 'bigint' | 'timestamp' | 'text', name: string): string =>
    `CAST(${value} AS ${dialect.columnType({ name, type: { kind } })}) AS ${name}`
  const values = [
    cast(String(checkpoint.version), 'bigint', 'version'),
    cast(dialect.timestamp(checkpoint.loadedAtMicros), 'timestamp', 'loaded_at'),
    cast(dialect.text(encodeProgress(checkpoint)), 'text', 'progress'),
  ]
  return `CREATE TABLE ${dialect.table(checkpointTableOf(table))} AS SELECT ${values.join(', ')}`
}

/** Changes one row only if nobody has committed since `version` was read. */
export function moveCheckpoint(dialect: Dialect, table: TableName, version: number, next: Checkpoint): string {
  const values = `version = ${next.version}, loaded_at = ${dialect.timestamp(next.loadedAtMicros)}, progress = ${dialect.text(encodeProgress(next))}`
  return `UPDATE ${dialect.table(checkpointTableOf(table))} SET ${values} WHERE version = ${version}`
}

/** In one query. Each of the tables must have a checkpoint. */
export async function readCheckpoints(warehouse: Warehouse, tables: TableName[]): Promise<Checkpoint[]> {
  const { dialect } = warehouse
  const names = tables.map(checkpointTableOf)
  const selects = names.map(
    (name, index) =>
      `SELECT version, ${dialect.micros('loaded_at')} AS micros, progress, ${index} AS place FROM ${dialect.table(name)}`,
  )
  const found = selects.length ? await warehouse.query(selects.join('\nUNION ALL ')) : []
  return names.map((name, index) => {
    const rows = found.filter(({ place }) => Number(place) === index)
    const [row] = rows
    if (row && rows.length === 1)
      return { version: Number(row.version), loadedAtMicros: Number(row.micros), ...decodeProgress(row.progress!) }
    const remedy = 'Restore it, or drop it together with its table to load again from the start.'
    throw new SyncError(
      'FAILED',
      `Checkpoint ${qualifiedName(name)} has ${rows.length} rows and must have one. ${remedy}`,
    )
  })
}
