import { createWriteStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { SHOP, type ShopTable } from './shop.js'

/** What a source table holds after its changes: by id, each row's values as text. */
export interface SourceTable {
  table: ShopTable
  changes: number
  /** Its changes, and the tombstone after each delete. */
  records: number
  columns: string[]
  rows: Map<number, (string | null)[]>
}

const LINES_PER_WRITE = 2000

function* linesOf(source: SourceTable, random: () => number): Generator<string> {
  const { table, rows } = source
  const line = (id: number, payload: string | null): string =>
    `${JSON.stringify({ topic: table.topic, partition: 0, offset: source.records++, key: `{"id":${id}}`, payload })}\n`
  let [text, lastId] = ['', 0]
  for (let change = 1; change <= source.changes; change++) {
    const [roll, oldId] = [random(), Math.ceil(random() * lastId)]
    const op = roll < 0.6 || !rows.has(oldId) ? 'c' : roll < 0.95 ? 'u' : 'd'
    const id = op === 'c' ? ++lastId : oldId
    const cells = Object.entries(table.draw(random))
    const row: Record<string, unknown> = { id }
    for (const [name, [sent]] of cells) row[name] = sent
    if (op === 'd') rows.delete(id)
    else
      rows.set(
        id,
        cells.map(([, [, shown]]) => shown),
      )
    const images = op === 'd' ? { before: { id }, after: null } : { before: null, after: row }
    text += line(id, JSON.stringify({ ...images, source: { connector: 'postgresql', ts_ms: Date.now() }, op }))
    if (op === 'd') text += line(id, null)
    if (change % LINES_PER_WRITE && change < source.changes) continue
    yield text
    text = ''
  }
}

/** Writes Debezium's inserts, updates and deletes for the shop as `kcat -J` would, and returns what its tables hold. */
export async function generateChangeLog(file: string, changes: number): Promise<SourceTable[]> {
  let state = 1
  const random = (): number => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647
  // Rounding the running total, and not each share, makes the shares add up.
  const changesBefore = (index: number): number =>
    Math.round(SHOP.slice(0, index).reduce((sum, { share }) => sum + changes * share, 0))
  const sources = SHOP.map((table, index): SourceTable => ({
    table,
    changes: changesBefore(index + 1) - changesBefore(index),
    records: 0,
    columns: Object.keys(table.draw(random)),
    rows: new Map(),
  }))
  function* lines(): Generator<string> {
    for (const source of sources) yield* linesOf(source, random)
  }
  await pipeline(lines, createWriteStream(file))
  return sources
}
