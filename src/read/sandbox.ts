import { availableParallelism } from 'node:os'
import { dirname, join, sep } from 'node:path'
import duckdb from '@duckdb/node-bindings'
import { messageOf, SyncError } from '../core/errors.js'
import { quoteText, type SqlSession, type TextRow } from '../core/sql.js'
import { makeTemporaryFolder, removeTemporaryFolder } from '../core/temporary-folder.js'
import { sessionOn } from '../duckdb/engine.js'
import { fileLiteral } from '../duckdb/parquet.js'
import { openDatabase } from './database.js'
import { DIALECT } from './query/syntax.js'
import { UNREADABLE } from './tables/external-table.js'

interface Terms {
  signal: AbortSignal
  memoryBytes: number
  isLent: boolean
}

/** Each thread buffers a row group, which cannot spill. */
const BYTES_PER_THREAD = 128 * 2 ** 20
/** Less is about one row group, which cannot be shared: a second thread would only make the first spin as it waits. */
const SHAREABLE_BYTES = 8 * 2 ** 20
/** To keep a file's rows in order among threads takes about as long as to copy this much of it. */
const BYTES_PER_FILE = 64 * 2 ** 10
const INTERRUPT_EVERY_MS = 50

/** DuckDB checks each file against each allowed folder, so one for every partition would take quadratic time. */
function commonFolder(files: string[]): string {
  let folder = dirname(files[0]!)
  for (const file of files)
    while (!file.startsWith(folder + sep) && dirname(folder) !== folder) folder = dirname(folder)
  return folder
}

