import { quoteText } from '../../core/sql.js'
import { withSession } from '../../duckdb/engine.js'
import { type FilePart, parsePlace, type ReadContext } from './file-part.js'
import type { FileRows, PlacedRow } from './file-rows.js'
import { strayRows, SUBTOTAL } from './stray-rows.js'

/** A part whose rows all know their origin, less the totals and notes of its files. An API's pages have none. */
export async function withoutStrays(
  { options, reject }: ReadContext,
  part: FilePart,
  files: AsyncIterable<FileRows<PlacedRow>> | FileRows<PlacedRow>[],
): Promise<FilePart> {
  const doubts = new Map<string, string | undefined>()
  for await (const file of files)
    for (const { row, doubt } of part.file.isPage ? [] : await strayRows(file, options)) doubts.set(row.origin, doubt)
  if (!doubts.size) return part
  const label = `lower(coalesce(${part.names.map((_, column) => `c${column}::VARCHAR`)}))`
  const subtotals = `SELECT origin FROM ${part.from} WHERE regexp_matches(${label}, ${quoteText(SUBTOTAL.source)})`
  const lastDoubt = [...doubts.values()].at(-1)
  for (const { origin } of await withSession((session) => session.query(subtotals))) doubts.set(origin!, lastDoubt)
  for (const [origin, doubt] of doubts) if (doubt) reject(parsePlace(origin), doubt)
  return { ...part, from: `(FROM ${part.from} WHERE origin NOT IN (${[...doubts.keys()].map(quoteText)}))` }
}
