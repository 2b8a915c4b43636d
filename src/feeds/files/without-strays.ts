import { quoteText } from '../../core/sql.js'
import { query } from '../../duckdb/memory.js'
import { type FileScan, parsePlace, type ReadContext } from './feed-file.js'
import type { FileRows, PlacedRow } from './file-rows.js'
import { type StrayRow, strayRows, TOTAL } from './stray-rows.js'

/** A scan whose rows all know their origin, less the totals and notes of its files. An API's pages have none. */
export async function withoutStrays(
  { options, reject }: ReadContext,
  scan: FileScan,
  files: AsyncIterable<FileRows<PlacedRow>> | FileRows<PlacedRow>[],
): Promise<FileScan> {
  const strays: StrayRow<PlacedRow>[] = []
  for await (const file of files) if (!scan.file.isPage) strays.push(...(await strayRows(file, options)))
  if (!strays.length) return scan
  const doubts = new Map(strays.map(({ row, doubt }) => [row.origin, doubt]))
  const subtotal = strays.find(({ kind }) => kind === 'subtotal')
  const label = `lower(coalesce(${scan.names.map((_, column) => `c${column}::VARCHAR`)}))`
  const subtotals = `SELECT origin FROM ${scan.from} WHERE regexp_matches(${label}, ${quoteText(TOTAL.source)})`
  if (subtotal) for (const { origin } of await query(subtotals)) doubts.set(origin!, subtotal.doubt)
  for (const [origin, doubt] of doubts) if (doubt) reject(parsePlace(origin), doubt)
  return { ...scan, from: `(FROM ${scan.from} WHERE origin NOT IN (${[...doubts.keys()].map(quoteText)}))` }
}
