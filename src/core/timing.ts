import type { Context } from './context.js'
import type { Stage } from './events.js'
import { qualifiedName, type TableName } from './table.js'

/** Runs one stage of a load, and reports how long it took. */
export async function timed<T>(context: Context, table: TableName, stage: Stage, work: () => Promise<T>): Promise<T> {
  const startMs = performance.now()
  const result = await work()
  context.events.emit('timed', { table: qualifiedName(table), stage, ms: performance.now() - startMs })
  return result
}
