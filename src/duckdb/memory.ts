import { totalmem } from 'node:os'
import { messageOf } from '../core/errors.js'
import type { SqlSession, TextRow } from '../core/sql.js'
import { withSession } from './engine.js'

/** Of the process's one DuckDB, once it has been given one. It only rises. */
let limitBytes = 0
/** Enough for most merges, whatever the size of the table. One that needs more gets it. */
let usualBytes = 128 * 2 ** 20
/** DuckDB fills whatever it is allowed, so the limit rises by little at first. */
const FIRST_STEP = 0.25

/** Call before DuckDB is first used. */
export function setUsualMemory(bytes: number): void {
  usualBytes = bytes
}

/**
 * DuckDB would keep all that it reads and writes in memory; under a limit it spills. False if the limit is that high
 * already, or the machine has no more.
 */
export async function raiseMemoryLimit(bytes = usualBytes): Promise<boolean> {
  if (bytes <= limitBytes) return false
  const allowed = Math.floor(Math.min(bytes, 0.8 * Math.min(totalmem(), process.constrainedMemory() || Infinity)))
  if (allowed <= limitBytes) return false
  limitBytes = allowed
  await withSession((session) => session.run(`SET GLOBAL memory_limit = '${allowed}B'`))
  return true
}

/** Repeats work that failed for want of memory, with more. The work must leave nothing behind when it fails. */
export async function withinMemory<T>(work: () => Promise<T>): Promise<T> {
  for (let step = FIRST_STEP; ; step = Math.min(2 * step, 1)) {
    const triedBytes = limitBytes
    try {
      return await work()
    } catch (error) {
      if (!/Out of Memory Error|(could not allocate|failed to pin) block/i.test(messageOf(error))) throw error
      if (!(await raiseMemoryLimit((1 + step) * triedBytes)) && limitBytes === triedBytes) throw error
    }
  }
}

export const sessionWithinMemory = <T>(work: (session: SqlSession) => Promise<T>): Promise<T> =>
  withinMemory(() => withSession(work))

/** For a SELECT with a small result, which needs no session of its own. */
export const query = (sql: string): Promise<TextRow[]> => sessionWithinMemory((session) => session.query(sql))
