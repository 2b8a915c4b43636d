import { isDeepStrictEqual } from 'node:util'
import { describeColumns, quoteName, quoteText } from '../../core/sql.js'
import { exactInParquet, parquetFiles } from '../../duckdb/parquet.js'
import { sameName } from '../query/syntax.js'
import type { Sandbox } from '../sandbox.js'
import { filesOf, type LastDelivery, type StoredCursor } from './cursor-store.js'
import { quickFingerprint } from './fingerprints.js'

interface Column {
  name: string
  type: string
}

/** Fingerprints are random, so there is nothing to compress. */
const AS_PARQUET = 'FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0'

/**
 * One run of a query that goes by difference. The query runs once, into a table, so that what is remembered is exactly
 * what was delivered. Without a key, the rows that differ are the copies beyond those of the last delivery. With one,
 * they are all the rows of each key whose rows differ, since the destination keeps the last.
 */
export class DifferenceRun {
  readonly #cursors: StoredCursor[]
  readonly #sandbox: Sandbox
  readonly #columns: Column[]
  /** Positions among the columns. */
  readonly #key: number[]
  readonly #last: LastDelivery
  /** The stored files that `#last` names, in its order. */
  #files: string[] = []
  #hasChanges = true

  /** Comes before the sandbox is locked. `key` names the columns by which the destination tells rows apart. */
  static async begin(
    cursors: StoredCursor[],
    sandbox: Sandbox,
    relation: string,
    key: string[],
  ): Promise<DifferenceRun> {
    const run = new DifferenceRun(cursors, sandbox, await describeColumns(sandbox, relation), key)
    run.#files = await cursors[0]!.download(filesOf(run.#last), sandbox)
    return run
  }

  private constructor(cursors: StoredCursor[], sandbox: Sandbox, columns: Column[], wanted: string[]) {
    this.#cursors = cursors
    this.#sandbox = sandbox
    this.#columns = columns
    this.#key = wanted.map((each) => columns.findIndex(({ name }) => sameName(name, each))).filter((at) => at >= 0)
    const key = this.#key.map((index) => columns[index]!.name.toLowerCase())
    const { position } = cursors[0]!
    const isReset = cursors.some((cursor) => cursor.position?.by !== 'difference' || cursor.position.isReset)
    const isUsable = position?.by === 'difference' && isDeepStrictEqual(position.key, key)
    if (isUsable && !isReset) this.#last = position
    else this.#last = { by: 'difference', key, inDoubt: isUsable && key.length ? filesOf(position) : [], isReset: true }
  }

  get isFirst(): boolean {
    return this.#last.isReset
  }

  /** Runs the query. Returns relations for the rows that differ, in its order, and for the keys that have left. */
  async compare(query: string): Promise<{ relation: string; removed?: string }> {
    const sandbox = this.#sandbox
    const relation = this.#columns.some(({ type }) => type.includes('STRUCT('))
      ? await (await import('./named-structs.js')).withNamedStructs({ sandbox, relation: query })
      : query
    const values = this.#columns.map((_, index) => `c${index}`)
    const keys = this.#keyValues()
    await sandbox.run(`CREATE TABLE result AS
      SELECT *, ${quickFingerprint(this.#columns, (index) => values[index]!)} AS fingerprint FROM ${relation} AS r(${values})`)
    await sandbox.run(
      keys.length
        ? `CREATE TABLE present AS SELECT ${keys}, hash(arg_max(fingerprint, rowid), sum(fingerprint)) AS fingerprint FROM result GROUP BY ALL`
        : 'CREATE VIEW present AS SELECT fingerprint FROM result',
    )
    if (!this.#files.length) {
      await sandbox.run('CREATE VIEW changes AS FROM present')
      return { relation: `(SELECT ${this.#named(this.#columns.keys())} FROM result)` }
    }
    await sandbox.run(`CREATE TABLE changes AS ${this.#changes()}`)
    this.#hasChanges = (await sandbox.query('SELECT 1 FROM changes LIMIT 1')).length > 0
    const rows = keys.length
      ? `result SEMI JOIN changes ON ${this.#isSame('result', 'changes')}`
      : `result SEMI JOIN (${this.#surplusRows()}) AS s ON s.id = result.rowid`
    return {
      relation: `(SELECT ${this.#named(this.#columns.keys())} FROM ${rows} ORDER BY result.rowid)`,
      ...(keys.length && {
        removed: `(SELECT ${this.#named(this.#key)} FROM changes GROUP BY ${keys} HAVING sum(now) = 0)`,
      }),
    }
  }

