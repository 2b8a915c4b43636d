import { messageOf } from '../core/errors.js'
import { redact } from '../core/redaction.js'
import { counted, formatCount } from '../core/wording.js'
import type { TopicTable } from '../operations/shared/topic-table.js'
import { type Difference, DIFFERENCES, type Example } from '../operations/verify/findings.js'
import { formatTable } from './output.js'

export const countDifferences = (rows: Record<Difference, number>): string[] =>
  DIFFERENCES.flatMap((kind) => (rows[kind] ? `${formatCount(rows[kind])} ${kind}` : []))

export function formatExamples(examples: Example[]): string {
  const cells = examples.map(({ difference, row, columns = [] }) => [
    difference,
    JSON.stringify(row),
    columns.join(', '),
  ])
  return formatTable(['FOR EXAMPLE', 'ROW', 'COLUMNS'], cells)
}

export const rowsAgreeing = (count: number): string => `${counted(count, 'row')} ${count === 1 ? 'agrees' : 'agree'}`

export type Report<Found> = { table: string; topic: string } & (Found | { result: 'failed'; error: string })

/** One table's failure is its own report, so that the others are still compared. */
export async function reportOn<Found>(
  { context, loader, topic }: TopicTable,
  compare: Promise<Found>,
): Promise<Report<Found>> {
  const found = await compare.catch((error: unknown) => {
    context.signal.throwIfAborted()
    return { result: 'failed' as const, error: redact(messageOf(error)) }
  })
  return { table: loader.name, topic, ...found }
}
