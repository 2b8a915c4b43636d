import { z } from 'zod'
import { text } from './values.js'

const MAX_STARS = 4

const columnNames = z.array(
  text.refine((name) => name.split('*').length <= MAX_STARS + 1, `expected at most ${MAX_STARS} stars`),
)

/** What `tables`, `tableDefaults` and a sync's table take to choose, protect and name columns. */
export const shapingOptions = {
  include: columnNames.min(1).optional().describe('The only columns that are written'),
  exclude: columnNames.optional().describe('Columns that are never written: names, paths such as a.b, or patterns'),
  hash: columnNames.optional().describe('Columns that are written as their HMAC-SHA-256 under hashKey'),
  where: text.max(100_000).optional().describe("Which rows to keep, in DuckDB's SQL over the source's columns"),
  rename: z.record(text, text).optional().describe("The source's name for a column, and the table's"),
  naming: z.literal('snake_case').optional(),
  addColumns: z
    .record(z.string().regex(/^\p{L}[\p{L}\p{N}_]{0,127}$/u), text, {
      error: ({ code }) => (code === 'invalid_key' ? 'expected a name of letters, digits and _' : undefined),
    })
    .optional()
    .describe('Constants, such as "{database}", that join the key and let topics share a table'),
}
