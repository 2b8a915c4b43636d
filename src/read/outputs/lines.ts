import { quoteText } from '../../core/sql.js'
import type { Result } from '../reader.js'
import { columnsOf, rowAsJson, streamText } from './stream.js'
import { csvOf, csvText } from './values.js'

/** The result as JSON Lines, some whole lines at a time. */
export async function* jsonLines(result: Result): AsyncGenerator<string> {
  const columns = await columnsOf(result)
  for await (const [lines] of streamText(result, columns, [rowAsJson(columns)])) yield `${lines!.join('\n')}\n`
}

/** The result as CSV with a header, some whole lines at a time. */
export async function* csvLines(result: Result): AsyncGenerator<string> {
  const columns = await columnsOf(result)
  const line = (fields: string[]): string => `concat(${fields.join(", ',', ")})`
  const [names] = await result.sandbox.query(
    `SELECT ${line(columns.map(({ name }) => csvText(quoteText(name))))} AS line`,
  )
  yield `${names!.line}\n`
  const row = line(columns.map(({ value, type }) => csvOf(value, type)))
  // Most readers skip a blank line, which is what a lone null would be.
  for await (const [lines] of streamText(result, columns, [
    columns.length > 1 ? row : `coalesce(nullif(${row}, ''), '""')`,
  ]))
    yield `${lines!.join('\n')}\n`
}
