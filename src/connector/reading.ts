import { Reader, type OpenResult } from '../read/reader.js'
import type { Services } from './services.js'

export type JsonValue = null | boolean | number | string | JsonValue[] | { [name: string]: JsonValue }

/** A row as `read` prints it: decimals, timestamps, binary and integers past 2^53 are exact strings. */
export type Row = Record<string, JsonValue>

/** The marks need only the destination's lake, and never wake its warehouse. */
async function openReader(services: Services): Promise<Reader> {
  return new Reader(services, await services.lake(services.connector.destination))
}

export async function withReader<T>(services: Services, work: (reader: Reader) => Promise<T>): Promise<T> {
  const reader = await openReader(services)
  try {
    return await work(reader)
  } finally {
    await reader.close()
  }
}

/**
 * Runs a query over the connector's external sources, and streams its rows. The `is_new` marks advance when the loop
 * has taken the last row and asks for another; leaving it early, or an error, leaves them alone.
 */
export async function* readRows(
  services: Services,
  sql: string,
  { preview = false }: { preview?: boolean } = {},
): AsyncGenerator<Row> {
  const { jsonLines } = await import('../read/outputs/lines.js')
  const reader = await openReader(services)
  let result: OpenResult | undefined
  try {
    result = await reader.open(sql, { preview })
    for await (const text of jsonLines(result))
      for (const line of text.slice(0, -1).split('\n')) yield JSON.parse(line) as Row
    await result.advance()
  } finally {
    await result?.close()
    await reader.close()
  }
}
