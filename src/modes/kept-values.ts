import { CONTROL, type TableRows } from '../core/batch.js'
import { OWN } from '../core/column-names.js'
import { RESCUED_SEPARATOR, rescuedEntry, UNAVAILABLE_JSON } from '../core/rescued.js'
import type { MergeDialect } from './dialect.js'

/** What is needed of `MergeSql`. */
interface MergeValues {
  dialect: MergeDialect
  rows: TableRows
  now: string
  held(column: { name: string }): string
  value(column: { name: string }): string
}

/** Longer than any text. */
const THE_REST = 2_000_000_000

/** One step of a query: a note, the values that it passes on, and those that it works out, one to a line. */
function step(note: string, passed: string[], worked: string[], from: string[]): string[] {
  return [`-- ${note}`, `SELECT ${passed.join(', ')},`, ...worked.map(listed(worked.length)), ...from]
}

const listed = (count: number) => (value: string, index: number) => `  ${value}${index < count - 1 ? ',' : ''}`

const inside = (alias: string, lines: string[]): string[] => [
  'FROM (',
  ...lines.map((line) => `  ${line}`),
  `) AS ${alias}`,
]

/**
 * The lines of a query for staged rows that take some columns from the table's earlier row, each with its entry in
 * `_rescued`. That object has one entry to a line, so text functions can find them; JSON ones would cut long values.
 */
export function withKeptValues(
  sql: MergeValues,
  values: Map<string, string>,
  from: string[],
  hasNoEarlierRow: string,
): string[] {
  const { concat, length, lineBreak, position, text } = sql.dialect
  const kept = sql.rows.kept!
  const names = [...values.keys()]
  const aliases = names.map((_, index) => `v${index}`)
  const isKept = (flags: string, name: string): string => `SUBSTRING(${flags}, ${kept.indexOf(name) + 1}, 1) = '1'`
  const linesOf = (json: string): string =>
    `CASE WHEN ${json} IS NULL THEN '' ELSE ${concat(`SUBSTRING(${json}, 2, ${length(json)} - 2)`, "','", lineBreak)} END`

  const flags = sql.value(CONTROL.kept)
  const aliased = (name: string, value: string): string => `${value} AS ${aliases[names.indexOf(name)]}`
  const joined = step(
    'Take unchanged values from the earlier row, and split each _rescued into lines',
    names.filter((name) => !kept.includes(name)).map((name) => aliased(name, values.get(name)!)),
    [
      ...kept.map((name) =>
        aliased(name, `CASE WHEN ${isKept(flags, name)} THEN ${sql.held({ name })} ELSE ${values.get(name)} END`),
      ),
      `${flags} AS kept`,
      `${linesOf(sql.value(OWN.rescued))} AS own_lines`,
      `${concat(lineBreak, linesOf(sql.held(OWN.rescued)))} AS earlier_lines`,
      `CASE WHEN ${hasNoEarlierRow} THEN 1 ELSE 0 END AS is_new`,
    ],
    from,
  )

  const tails = kept.map((name, index) => {
    const start = position(concat(lineBreak, text(rescuedEntry(name, ''))), 'earlier_lines')
    const unavailable = concat(text(`${rescuedEntry(name, UNAVAILABLE_JSON)},`), lineBreak)
    return [
      `CASE WHEN NOT (${isKept('kept', name)}) THEN ''`,
      `WHEN is_new = 1 THEN ${unavailable}`,
      `WHEN ${start} = 0 THEN ''`,
      `ELSE SUBSTRING(earlier_lines, ${start} + 1, ${THE_REST}) END AS tail_${index}`,
    ].join(`\n${' '.repeat(8)}`)
  })
  const found = step(
    'Find the earlier line of each kept column',
    [...aliases, 'own_lines'],
    tails,
    inside('joined', joined),
  )

  const firstLines = kept.map((_, index) => `SUBSTRING(tail_${index}, 1, ${position(lineBreak, `tail_${index}`)})`)
  const added = step(
    'Add those lines to those of the new row',
    aliases,
    [`${concat('own_lines', ...firstLines)} AS all_lines`],
    inside('found', found),
  )

  const entries = `SUBSTRING(all_lines, 1, ${length('all_lines')} - ${RESCUED_SEPARATOR.length})`
  const rescued = `CASE WHEN all_lines = '' THEN NULL ELSE ${concat("'{'", entries, "'}'")} END`
  const results = aliases.map((alias, index) => (names[index] === OWN.rescued.name ? rescued : alias))
  return [`SELECT ${[...results, sql.now].join(', ')}`, ...inside('added', added)]
}
