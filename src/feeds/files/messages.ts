// What vendors send in place of a file, or beside it, must not load as rows or as an empty period.

import { foldName } from '../../core/column-names.js'
import { BadFile, type FileContents, type ReadContext } from './file-part.js'

const APOLOGY =
  /\b(sorry|unavailable|not (yet )?(ready|found|available)|no (data|records|results|rows)|try (again|later)|maintenance|rate limit|unauthori[sz]ed|forbidden|denied|too many requests|timed? ?out)\b|(^|(server|an) )error(\W*$|[:.!]| \d| (occurred|has))/i
const ERROR_TEXT = /^(err(or)?s?([_A-Z].*)?|message|msg|details?|fault|exception|reason)$/i
const ERROR_FACT =
  /^((status|http)?_?(code|status)|title|type|instance|success|ok|timestamp|path|retry.*|(request|trace|correlation)_?id|.*_url)$/i
/** A message is this short. */
const FEW_ROWS = 3

export const isApology = (text: string): boolean => APOLOGY.test(text)

function isMessage({ names, rows }: FileContents, isColumn: (name: string) => boolean): boolean {
  if (rows > FEW_ROWS) return false
  const isErrorObject =
    names.some((name) => ERROR_TEXT.test(name) && !isColumn(name)) &&
    names.every((name) => ERROR_TEXT.test(name) || ERROR_FACT.test(name))
  const isSentence = (name: string): boolean =>
    (isApology(name) && (names.length === 1 || name.includes(' '))) ||
    (!rows && names.length <= 2 && /(\S+ ){3}|[a-z][.!]$/.test(name))
  return (
    (rows <= 1 && isErrorObject) || (rows > 0 && !names.length) || (names.some(isSentence) && !names.some(isColumn))
  )
}

/**
 * Throws unless each file of a period plainly holds rows of its table. `hasColumns` says that the table has some to
 * compare with; until then the period's largest file stands for it.
 */
export function checkContents(
  { files, isColumn }: Pick<ReadContext, 'files' | 'isColumn'>,
  contents: FileContents[],
  hasColumns: boolean,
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
      (name) => isColumn(name) || ((!hasColumns || each !== largest) && shared.has(foldName(name))),
    )
    // A manifest shares a name or two by chance.
    const needed = format === 'json' && rows === 1 ? names.length / 2 : Math.min(names.length, 1)
    if (common.length >= needed && !isMessage(each, isColumn)) continue
    throw new BadFile(
      label,
      "it does not have the table's columns, and may be an error message or a manifest. The period keeps its rows. List the file under the table's ignore, or its columns under columns if it does hold rows.",
    )
  }
}
