import type { Column } from '../../core/column-types.js'
import { isTransient } from '../../core/errors.js'
import { LIMITS } from '../../core/limits.js'
import { onceItWorks } from '../../core/once.js'
import type { Watermark } from '../../core/watermark.js'
import { OWN_SCHEMA } from '../../core/table.js'
import { createMissing, type Warehouse } from './warehouse.js'

const TABLE = { schema: OWN_SCHEMA, name: 'table_marks' }
const VIEW = { schema: OWN_SCHEMA, name: 'tables' }
const NAME = { type: { kind: 'text' }, maxBytes: 8 * LIMITS.nameLength + 1 } as const
const COLUMNS: Column[] = [
  { name: 'name', ...NAME },
  { name: 'input', ...NAME },
  { name: 'loaded_at', type: { kind: 'timestamp' } },
  { name: 'complete_through', type: { kind: 'timestamp' } },
  { name: 'is_gone', type: { kind: 'int' } },
]
/** T-SQL takes no more in one VALUES. */
const ROWS_AN_INSERT = 1000
/** Watermarks that later ones have replaced are deleted after about so many. */
const MOST_OLD_ROWS = 20_000

/** With no catalog, since the database may be opened under another name. */
const RELATION = `${TABLE.schema}.${TABLE.name}`
const IS_REPLACED = `EXISTS (SELECT 1 FROM ${RELATION} AS n WHERE n.name = t.name AND n.input = t.input AND n.loaded_at > t.loaded_at)`
/** A table that several inputs fill is complete as far as all of them are. */
const TABLES = `SELECT name, MAX(loaded_at) AS loaded_at,
  CASE WHEN COUNT(complete_through) = COUNT(*) THEN MIN(complete_through) END AS complete_through
FROM (SELECT name, MAX(loaded_at) AS loaded_at, MAX(complete_through) AS complete_through
  FROM ${RELATION} AS t WHERE is_gone = 0 AND NOT ${IS_REPLACED} GROUP BY name, input) AS inputs
GROUP BY name`

/**
 * `onelake_sync.tables` is a view of a table that is only inserted into. Fabric decides write conflicts per table, and
 * inserts take no part in them, so any number of instances can share it.
 */
export class WatermarkTable {
  readonly #warehouse: Warehouse
  #oldRows = 0

  readonly #prepare = onceItWorks(async () => {
    const { dialect } = this.#warehouse
    const definitions = COLUMNS.map((column) => `${column.name} ${dialect.columnType(column)}`).join(', ')
    const statements = [
      dialect.createIfMissing('TABLE', TABLE, `(${definitions})`),
      dialect.createIfMissing('VIEW', VIEW, `AS ${TABLES}`),
    ]
    await createMissing(this.#warehouse, statements.join(';\n'))
    const [counted] = await this.#warehouse.query(`SELECT COUNT(*) AS n FROM ${dialect.table(TABLE)}`)
    this.#oldRows = Number(counted!.n)
  })

  constructor(warehouse: Warehouse) {
    this.#warehouse = warehouse
  }

  async add(watermarks: Watermark[]): Promise<void> {
    await this.#prepare()
    const { dialect } = this.#warehouse
    const time = (micros: number | undefined): string => (micros === undefined ? 'NULL' : dialect.timestamp(micros))
    const rows = watermarks.map(
      ({ name, input, loadedAtMicros, completeThroughMicros, isGone }) =>
        `(${dialect.text(name)}, ${dialect.text(input)}, ${time(loadedAtMicros)}, ${time(completeThroughMicros)}, ${isGone ? 1 : 0})`,
    )
    while (rows.length)
      await this.#warehouse.run(
        `INSERT INTO ${dialect.table(TABLE)} VALUES ${rows.splice(0, ROWS_AN_INSERT).join(', ')}`,
      )
    this.#oldRows += watermarks.length
    if (this.#oldRows > MOST_OLD_ROWS) await this.#deleteOldRows()
  }

  /** If another instance is doing the same, one of the two is enough. */
  async #deleteOldRows(): Promise<void> {
    const { dialect } = this.#warehouse
    const table = dialect.table(TABLE)
    const isLater = 's.loaded_at > t.loaded_at OR s.loaded_at = t.loaded_at AND s.complete_through > t.complete_through'
    this.#oldRows = 0
    await this.#warehouse
      .run(dialect.deleteJoined(table, table, `s.name = t.name AND s.input = t.input AND (${isLater})`))
      .catch((error: unknown) => (isTransient(error) ? undefined : Promise.reject(error)))
  }
}
