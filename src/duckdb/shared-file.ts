import { mkdir } from 'node:fs/promises'
import { dirname } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { messageOf, SyncError } from '../core/errors.js'
import { shortHash } from '../core/hash.js'
import { getOrAdd } from '../core/once.js'
import { quoteText, type SqlSession } from '../core/sql.js'
import { withSession } from './engine.js'
import { withinMemory } from './memory.js'

/** Bridges the steps of a load, and loads that follow each other closely: letting go costs a checkpoint. */
const LINGER_MS = 100
const BACKLOG_LINGER_MS = 1500
/** A busy process still lets go this often, and stays away long enough for a waiting one to get in. */
const LONGEST_TURN_MS = 4000
const STAY_AWAY_MS = 60
/**
 * A load larger than a row group is written once, straight to the file, and not first to the log. DuckDB keeps the
 * marks of a group's deleted rows in memory, in blocks that each cover this many: one row more would double their cost.
 */
const ROW_GROUP_ROWS = 15 * 2048
/** Any other load is held in memory until a checkpoint, so a large one gets a checkpoint of its own. */
const LARGE_LOAD_BYTES = 16 * 2 ** 20
/** Each checkpoint compresses the newest rows of a file again. Letting go of the file makes one anyway. */
const USUAL_CHECKPOINT_BYTES = 128 * 2 ** 20
/** To win back deleted rows' space, DuckDB holds 2,048 values of a column at a time, however long they are. */
const WIDEST_VACUUMED_ROW_BYTES = 16 * 1024
const POLL_MS = 20
const LOCK_PATIENCE_MS = 15_000

/** A query of this process that began before the last release holds the file too, until it ends. */
const isLockError = (error: unknown): boolean =>
  /set lock on file|being used by another process|in the process of being detached/i.test(messageOf(error))

/**
 * After a failed checkpoint, DuckDB refuses a file until it has been attached again. A commit that fails halfway, as for
 * want of memory, is worse: some columns keep its values, and later rows would get them. The file and its log are sound.
 */
const isInvalidated = (error: unknown): boolean => /has been invalidated|Failed to commit/.test(messageOf(error))

// These settings are those of the process's one DuckDB.
let hasWideRows = false
let upkeep = ''

/** Deleted rows' space is won back a little at each checkpoint, and not while large loads come. */
async function setUpkeep(isLarge: boolean): Promise<void> {
  const settings = `SET GLOBAL checkpoint_threshold = '${isLarge ? LARGE_LOAD_BYTES : USUAL_CHECKPOINT_BYTES}B';
    SET GLOBAL max_vacuum_tasks = ${isLarge || hasWideRows ? 0 : 1}`
  if (settings !== upkeep) await withSession((session) => session.run((upkeep = settings)))
}

/** A DuckDB file that processes take turns at: attached while in use here, and released soon after. */
export class SharedFile {
  static readonly #all = new Map<string, SharedFile>()

  /** The name by which SQL reaches it inside `use`. */
  readonly catalog: string
  readonly #path: string
  #users = 0
  #isInvalid = false
  #turn: { attached: Promise<void>; sinceMs: number } | undefined
  #released: Promise<void> = Promise.resolve()
  #lingering: NodeJS.Timeout | undefined
  #lingerMs = LINGER_MS
  #waiting: (() => void)[] = []

  /** `path` is absolute and free of links, so that one file never has two of these. */
  static at(path: string): SharedFile {
    return getOrAdd(SharedFile.#all, path, () => new SharedFile(path))
  }

  private constructor(path: string) {
    this.#path = path
    this.catalog = `warehouse_${shortHash(path)}`
  }

  async use<T>(work: (session: SqlSession) => Promise<T>): Promise<T> {
    while (this.#users && this.#isOverdue()) await new Promise<void>((resolve) => this.#waiting.push(resolve))
    clearTimeout(this.#lingering)
    this.#lingerMs = LINGER_MS
    this.#users++
    try {
      await (this.#turn ??= this.#takeTurn()).attached
      return await withSession(work)
    } catch (error) {
      this.#isInvalid ||= isInvalidated(error)
      throw error
    } finally {
      if (--this.#users === 0) this.#leave()
    }
  }

  /** Inside `use`: the next use will come as soon as its batch has been read. */
  expectMore(): void {
    this.#lingerMs = BACKLOG_LINGER_MS
  }

  /** Before a load of this size. */
  async prepareFor(rows: number, bytes: number): Promise<void> {
    const isLarge = rows <= ROW_GROUP_ROWS && bytes >= LARGE_LOAD_BYTES
    hasWideRows ||= isLarge && bytes / rows > WIDEST_VACUUMED_ROW_BYTES
    await setUpkeep(isLarge)
  }

  /** Lets go now, unless it is in use. */
  async release(): Promise<void> {
    if (!this.#users) this.#detach(0)
    await this.#released
  }

  #isOverdue(): boolean {
    return this.#turn !== undefined && (this.#isInvalid || performance.now() - this.#turn.sinceMs > LONGEST_TURN_MS)
  }

  #leave(): void {
    if (this.#isOverdue()) this.#detach(STAY_AWAY_MS)
    else this.#lingering = setTimeout(() => this.#detach(0), this.#lingerMs)
    for (const resume of this.#waiting.splice(0)) resume()
  }

  #takeTurn(): { attached: Promise<void>; sinceMs: number } {
    const turn = {
      sinceMs: Infinity,
      attached: this.#released
        .then(() => this.#attach())
        .then(
          () => void (turn.sinceMs = performance.now()),
          (error: unknown) => {
            this.#turn = undefined
            throw error
          },
        ),
    }
    return turn
  }

  async #attach(): Promise<void> {
    await mkdir(dirname(this.#path), { recursive: true })
    if (!upkeep) await setUpkeep(false)
    const deadlineMs = performance.now() + LOCK_PATIENCE_MS
    for (;;) {
      try {
        await withSession((session) =>
          session.run(
            `ATTACH IF NOT EXISTS ${quoteText(this.#path)} AS ${this.catalog} (ROW_GROUP_SIZE ${ROW_GROUP_ROWS})`,
          ),
        )
        return
      } catch (error) {
        if (!isLockError(error)) throw error
        if (performance.now() > deadlineMs) {
          throw new SyncError(
            'UNAVAILABLE',
            `Another program keeps ${this.#path} open. Close it, so that loads can go on.`,
            { cause: error },
          )
        }
        await sleep(POLL_MS * (0.5 + Math.random()))
      }
    }
  }

  #detach(stayAwayMs: number): void {
    clearTimeout(this.#lingering)
    if (!this.#turn) return
    this.#turn = undefined
    const checkpoint = `PRAGMA ${this.#isInvalid ? 'disable' : 'enable'}_checkpoint_on_shutdown`
    this.#isInvalid = false
    // Commits are already safe in the write-ahead log. If this fails the file stays attached until the next release.
    this.#released = withinMemory(() =>
      withSession((session) => session.run(`${checkpoint}; DETACH DATABASE IF EXISTS ${this.catalog}`)),
    )
      .catch(() => {})
      .then(() => (stayAwayMs ? sleep(stayAwayMs) : undefined))
  }
}
