import { isDeepStrictEqual } from 'node:util'
import { describeColumns, quoteName, quoteText, type TextRow } from '../../core/sql.js'
import { exactInParquet, parquetFiles } from '../../duckdb/parquet.js'
import { sameName } from '../query/syntax.js'
import type { QueryRows } from '../outputs/parquet.js'
import type { Sandbox } from '../sandbox.js'
import { filesOf, type LastDelivery, type StoredCursor } from './cursor-store.js'
import { canHoldAsParquet, type DuckColumn, fingerprinted, holdAsParquet, holdResult } from './held-result.js'

/** Fingerprints are random, so there is nothing to compress. */
const AS_PARQUET = 'FORMAT parquet, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0'
/**
 * Fingerprints are compared only in the buckets whose sums differ. A file states each one's bucket, since DuckDB then
 * knows their range and sums them in an array, ten times as fast as in a hash table.
 */
const [BUCKETS, BUCKET_BITS] = [1_000_000, 20]
const IS_UNEQUAL = `get_bit(getvariable('unequal'), (fingerprint % ${BUCKETS})::INTEGER) = 1`
/** A smaller result is held and compared in too little time to be worth a short cut. */
const LARGE_RESULT_ROWS = 250_000
/** Enough to pick out a million fingerprints with few others. */
const FILTER_BITS = 2 ** 24
const ROWS_AT_ONCE = 4_000_000

/**
 * One run of a query that goes by difference. Its rows are held in a file, so that what is remembered is exactly
 * what was delivered. Without a key, the rows that differ are the copies beyond those of the last delivery. With one,
 * they are all the rows of each key whose rows differ, since the destination keeps the last.
 */
