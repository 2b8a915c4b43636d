// What vendors send in place of a file, or beside it, must not load as rows or as an empty period.

import { foldName } from '../../core/column-names.js'
import { filled } from './cell-forms.js'
import { BadFile, type FileContents, type ReadContext } from './feed-file.js'

const APOLOGY =
  /\b(sorry|unavailable|not (yet )?(ready|found|available)|no (data|records|results|rows)|try (again|later)|maintenance|rate limit|unauthori[sz]ed|forbidden|denied|too many requests|timed? ?out)\b|(^|(server|an) )error(\W*$|[:.!]| \d| (occurred|has))/i
const ERROR_TEXT = /^(err(or)?s?([_A-Z].*)?|message|msg|details?|fault|exception|reason|status_?code)$/i
const ERROR_FACT =
  /^((status|http)?_?(code|status)|title|body|type|instance|success|ok|timestamp|path|retry.*|(request|trace|correlation)_?id|.*_url)$/i
/** A message is this short. */
const [FEW_ROWS, FEW_NAMES] = [3, 3]
const IDENTIFIER = /^[a-z_]\w*$/

export const isApology = (text: string): boolean => APOLOGY.test(text)

export const isSentence = (text: string): boolean => /\S( \S+){2} |\p{L}{4}\.$|[!\u3002]$/u.test(text)

function isMessage(
  { names, rows, mayBeProse }: FileContents,
  isColumn: (name: string) => boolean,
  columnCount: number,
): boolean {
  if (rows > FEW_ROWS) return false
  const isErrorObject =
    (names.length < columnCount || names.some((name) => ERROR_TEXT.test(name) && !isColumn(name))) &&
    names.length > 0 &&
    names.every((name) => ERROR_TEXT.test(name) || ERROR_FACT.test(name))
  const isWorded = names.some((name) => isApology(name) || isSentence(name))
  // With no row under it, a line is a header only if it plainly is one.
  const isText = rows
    ? mayBeProse && isWorded
    : (names.length <= FEW_NAMES && isWorded) || (mayBeProse && !names.every((name) => IDENTIFIER.test(name)))
  return (rows <= 1 && isErrorObject) || (rows > 0 && !names.length) || (Boolean(isText) && !names.some(isColumn))
}

/**
 * A file's only row is no row if it says little but a sentence. Nor are its rows, if the first has words wherever
 * the table has figures; one such column of several rows may only have turned to text, unless the row is a sentence.
 */
function isMessageRow({ names, rows, firstRow = [] }: FileContents, holdsFigures: (name: string) => boolean): boolean {
  const cells = filled(firstRow)
  const figures = filled(firstRow.filter((_, column) => holdsFigures(names[column] ?? '')))
  const isExcuse =
    cells.length < FEW_NAMES && cells.some((cell) => isApology(cell) && (cell.includes(' ') || cells.length === 1))
  const isRemark = cells.length === 1 && names.length > 1 && isSentence(cells[0]!)
  const isWorded = names.length > 1 && figures.length > 0 && !figures.some((cell) => /\d/.test(cell))
  if (rows === 1) return isExcuse || isRemark || isWorded
  return rows > 1 && isWorded && (figures.length > 1 || cells.some((cell) => isApology(cell) || isSentence(cell)))
}

/**
 * Throws unless each file of a period plainly holds rows of its table. Until the table has columns to compare
 * with, the period's largest file stands for it.
 */
export function checkContents(
  { files, options, isColumn, holdsFigures }: ReadContext,
  contents: FileContents[],
  columnCount: number,
  whyBad: (file: number) => string | undefined,
): void {
  const largest = contents.reduce((most, each) => (each.rows > most.rows ? each : most), contents[0]!)
  const shared = new Set(largest?.names.map(foldName))
  for (const each of contents) {
    const { file, names, rows } = each
    const { label, format, isPage } = files[file]!
    const reason = rows ? undefined : whyBad(file)
    if (reason) throw new BadFile(label, `it has no good row: in the first, ${reason}. The period keeps its rows.`)
    if (isPage) continue
    const common = names.filter(
      (name) => isColumn(name) || ((!columnCount || each !== largest) && shared.has(foldName(name))),
    )
    // A manifest or a message shares a name or two by chance. A row has figures under them, or more of the columns.
    const hasFigures = common.some((name) => /\d/.test(each.firstRow?.[names.indexOf(name)] ?? ''))
    const isSlight = !rows || (rows <= FEW_ROWS && !hasFigures && common.length * 2 < columnCount)
    const needed = isSlight ? (names.length + 1) / 2 : format === 'json' && rows === 1 ? names.length / 2 : 1
    if (common.length < Math.min(needed, names.length) || isMessage(each, isColumn, columnCount))
      throw new BadFile(
        label,
        "it does not have the table's columns, and may be an error message or a manifest. The period keeps its rows. List the file under the table's ignore, or its columns under columns if it does hold rows.",
      )
    if (!options.firstRow && isMessageRow(each, holdsFigures))
      throw new BadFile(
        label,
        "its first row may be a message. The period keeps its rows. Set the table's firstRow to data if it is a row.",
      )
  }
}