  /**
   * Comes before a delivery that changes its destination bit by bit, or that may succeed unnoticed. Were the run to die,
   * and a row then to change back, the next run would otherwise see no difference.
   */
  async announce(): Promise<void> {
    if (!this.#hasChanges) return
    const rows = this.#key.length
      ? 'changes'
      : this.#files.length
        ? 'changes WHERE now < before OR is_doubted'
        : undefined
    if (rows) await this.#cursors[0]!.advance({ ...this.#last, inDoubt: [await this.#store(rows)] })
  }

  async advance(): Promise<void> {
    const [first, ...others] = this.#cursors
    if (!this.#hasChanges && !this.isFirst) return
    const delivered: LastDelivery = { by: 'difference', key: this.#last.key, inDoubt: [], isReset: false }
    await first!.advance({ ...delivered, fingerprints: await this.#store('present') })
    if (this.isFirst) for (const cursor of others) await cursor.advance({ ...delivered, key: [] })
  }

  #keyValues(): string[] {
    return this.#key.map((index) => `c${index}`)
  }

  #named(positions: Iterable<number>): string {
    return Array.from(positions, (index) => `c${index} AS ${quoteName(this.#columns[index]!.name)}`).join(', ')
  }

  /** Whether two rows have the same key or, with no key, the same content. */
  #isSame(a: string, b: string): string {
    const names = this.#key.length ? this.#keyValues() : ['fingerprint']
    return names.map((name) => `${a}.${name} IS NOT DISTINCT FROM ${b}.${name}`).join(' AND ')
  }

  /** Each key and fingerprint that is there more or less often `now` than `before`, or is in doubt. */
  #changes(): string {
    const names = [...this.#keyValues(), 'fingerprint']
    // A key's type may have widened since.
    const values = [...this.#key.map((at) => `TRY_CAST(c${at} AS ${this.#columns[at]!.type}) AS c${at}`), 'fingerprint']
    const stored = (file: string): string => `(SELECT ${values} FROM ${parquetFiles([file])} AS f(${names}))`
    const files = this.#files.map(stored)
    const delivered = this.#last.fingerprints ? files.shift()! : '(FROM present WHERE false)'
    const doubted = `(${files.join(' UNION ALL ')})`
    const certain = files.length
      ? `${delivered} AS d ANTI JOIN ${doubted} AS u ON ${this.#isSame('d', 'u')}`
      : delivered
    const sides = ['SELECT *, 1 AS side FROM present', `SELECT *, -1 FROM ${certain}`]
    if (files.length) sides.push(`SELECT *, 0 FROM ${doubted}`)
    const isDoubted = files.length ? 'bool_or(side = 0)' : 'false'
    return `SELECT ${names}, count(*) FILTER (side = 1) AS now, count(*) FILTER (side = -1) AS before, ${isDoubted} AS is_doubted
      FROM (${sides.join(' UNION ALL ')}) GROUP BY ${names} HAVING now <> before OR is_doubted`
  }

  #surplusRows(): string {
    const rows = 'SELECT result.rowid AS id FROM result JOIN changes USING (fingerprint) WHERE now > before'
    return `${rows} AND before = 0
      UNION ALL ${rows} AND before > 0 QUALIFY row_number() OVER (PARTITION BY fingerprint ORDER BY id) > before`
  }

  async #store(rows: string): Promise<string> {
    const keys = this.#key.map((at, index) => `c${at}::${exactInParquet(this.#columns[at]!.type)} AS key_${index}`)
    const file = this.#sandbox.newFile()
    await this.#sandbox.run(
      `COPY (SELECT ${[...keys, 'fingerprint']} FROM ${rows}) TO ${quoteText(file)} (${AS_PARQUET})`,
    )
    return this.#cursors[0]!.upload(file)
  }
}
