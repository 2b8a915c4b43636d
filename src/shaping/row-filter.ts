import { messageOf, SyncError } from '../core/errors.js'
import { shortHash } from '../core/hash.js'
import { foldName } from '../core/column-names.js'
import { getOrAdd } from '../core/once.js'
import { nameList, quoteText } from '../core/sql.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { withSession } from '../duckdb/engine.js'
import { objectsIn } from '../duckdb/syntax-tree.js'

/** A table's `where`, ready to stand in a query. */
export interface RowFilter {
  /** The source columns that it reads. */
  names: string[]
  /** SQL that is true or false, never null. `valueOf` gives each column's SQL, or nothing if no row has it. */
  matches(valueOf: (name: string) => string | undefined): string
}

interface Node {
  class?: string
  column_names?: string[]
  function_name?: string
  lhs?: Node
}

/** SQL spells these like columns. */
const CLOCK = /^(current_(date|time|timestamp)|localtime(stamp)?)$/i
const UNSTEADY = 'Its answer must depend on the row alone, or the table would depend on when it was loaded'

const compiled = new Map<string, Promise<RowFilter>>()

const nodesIn = objectsIn<Node>

async function compile(where: string): Promise<RowFilter> {
  const refuse = (cause: string): never => {
    throw new SyncError('USAGE', `${cause}.`)
  }
  return withSession(async (session) => {
    const [parsed] = await session.query(`SELECT json_serialize_sql(${quoteText(`SELECT 1 WHERE ${where}`)}) AS tree`)
    const { error_message: mistake, statements } = JSON.parse(parsed!.tree!)
    if (mistake) refuse(`${mistake}. It is a condition in DuckDB's dialect`)
    const nodes = nodesIn(statements[0].node.where_clause)
    if (statements.length > 1 || nodes.some((node) => ['SUBQUERY', 'STAR'].includes(node.class!)))
      refuse('It can read only named columns of the row')
    const parameters = nodes.flatMap(({ lhs }) => nodesIn(lhs)).flatMap((node) => node.column_names ?? [])
    const paths = nodes.flatMap(({ column_names: path }) => (path ? [path] : []))
    const nested = paths.find((path) => path.length > 1)
    if (nested) refuse(`A nested value is JSON text: write (${nested[0]} ->> '$.${nested.slice(1).join('.')}')`)
    // DuckDB parses JSON's -> as a lambda, whose left side is then a column after all.
    const isParameter = (name: string): boolean => parameters.includes(name) && /\blambda\b/i.test(where)
    const names = [...new Map(paths.flat().map((name) => [foldName(name), name])).values()].filter(
      (name) => !isParameter(name),
    )
    const called = nodes.flatMap((node) => node.function_name ?? []).map(quoteText)
    const [unsteady] = await session.query(`SELECT function_name AS name FROM duckdb_functions()
      WHERE stability <> 'CONSISTENT' AND function_name IN (${["''", ...called].join(', ')})`)
    const changing = unsteady?.name ?? names.find((name) => CLOCK.test(name))
    if (changing) refuse(`It uses ${changing}. ${UNSTEADY}`)

    // In a macro the columns are parameters, so they cannot be taken for those of the query around it.
    const macro = `memory.main.where_${shortHash(where, 16)}`
    await session.run(`CREATE MACRO ${macro}(${nameList(names)}) AS (${where}\n)`)
    return {
      names,
      matches: (valueOf) => `(${macro}(${names.map((name) => valueOf(name) ?? 'NULL').join(', ')}) IS TRUE)`,
    }
  })
}

/** Runs `work`, which evaluates the table's `where`, and words its failures without the value that caused them. */
export async function withFilter<T>(settings: TableSettings, work: (filter: RowFilter) => Promise<T>): Promise<T> {
  const where = settings.where!
  const failed = (cause: string): SyncError =>
    new SyncError('USAGE', `The where of ${qualifiedName(settings.table)} cannot be used. ${cause}`)
  const filter = await getOrAdd(compiled, where, () => compile(where)).catch((error: unknown) => {
    throw failed(messageOf(error).split('\n')[0]!)
  })
  try {
    return await work(filter)
  } catch (error) {
    const [line] = messageOf(error).split('\n')
    if (/^(Binder|Catalog) Error/.test(line!))
      throw failed(`${line}.${settings.hash.length ? ' A hashed column is text there: write salary::INT.' : ''}`)
    if (!/^(Conversion|Invalid Input|Out of Range) Error/.test(line!)) throw error
    throw failed('A row has a value that it cannot convert. Compare like with like, or say what to do with TRY_CAST.')
  }
}