function explain(error: unknown): SyncError {
  // DuckDB goes on to quote the statement, which is ours rather than the user's.
  const message = messageOf(error).split(/\n+LINE \d+:/)[0]!
  const [firstLine] = message.split('\n')
  const options = { cause: error }
  if (firstLine!.startsWith('Binder Error: Macro is_new()')) {
    const cause = "must name one column with a timestamp, a date or a bigint of epoch milliseconds, not a table's alias"
    return new SyncError('USAGE', `The second argument of is_new ${cause}.`, options)
  }
  if (firstLine!.endsWith(UNREADABLE))
    return new SyncError('UNSUPPORTED', firstLine!.replace(/^.*?Error: /, ''), options)
  const mayBeSpelling = /^(Parser|Catalog) Error|not found|No function matches/.test(firstLine!)
  if (/^(Parser|Binder|Catalog|Permission|Not implemented) Error/.test(message))
    return new SyncError('USAGE', `The query cannot run. ${message}${mayBeSpelling ? `\n${DIALECT}` : ''}`, options)
  if (message.startsWith('Out of Memory'))
    return new SyncError('FAILED', `The query failed. ${firstLine}. Raise read.memory in the connector file.`, options)
  if (/^IO Error|^Invalid Input Error.*\bfile\b/i.test(firstLine!))
    return new SyncError('FAILED', `The query failed. ${firstLine}`, options)
  const masked = message.replace(/(['"]).*\1/s, '…').replace(/(?<![\w(,])-?\d[\d.e+-]*|(?<=[ ]\()[^)]*\d[^)]*/g, '…')
  const hint = 'LOG_LEVEL=debug shows the value; TRY_CAST and TRY turn such values into nulls.'
  return new SyncError('FAILED', `The query failed. ${masked.split('\n')[0]}. ${hint}`, options)
}

/** A DuckDB instance for one query. It shares nothing with the process's own, which has the warehouse attached. */
export class Sandbox implements SqlSession {
  readonly connection: duckdb.Connection
  /** A private folder that goes with it. */
  readonly scratch = makeTemporaryFolder()
  readonly #database: duckdb.Database
  readonly #isLent: boolean
  readonly #session: SqlSession
  readonly #signal: AbortSignal
  readonly #reachable = new Set<string>()
  readonly #loans: (() => Promise<void>)[] = []
  readonly #asides: Promise<unknown>[] = []
  readonly #mostThreads: number
  readonly #memoryBytes: number
  /** The work that more threads would take off the first, less what they would add. */
  #sharedBytes = 0
  #files = 0
  #isClosing = false

  /** A `lent` database is used up, but is not closed. */
  static async open(memoryBytes: number, signal: AbortSignal, lent?: Promise<duckdb.Database>): Promise<Sandbox> {
    const database = await (lent ?? openDatabase())
    const sandbox = new Sandbox(database, await duckdb.connect(database), {
      signal,
      memoryBytes,
      isLent: Boolean(lent),
    })
    await sandbox.#session.run(`SET GLOBAL TimeZone = 'UTC'; SET GLOBAL memory_limit = '${memoryBytes}B';
      SET GLOBAL temp_directory = ${quoteText(join(sandbox.scratch, 'spill'))}`)
    return sandbox
  }

  private constructor(
    database: duckdb.Database,
    connection: duckdb.Connection,
    { signal, memoryBytes, isLent }: Terms,
  ) {
    this.#mostThreads = Math.max(1, Math.min(availableParallelism(), Math.floor(memoryBytes / BYTES_PER_THREAD)))
    this.#memoryBytes = memoryBytes
    this.#database = database
    this.#isLent = isLent
    this.connection = connection
    this.#session = sessionOn(connection)
    this.#signal = signal
    this.allow(this.newFile())
  }

  run(sql: string): Promise<number> {
    return this.attend(() => this.#session.run(sql))
  }

  query(sql: string): Promise<TextRow[]> {
    return this.attend(() => this.#session.query(sql))
  }

  /** Waits for work on a connection, which a stop interrupts and whose errors are made fit to show. */
  async attend<T>(work: () => Promise<T>, connection = this.connection): Promise<T> {
    const signal = this.#signal
    signal.throwIfAborted()
    // One interrupt could come before the statement has begun, and be lost.
    const interrupt = (): unknown => (signal.aborted || this.#isClosing) && duckdb.interrupt(connection)
    const watch = setInterval(interrupt, INTERRUPT_EVERY_MS)
    try {
      return await work()
    } catch (error) {
      signal.throwIfAborted()
      throw explain(error)
    } finally {
      clearInterval(watch)
    }
  }

  /** Starts work on a second connection, beside the query. Closing cuts it short, and its result may be ignored. */
  aside<T>(work: (session: SqlSession) => Promise<T>): Promise<T> {
    const result = duckdb
      .connect(this.#database)
      .then((connection) =>
        this.attend(() => work(sessionOn(connection)), connection).finally(() => duckdb.disconnect_sync(connection)),
      )
    this.#asides.push(result.catch(() => {}))
    return result
  }

  /** Takes on more threads once that pays, which it does not for one small file, nor for many tiny ones. */
  async expectFiles(sizes: number[]): Promise<void> {
    for (const bytes of sizes) this.#sharedBytes += bytes * (this.#mostThreads - 1) - BYTES_PER_FILE
    if (this.#sharedBytes >= SHAREABLE_BYTES) await this.run(`SET GLOBAL threads = ${this.#mostThreads}`)
  }

  /** Keeps an eighth of the memory from the query, for writing a large result, which DuckDB counts only in part. */
  async reserveMemory(): Promise<void> {
    await this.run(`SET GLOBAL memory_limit = '${Math.floor((this.#memoryBytes * 7) / 8)}B'`)
  }

  /** A path in `scratch` that is not in use. */
  newFile(): string {
    return join(this.scratch, `${this.#files++}.parquet`)
  }

  /** Keeps a file's folder within reach after `lock`. */
  allow(file: string): void {
    this.#reachable.add(dirname(file))
  }

  /** Keeps the local files that `lend` offers until the sandbox closes. */
  borrow(lend: (use: (files: string[]) => Promise<void>) => Promise<void>): Promise<string[]> {
    return new Promise((resolve, reject) => {
      const loan = lend(
        (files) =>
          new Promise((giveBack) => {
            if (files.length) this.#reachable.add(commonFolder(files))
            this.#loans.push(() => {
              giveBack()
              return loan
            })
            resolve(files)
          }),
      ).catch(reject)
    })
  }

  /** From here on SQL reaches no other file, no URL and no setting but two of speed, whatever the checks on the query missed. */
  async lock(): Promise<void> {
    const folders = new Set([...this.#reachable].flatMap((folder) => [quoteText(folder), fileLiteral(folder)]))
    await this.run(`SET allowed_directories = [${[...folders].join(', ')}];
      SET allowed_configs = ['threads', 'perfect_ht_threshold'];
      SET enable_external_access = false; SET lock_configuration = true`)
  }

  async close(): Promise<void> {
    this.#isClosing = true
    await Promise.all(this.#asides)
    duckdb.disconnect_sync(this.connection)
    if (!this.#isLent) duckdb.close_sync(this.#database)
    await Promise.all(this.#loans.map((end) => end()))
    await removeTemporaryFolder(this.scratch)
  }
}
