import type { Batch, Truncation } from '../core/batch.js'
import { OWN } from '../core/column-names.js'
import type { Column } from '../core/column-types.js'
import { quoteText, type SqlSession } from '../core/sql.js'
import { withSession } from '../duckdb/engine.js'
import { fileLiteral } from '../duckdb/parquet.js'
import { nameList, NO_ROWS, shapedAs, type Workbench } from './workbench.js'

/** The keys that batches write or delete, each with its `_partition`, `_offset` and, in `history`, `_valid_from`. */
export class TouchedKeys {
  readonly truncations: Truncation[] = []
  readonly #bench: Workbench
  readonly #key: string[]
  readonly #files: string[] = []
  #columns: Column[] = []

  constructor(bench: Workbench, key: string[]) {
    this.#bench = bench
    this.#key = key
  }

  /** Notes batches that go nowhere else. */
  static async of(batches: AsyncIterable<Batch>, bench: Workbench, key: string[]): Promise<TouchedKeys> {
    const touched = new TouchedKeys(bench, key)
    for await (const batch of batches) {
      const { rows } = touched.watch(batch)
      if (rows) await withSession(rows)
    }
    return touched
  }

  get wasTruncated(): boolean {
    return this.truncations.length > 0
  }

  /** The same batch, noted when its rows are asked for. */
  watch(batch: Batch): Batch {
    const { rows, truncation } = batch
    if (truncation) this.truncations.push(truncation)
    if (!rows) return batch
    const names = [...this.#key, ...[OWN.partition, OWN.offset, OWN.validFrom, OWN.op].map(({ name }) => name)]
    const columns = batch.columns.filter(({ name }) => names.includes(name))
    const noting = async (session: SqlSession): Promise<string> => {
      const [sql, file] = [await rows(session), this.#bench.newPath()]
      const list = nameList(columns.map(({ name }) => name))
      await session.run(`COPY (SELECT ${list} FROM (${sql})) TO ${quoteText(file)} (FORMAT parquet)`)
      this.#files.push(file)
      this.#columns = [...this.#columns.filter(({ name }) => !columns.some((each) => each.name === name)), ...columns]
      return sql
    }
    return { ...batch, rows: noting }
  }

  /** `columns` gives the key's types. */
  relation(columns: Column[]): string {
    const key = columns.filter(({ name }) => this.#key.includes(name))
    const files = `read_parquet([${this.#files.map(fileLiteral).join(', ')}], union_by_name = true, hive_partitioning = false)`
    const rows = this.#files.length ? { relation: files, columns: this.#columns } : NO_ROWS
    return shapedAs(rows, [...key, OWN.partition, OWN.offset, OWN.validFrom, OWN.op])
  }
}
