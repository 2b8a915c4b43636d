import { afterWidening, type Checkpoint } from '../../core/checkpoint.js'
import { dependsOnRows, textFrom } from '../../core/column-types.js'
import type { Context } from '../../core/context.js'
import { isTransient, messageOf } from '../../core/errors.js'
import { OWN_SCHEMA, qualifiedName, type TableName } from '../../core/table.js'
import { moveCheckpoint } from './checkpoint-table.js'
import { widened, type Widening } from './schema-plan.js'
import type { Warehouse } from './warehouse.js'

/** Hidden rows would lose their values. A filter that is added meanwhile shows at the end, and undoes it all. */
export function wideningStatements(
  warehouse: Warehouse,
  table: TableName,
  widenings: Widening[],
  inPlace = true,
): string[] {
  const { dialect } = warehouse
  const guard = warehouse.refuseHiddenRows?.(table) ?? []
  const changes = widenings.flatMap(
    ({ from, to }) => (inPlace && dialect.widenInPlace?.(table, from, to)) || dialect.widenColumn(table, from, to),
  )
  return [...guard, ...changes, ...guard]
}

/** A float column becomes text if the decimal would change one of its values. */
async function checked(warehouse: Warehouse, table: TableName, { from, to }: Widening): Promise<Widening> {
  if (!dependsOnRows(from.type, to.type)) return { from, to }
  const { dialect } = warehouse
  const isLost = dialect.isLostIn(dialect.name(from.name), from.type, to.type)
  const [found] = await warehouse.query(`SELECT MAX(1) AS lost FROM ${dialect.table(table)} WHERE ${isLost}`)
  return { from, to: found!.lost ? widened(dialect, from, { ...to, type: textFrom(from.type), maxBytes: 0 })! : to }
}

/** Widens columns in one transaction. False if another instance has committed since `checkpoint`. */
export async function widenColumns(
  warehouse: Warehouse,
  table: TableName,
  checkpoint: Checkpoint,
  planned: Widening[],
  { clock, log }: Context,
): Promise<boolean> {
  const { dialect } = warehouse
  const widenings = await Promise.all(planned.map((each) => checked(warehouse, table, each)))
  const next = afterWidening(
    checkpoint,
    widenings.map(({ to }) => to),
    clock.nowMs(),
  )
  const name = qualifiedName(table)
  const attempt = async (inPlace: boolean): Promise<boolean> => {
    const guard = moveCheckpoint(dialect, table, checkpoint.version, next)
    const isDone = await warehouse.transact(guard, wideningStatements(warehouse, table, widenings, inPlace))
    const rewritten = widenings.filter((each) => !inPlace || !isOffered(each)).map(({ to }) => to.name)
    // The scratch table of `check` is rewritten on purpose.
    if (isDone && rewritten.length && dialect.widenInPlace && table.schema !== OWN_SCHEMA) {
      const cost = 'That held up queries of the catalog while it ran, and time travel cannot go back past it.'
      log.warn({ table: name }, `Rewrote ${name} to widen ${rewritten.join(', ')}. ${cost}`)
    }
    return isDone
  }
  const isOffered = ({ from, to }: Widening): boolean => dialect.widenInPlace?.(table, from, to) !== undefined
  return attempt(true).catch((error: unknown) => {
    // ALTER COLUMN is a preview. A tenant may lack it, and it refuses a column that has statistics or is clustered.
    if (isTransient(error) || !widenings.some(isOffered)) throw error
    log.debug({ table: name }, `Cannot widen in place: ${messageOf(error)}`)
    return attempt(false)
  })
}
