import { type Difference, DIFFERENCES, type Example } from '../operations/verify/findings.js'
import { formatCount, formatTable } from './output.js'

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