export class DifferenceRun {
  readonly #cursors: StoredCursor[]
  readonly #sandbox: Sandbox
  readonly #columns: DuckColumn[]
  /** Positions among the columns. */
  readonly #key: number[]
  readonly #last: LastDelivery
  /** The stored files that `#last` names, in its order. */
  #files: string[] = []
  /** The local file with the fingerprints of this run. */
  #present = ''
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
    await sandbox.reserveMemory()
    return run
  }

  private constructor(cursors: StoredCursor[], sandbox: Sandbox, columns: DuckColumn[], wanted: string[]) {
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
  async compare(
    query: string,
    { goesToParquet, isCheap }: { goesToParquet?: boolean; isCheap: boolean },
  ): Promise<Omit<QueryRows, 'sandbox'> & { removed?: string }> {
    const sandbox = this.#sandbox
    const relation = this.#columns.some(({ type }) => type.includes('STRUCT('))
      ? await (await import('./named-structs.js')).withNamedStructs({ sandbox, relation: query })
      : query
    const columns = relation === query ? this.#columns : await describeColumns(sandbox, relation)
    const keys = this.#keyValues()
    const isLarge = await this.#wasLarge()
    const outcome = isCheap && isLarge ? await this.#holdChanged(relation, columns) : undefined
    if (outcome !== 'held') {
      const isRenewed = outcome === 'renewed'
      const isAsDelivered = goesToParquet && !keys.length && (isRenewed || !this.#files.length)
      const parquet = await this.#holdWhole(relation, columns, isAsDelivered)
      if (await this.#isAllNew({ isLarge, isRenewed }))
        return { relation: await this.#allAsChanges(), ...(parquet && { parquet }) }
      await this.#findChanges()
    }
    const [{ count }] = (await sandbox.query('SELECT count(*) AS count FROM result')) as [{ count: string }]
    const positions = keys.length
      ? `SELECT position FROM result SEMI JOIN changes ON ${this.#isSame('result', 'changes')}`
      : this.#surplusRows()
    // A filter keeps the rows' order, where a join would have to sort them again.
    await sandbox.run(`SET VARIABLE differs = (SELECT bitstring_agg(position, 0, ${count}) FROM (${positions}))`)
    return {
      relation: `(SELECT ${this.#named(this.#columns.keys())} FROM result WHERE get_bit(getvariable('differs'), position::INTEGER) = 1)`,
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
    if (rows)
      await this.#cursors[0]!.advance({
        ...this.#last,
        inDoubt: [await this.#cursors[0]!.upload(await this.#write(rows))],
      })
  }

  async advance(): Promise<void> {
    const [first, ...others] = this.#cursors
    if (!this.#hasChanges && !this.isFirst) return
    const delivered: LastDelivery = { by: 'difference', key: this.#last.key, inDoubt: [], isReset: false }
    await first!.advance({ ...delivered, fingerprints: await first!.upload(this.#present) })
    if (this.isFirst) for (const cursor of others) await cursor.advance({ ...delivered, key: [] })
  }

  /** Whether the last delivery was large, certain and without a key, which the short cuts need. */
  async #wasLarge(): Promise<boolean> {
    if (this.#key.length || !this.#last.fingerprints || this.#last.inDoubt.length) return false
    const [found] = await this.#sandbox.query(`SELECT count(*) AS n FROM ${parquetFiles(this.#files)}`)
    return Number(found!.n) >= LARGE_RESULT_ROWS
  }

  /**
   * To hold a large result costs more than to run a cheap query twice: for its fingerprints, and then for the rows that
   * are new. Undefined if the second run does not give what the first did.
   */
  async #holdChanged(relation: string, columns: DuckColumn[]): Promise<'held' | 'renewed' | undefined> {
    const sandbox = this.#sandbox
    this.#present = await this.#write(fingerprinted(relation, columns))
    await this.#findUnequalBuckets()
    if (await this.#isRenewed()) return 'renewed'
    await this.#findChanges()
    const bit = `(fingerprint % ${FILTER_BITS})::INTEGER`
    await sandbox.run(
      `SET VARIABLE fresh = (SELECT bitstring_agg(${bit}, 0, ${FILTER_BITS}) FROM changes WHERE now > before)`,
    )
    const mayBeFresh = `get_bit(getvariable('fresh'), ${bit}) = 1`
    await holdResult({ sandbox, relation }, columns, mayBeFresh)
    const summary = (rows: string): Promise<TextRow[]> =>
      sandbox.query(`SELECT count(*) AS n, sum(fingerprint) AS sum FROM ${rows}`)
    const expected = await summary(`${this.#rowsIn(this.#present)} WHERE ${mayBeFresh}`)
    return isDeepStrictEqual(await summary('result'), expected) ? 'held' : undefined
  }

  /** Returns its Parquet file, if it can be held just as it would be delivered. */
  async #holdWhole(
    relation: string,
    columns: DuckColumn[],
    isAsDelivered = false,
  ): Promise<QueryRows['parquet'] | void> {
    const hold = isAsDelivered && canHoldAsParquet(columns) ? holdAsParquet : holdResult
    const parquet = await hold({ sandbox: this.#sandbox, relation }, columns)
    const keys = this.#keyValues()
    const byKey = `(SELECT ${keys}, hash(arg_max(fingerprint, position), sum(fingerprint)) AS fingerprint FROM result GROUP BY ALL)`
    this.#present = await this.#write(keys.length ? byKey : 'result')
    return parquet
  }

  /** Whether no row was delivered before. If not, the unequal buckets have been found. */
  async #isAllNew({ isLarge, isRenewed }: { isLarge: boolean; isRenewed: boolean }): Promise<boolean> {
    if (!this.#files.length || (isRenewed && (await this.#sharesNoRow()))) return true
    await this.#findUnequalBuckets()
    return isLarge && !isRenewed && (await this.#isRenewed()) && this.#sharesNoRow()
  }

  /** Whether no row is in an equal bucket, as when most rows have changed. */
  async #isRenewed(): Promise<boolean> {
    return this.#hasNone(`${this.#rowsIn(this.#present)} WHERE (${IS_UNEQUAL}) IS NOT TRUE`)
  }

  #sharesNoRow(): Promise<boolean> {
    return this.#hasNone(
      `${this.#rowsIn(this.#present)} SEMI JOIN ${this.#rowsIn(this.#files[0]!)} USING (fingerprint)`,
    )
  }

  async #hasNone(rows: string): Promise<boolean> {
    return !(await this.#sandbox.query(`SELECT 1 AS found FROM ${rows} LIMIT 1`)).length
  }

  /** For when every row is new. Makes the view `changes`, with what `announce` needs, and returns the rows. */
  async #allAsChanges(): Promise<string> {
    this.#hasChanges = true
    await this.#sandbox.run(`CREATE OR REPLACE VIEW changes AS SELECT *, 0 AS now, 1 AS before, false AS is_doubted
      FROM ${this.#rowsIn(this.#files[0] ?? this.#present)}`)
    return `(SELECT ${this.#named(this.#columns.keys())} FROM result)`
  }

  async #findUnequalBuckets(): Promise<void> {
    const sum = `sum(side * (fingerprint >> ${BUCKET_BITS})::BIGINT)`
    const buckets = `SELECT bucket FROM ${this.#sides()} GROUP BY bucket HAVING ${sum} <> 0 OR ${this.#isDoubted()}`
    await this.#sandbox.run(`SET perfect_ht_threshold = ${BUCKET_BITS};
      SET VARIABLE unequal = (SELECT bitstring_agg(bucket, 0, ${BUCKETS}) FROM (${buckets}));
      RESET perfect_ht_threshold`)
  }

  /** Makes the view `changes`, a share of the buckets at a time, so that a result that changes whole takes no more memory. */
  async #findChanges(): Promise<void> {
    const sandbox = this.#sandbox
    const [unequal] = await sandbox.query(
      `SELECT bit_count(getvariable('unequal')) * count(*) / ${BUCKETS} AS n FROM ${this.#sides()}`,
    )
    const files = Array.from({ length: Math.floor(Number(unequal!.n) / ROWS_AT_ONCE) + 1 }, () => sandbox.newFile())
    let found = 0
    for (const [share, file] of files.entries())
      found += await sandbox.run(
        `COPY (${this.#changes(`bucket % ${files.length} = ${share}`)}) TO ${quoteText(file)} (${AS_PARQUET})`,
      )
    this.#hasChanges = found > 0
    await sandbox.run(`CREATE OR REPLACE VIEW changes AS FROM ${parquetFiles(files)}`)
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

  /** The keys and fingerprints of this run as `side` 1, of the last delivery as -1, and of what is in doubt as 0. */
  #sides(): string {
    const files = this.#files.map((file) => this.#rowsIn(file))
    const present = this.#rowsIn(this.#present)
    const delivered = this.#last.fingerprints ? files.shift()! : `(FROM ${present} WHERE false)`
    const doubted = `(${files.join(' UNION ALL ')})`
    const certain = files.length
      ? `${delivered} AS d ANTI JOIN ${doubted} AS u ON ${this.#isSame('d', 'u')}`
      : delivered
    const sides = [`SELECT *, 1 AS side FROM ${present}`, `SELECT *, -1 FROM ${certain}`]
    if (files.length) sides.push(`SELECT *, 0 FROM ${doubted}`)
    return `(${sides.join(' UNION ALL ')})`
  }

  #isDoubted(): string {
    return this.#last.inDoubt.length ? 'bool_or(side = 0)' : 'false'
  }

  /** Each key and fingerprint that is there more or less often `now` than `before`, or is in doubt. */
  #changes(share: string): string {
    const names = [...this.#keyValues(), 'fingerprint']
    const [now, before] = [1, -1].map((side) => `count(nullif(side = ${side}, false))::INTEGER`)
    return `SELECT ${names}, ${now} AS now, ${before} AS before, ${this.#isDoubted()} AS is_doubted
      FROM ${this.#sides()} WHERE ${share} AND ${IS_UNEQUAL} GROUP BY ${names} HAVING now <> before OR is_doubted`
  }

  #surplusRows(): string {
    const rows = 'SELECT position FROM result JOIN changes USING (fingerprint) WHERE now > before'
    return `${rows} AND before = 0
      UNION ALL ${rows} AND before > 0 QUALIFY row_number() OVER (PARTITION BY fingerprint ORDER BY position) > before`
  }

  /** Writes keys and fingerprints to a local file. */
  async #write(rows: string): Promise<string> {
    const keys = this.#key.map((at, index) => `c${at}::${exactInParquet(this.#columns[at]!.type)} AS key_${index}`)
    const values = [...keys, 'fingerprint', `(fingerprint % ${BUCKETS})::INTEGER AS bucket`]
    const file = this.#sandbox.newFile()
    await this.#sandbox.run(`COPY (SELECT ${values} FROM ${rows}) TO ${quoteText(file)} (${AS_PARQUET})`)
    return file
  }

  #rowsIn(file: string): string {
    // A key's type may have widened since.
    const keys = this.#key.map((at, index) => `TRY_CAST(key_${index} AS ${this.#columns[at]!.type}) AS c${at}`)
    return `(SELECT ${[...keys, 'fingerprint', 'bucket']} FROM ${parquetFiles([file])})`
  }
}
