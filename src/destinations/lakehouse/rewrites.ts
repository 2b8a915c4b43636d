// Protocol 1/2 can neither mark a row as deleted nor read a file under a wider type, so both write files again.
import { OWN } from '../../core/column-names.js'
import { quoteName, quoteText } from '../../core/sql.js'
import type { Action, AddFile } from '../../delta/actions.js'
import { binsOf } from '../../delta/compaction.js'
import type { DeltaWriter } from '../../delta/delta-writer.js'
import { type Field, tableFields } from '../../delta/schema.js'
import type { Snapshot } from '../../delta/snapshot.js'
import { withSession } from '../../duckdb/engine.js'
import { asField } from './delta-columns.js'

/** How many of a file's rows are of the period, as far as its statistics tell. */
function shareOf({ stats }: AddFile, period: string): 'none' | 'all' | 'unknown' {
  const parsed = JSON.parse(stats ?? '{}') as Record<string, Record<string, unknown> | undefined>
  const [least, greatest, nulls] = ['minValues', 'maxValues', 'nullCount'].map(
    (part) => parsed[part]?.[OWN.period.name],
  )
  if (typeof least !== 'string' || typeof greatest !== 'string') return 'unknown'
  // Bounds are in the order of UTF-8 bytes, which is not JavaScript's.
  const order = (bound: string): number => Buffer.compare(Buffer.from(period), Buffer.from(bound))
  if (order(least) < 0 || order(greatest) > 0) return 'none'
  return least === greatest && nulls === 0 ? 'all' : 'unknown'
}

/** The actions that take out the rows that a batch replaces. */
export async function withoutReplaced(
  writer: DeltaWriter,
  snapshot: Snapshot,
  replaces: 'all' | { period: string },
): Promise<Action[]> {
  const [fields, files] = [tableFields(snapshot), [...snapshot.files.values()]]
  if (replaces === 'all') return writer.removals(files, true)
  if (!fields.some(({ name }) => name === OWN.period.name)) return []
  const isOfPeriod = `${quoteName(OWN.period.name)} IS NOT DISTINCT FROM ${quoteText(replaces.period)}`
  const actions: Action[] = []
  for (const file of files) {
    const share = shareOf(file, replaces.period)
    if (share === 'all') actions.push(...writer.removals([file], true))
    if (share !== 'unknown') continue
    await writer.withRows(snapshot, [file], async (rows) => {
      const found = await withSession(async (session) =>
        session.query(`SELECT 1 FROM (${await rows(session)}) WHERE ${isOfPeriod} LIMIT 1`),
      )
      if (!found.length) return
      const rest = await writer.write(
        fields,
        async (session) => `FROM (${await rows(session)}) WHERE NOT (${isOfPeriod})`,
        true,
      )
      actions.push(...writer.removals([file], true), ...rest)
    })
  }
  return actions
}

/** The actions that put every row of the table under wider `fields`. */
export async function widened(writer: DeltaWriter, snapshot: Snapshot, fields: Field[]): Promise<Action[]> {
  const held = new Set(tableFields(snapshot).map(({ name }) => name))
  const values = fields.map((field) => asField(held.has(field.name) ? quoteName(field.name) : 'NULL', field))
  const actions = writer.removals([...snapshot.files.values()], true)
  for (const bin of binsOf(snapshot.files.values())) {
    const added = await writer.withRows(snapshot, bin, (rows) =>
      writer.write(fields, async (session) => `SELECT ${values.join(', ')} FROM (${await rows(session)})`, true),
    )
    actions.push(...added)
  }
  return actions
}
