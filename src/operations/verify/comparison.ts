import { storedOrder } from '../../changes/order/change-order.js'
import { query } from '../../duckdb/memory.js'
import { editedKeys } from '../shared/edits.js'
import { ComparisonSql, type Sides } from './comparison-sql.js'
import { type Comparison, type Difference, DIFFERENCES, type Example, EXAMPLES } from './findings.js'
import { inBuckets } from '../shared/buckets.js'
import type { TopicTable } from '../shared/topic-table.js'
import { countOf, type ScratchFolder } from '../shared/scratch-sql.js'

const MOST_BUCKET_BYTES = 64 * 2 ** 20

/** Compares a bucket of the keys at a time, so that memory does not grow with the table. */
export async function compare(target: TopicTable, folder: ScratchFolder, sides: Sides): Promise<Comparison> {
  const { connector, context } = target
  const sql = new ComparisonSql(sides)
  const edited = await editedKeys(target, sides.checkpoint, folder, sql.allKeys())
  const rows = {
    equal: 0,
    missing: 0,
    extra: 0,
    different: 0,
    duplicate: 0,
    partly: 0,
    uncovered: 0,
    changing: 0,
    pruned: 0,
    earlier: 0,
    imported: 0,
  }
  const examples = new Map(DIFFERENCES.map((kind) => [kind, [] as string[]]))
  const total =
    (await countOf(sides.actual.relation)) +
    sides.spool.rows +
    sides.changing.rows +
    (edited ? await countOf(edited) : 0)
  const mayHaveRepeats = !sides.isWhole && storedOrder(sides.checkpoint)?.repeats?.length
  const originals = mayHaveRepeats ? await folder.save(sql.originals()) : undefined
  const split = sql.split(Math.min(MOST_BUCKET_BYTES, connector.batch.memory / 2))
  for await (const bucket of inBuckets(folder, [...sql.relations(), ...(edited ? [edited] : [])], total, split)) {
    context.signal.throwIfAborted()
    for (const found of [...(await query(sql.findings(bucket, originals))), ...(await query(sql.duplicates(bucket)))]) {
      const kind = found.finding as Difference
      rows[kind] += Number(found.n)
      const more = JSON.parse(found.examples ?? 'null') as string[] | null
      if (more) examples.set(kind, [...examples.get(kind)!, ...more].toSorted().slice(0, EXAMPLES))
    }
  }
  const exampleOf = (difference: Difference, text: string): Example => {
    const { row, columns } = JSON.parse(text) as Example
    return { difference, row, ...(columns && { columns }) }
  }
  return { rows, examples: [...examples].flatMap(([kind, texts]) => texts.map((text) => exampleOf(kind, text))) }
}
