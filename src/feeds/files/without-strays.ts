import { quoteText } from '../../core/sql.js'
import { query } from '../../duckdb/memory.js'
import { type FileScan, parsePlace, type ReadContext } from './feed-file.js'
import type { FileRows, PlacedRow } from './file-rows.js'
import { strayRows, SUBTOTAL } from './stray-rows.js'

/** A scan whose rows all know their origin, less the totals and notes of its files. An API's pages have none. */
export async function withoutStrays(
  { options, reject }: ReadContext,
  scan: FileScan,
  files: AsyncIterable<FileRows<PlacedRow>> | FileRows<PlacedRow>[],
): Promise<FileScan> {
  const doubts = new Map<string, string | undefined>()
  for await (const file of files)
    for (const { row, doubt } of scan.file.isPage ? [] : await strayRows(file, options)) doubts.set(row.origin, doubt)
  if (!doubts.size) return scan
  const label = `lower(coalesce(${scan.names.map((_, column) => `c${column}::VARCHAR`)}))`
  const subtotals = `SELECT origin FROM ${scan.from} WHERE regexp_matches(${label}, ${quoteText(SUBTOTAL.source)})`
  const lastDoubt = [...doubts.values()].at(-1)
  for (const { origin } of await query(subtotals)) doubts.set(origin!, lastDoubt)
  for (const [origin, doubt] of doubts) if (doubt) reject(parsePlace(origin), doubt)
  return { ...scan, from: `(FROM ${scan.from} WHERE origin NOT IN (${[...doubts.keys()].map(quoteText)}))` }
}
