import { quoteName } from '../core/sql.js'
import type { CursorRun } from './cursors/cursor-run.js'
import type { CursorCall } from './query/cursor-rules.js'
import { droppedRows } from './query/dropped-rows.js'
import type { Expression, TableRef } from './query/syntax.js'
import type { Sandbox } from './sandbox.js'
import { type ExternalColumn, type ExternalTable, PART_COLUMN } from './tables/external-table.js'

/** One `ext_onelake` call. Calls that name the same table share it. */
export interface Use {
  name: string
  table: ExternalTable
  /** The table as it is when this is first called. */
  reopen(): Promise<ExternalTable>
}

/** How the query around a call names the call's columns. */
function namer({ alias, column_name_alias: names }: TableRef, { table }: Use): (column: ExternalColumn) => string {
  return (column) =>
    [...(alias ? [alias] : []), names?.[table.columns.indexOf(column)] ?? column.name].map(quoteName).join('.')
}

/**
 * Gives each `ext_onelake` call a macro of its own, with the rows that this call should see. Returns what to put in
 * front of each call in the query: the macro's schema or, for an `is_new` that tests rows, the test.
 */
export async function defineCalls(
  sandbox: Sandbox,
  uses: Map<TableRef, Use>,
  runs: Map<CursorCall, CursorRun>,
): Promise<Map<Expression, string>> {
  const prefixes = new Map<Expression, string>()
  const rows = new Map<TableRef, string>()
  const isNarrowed = (ref: TableRef): boolean =>
    [...runs.keys()].some((call) => call.table === ref && call.narrowsTable)
  const followed = new Set([...runs.keys()].map((call) => uses.get(call.table)!.table))
  // Whole uses come first, since a table that is fetched once must not be cut to one cursor's window.
  for (const [ref, { table }] of uses) {
    if (!followed.has(table)) continue
    const isShared = [...uses].some(([other, use]) => other !== ref && use.table === table)
    if (!isNarrowed(ref)) rows.set(ref, await table.rows(table.parts()))
    else if (isShared) await table.rows([])
  }
  for (const [{ call, table: ref, narrowsTable }, run] of runs) {
    const newRows = await run.newRows()
    if (narrowsTable) rows.set(ref, newRows)
    else prefixes.set(call, `${await run.test(newRows, namer(ref, uses.get(ref)!))} AND `)
  }
  // The other tables are taken last. An earlier snapshot could lack the partner of a new row, which a join would drop.
  for (const [ref, use] of uses) {
    if (followed.has(use.table)) continue
    const table = followed.size ? await use.reopen() : use.table
    rows.set(ref, await table.rows(table.parts()))
  }
  for (const [index, [ref, query]] of [...rows].entries()) {
    await sandbox.run(`CREATE SCHEMA table_${index};
      CREATE MACRO table_${index}.ext_onelake(_sync_source, _sync_table, _sync_schema := NULL)
      AS TABLE SELECT * EXCLUDE (${PART_COLUMN}) FROM (${query})`)
    prefixes.set(ref.function!, `table_${index}.`)
  }
  // The work is done by now. Naming the column lets DuckDB say so if it is ambiguous.
  await sandbox.run('CREATE MACRO is_new(name, value) AS value IS NULL OR true')
  return prefixes
}

/** Tells each cursor whose rows a join may drop how to find them. `query` has the `prefixes` in it. */
export async function watchJoins(
  sandbox: Sandbox,
  query: string,
  prefixes: Map<Expression, string>,
  uses: Map<TableRef, Use>,
  runs: Map<CursorCall, CursorRun>,
): Promise<void> {
  if (uses.size < 2) return
  const isOnlyTable = new Set([...uses.values()].map(({ name }) => name)).size === 1
  for (const [{ table: ref }, run] of runs) {
    const [schema, alias] = [prefixes.get(ref.function!)!.slice(0, -1), ref.alias ?? PART_COLUMN]
    await run.awaitPartners(namer({ ...ref, alias }, uses.get(ref)!), (candidates) =>
      droppedRows(sandbox, query, { ...candidates, schema, alias, isOnlyTable }),
    )
  }
}
