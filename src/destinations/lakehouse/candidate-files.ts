import type { TextFilter } from '../../core/destination.js'
import { quoteText, type SqlSession } from '../../core/sql.js'
import type { AddFile } from '../../delta/actions.js'
import type { DeltaField } from '../../delta/schema.js'
import { rangeOf } from '../../delta/statistics.js'
import type { KeyMatch } from '../../modes/merge-sql.js'

interface Comparison {
  type: string
  /** SQL that is true unless `key` lies past the file's `greatest`. */
  isWithin: string
}

const EXACT = 'key <= greatest'
/** How the statistics of each type compare with keys. Writers cut text short, and times at the millisecond or second. */
const COMPARISONS: Record<string, Comparison> = {
  short: { type: 'BIGINT', isWithin: EXACT },
  integer: { type: 'BIGINT', isWithin: EXACT },
  long: { type: 'BIGINT', isWithin: EXACT },
  date: { type: 'DATE', isWithin: EXACT },
  timestamp: { type: 'TIMESTAMPTZ', isWithin: 'key < greatest + INTERVAL 1 SECOND' },
  string: { type: 'VARCHAR', isWithin: 'left(key, length(greatest)) <= greatest' },
}

/** The files whose range in one column takes in one of the values. The nearest value from each range's start decides. */
async function inRange(session: SqlSession, files: AddFile[], field: DeltaField, values: string): Promise<AddFile[]> {
  const comparison = typeof field.type === 'string' ? COMPARISONS[field.type] : undefined
  const ranges = files.map((file) => rangeOf(file, field.name))
  if (!comparison || ranges.every(({ least }) => least === undefined)) return files
  const { type, isWithin } = comparison
  const listed = quoteText(JSON.stringify(ranges.map((range, number) => ({ ...range, number }))))
  const shape = '[{"number": "INTEGER", "least": "VARCHAR", "greatest": "VARCHAR", "mayHoldNulls": "BOOLEAN"}]'
  const found = await session.query(`WITH
    keys AS MATERIALIZED (SELECT CAST(key AS ${type}) AS key FROM (${values}) AS v(key)),
    ranges AS (SELECT * REPLACE (TRY_CAST(least AS ${type}) AS least, TRY_CAST(greatest AS ${type}) AS greatest)
      FROM (SELECT unnest(from_json(${listed}, '${shape}'), recursive := true)))
    SELECT number FROM ranges ASOF LEFT JOIN keys ON least <= key
    WHERE least IS NULL OR greatest IS NULL OR ${isWithin} OR (mayHoldNulls AND EXISTS (FROM keys WHERE key IS NULL))`)
  return found.map(({ number }) => files[Number(number)]!)
}

/** The files that may hold one of the staged rows' keys, as far as their statistics tell. */
export async function filesWithKeys(
  session: SqlSession,
  files: AddFile[],
  fields: DeltaField[],
  staged: string,
  { columns }: KeyMatch,
): Promise<AddFile[]> {
  let left = files
  for (const { name, value } of columns) {
    const field = fields.find((each) => each.name === name)!
    left = await inRange(session, left, field, `SELECT ${value} FROM ${staged} AS s`)
  }
  return left
}

/** The files that may hold rows which pass a filter. */
export async function filesWithValues(
  session: SqlSession,
  files: AddFile[],
  fields: DeltaField[],
  only: TextFilter,
): Promise<AddFile[]> {
  let left = files
  for (const field of fields.filter(({ name }) => Object.hasOwn(only, name)))
    left = await inRange(
      session,
      left,
      field,
      `SELECT unnest([${[only[field.name]!].flat().map(quoteText).join(', ')}])`,
    )
  return left
}

/** The files that may hold a text in a column. */
export function filesWithText(files: AddFile[], column: string, text: string): AddFile[] {
  return files.filter((file) => {
    const { least, greatest } = rangeOf(file, column)
    if (least === undefined || greatest === undefined) return true
    // Bounds are in the order of UTF-8 bytes, which is not JavaScript's.
    const order = (bound: string): number => Buffer.compare(Buffer.from(text), Buffer.from(bound))
    return order(least) >= 0 && (order(greatest) <= 0 || text.startsWith(greatest))
  })
}
