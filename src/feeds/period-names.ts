import type { FeedTableOptions } from '../config/feed.js'
import { naturalOrder, stemOf } from './file-names.js'
import { BadFile } from './files/feed-file.js'

type DateOrder = 'ymd' | 'dmy' | 'mdy'

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec']
const LANGUAGES = ['de', 'fr', 'es', 'it', 'pt', 'nl', 'sv', 'da', 'nb']
const YEAR = '(?:19|20)\\d\\d'
const MONTH = '(?:0[1-9]|1[0-2])'
const DAY = '(?:0[1-9]|[12]\\d|3[01])'
const NAME =
  '(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)'
const GAP = '[-_. ]'

/** Ways to write a date in a name. `a` and `b` are the day and the month in either order; `c` makes it three such. */
const DATES = [
  `(?<y>${YEAR})${GAP}(?<m>\\d\\d?)${GAP}(?<d>\\d\\d?)`,
  `(?<y>${YEAR})(?<m>${MONTH})(?<d>${DAY})(?=(?:\\d\\d){0,3}(?!\\d))`,
  `(?<a>\\d\\d?)${GAP}(?<b>\\d\\d?)${GAP}(?<y>${YEAR})`,
  `(?<a>${DAY})(?<b>${DAY})(?<y>${YEAR})`,
  `(?<y>${YEAR})${GAP}?(?<m>${NAME})(?:${GAP}?(?<d>\\d\\d?))?`,
  `(?<m>${NAME})${GAP}?(?<d>\\d\\d?),?${GAP}(?<y>${YEAR})`,
  `(?:(?<d>\\d\\d?)${GAP}?)?(?<m>${NAME})${GAP}?(?<y>${YEAR}|\\d\\d)`,
  `(?<y>${YEAR})${GAP}?(?<m>${MONTH}|[QWH]\\d\\d?)`,
  `(?<m>\\d\\d?|[QWH]\\d\\d?)${GAP}(?<y>${YEAR})`,
  `(?<m>Q[1-4])${GAP}?FY(?<y>${YEAR}|\\d\\d)`,
  `(?<a>\\d\\d?)[-.](?<b>\\d\\d?)[-.](?<c>\\d\\d)`,
  `(?<y>${YEAR})`,
].map((date, index) => new RegExp(`(?<!\\d)${date}${index === 1 ? '' : '(?!\\d)'}`, 'i'))
const TIME = /^[-_T ]?(?:[01]\d|2[0-3])(?:[-:.]?[0-5]\d){1,2}(?!\d)|^T?\d\d(?!\d)/
const TWELVE_HOURS = /(\d\d??)((?:[-:._]?\d\d){0,2})[ _]?([AP])M(?![a-z])/i

function dateIn(name: string): RegExpExecArray | undefined {
  for (const pattern of DATES) {
    const found = pattern.exec(name)
    if (found) return found
  }
  return undefined
}

/** The period of a file in a flat folder: the date in its name, with any time after it. */
export function periodInName(name: string, { periodPattern }: FeedTableOptions): string | undefined {
  if (periodPattern) {
    const period = periodPattern.exec(name)?.[1]
    return period && /^[^._]/.test(period) ? period : undefined
  }
  const date = dateIn(name)
  return date && date[0] + (TIME.exec(name.slice(date.index + date[0].length))?.[0] ?? '')
}

/** The period of a file in these folders: the one folder's name, or `2026-10-03` for `2026/10/03` and `year=2026/…`. */
export function periodOfFolders(folders: string[]): string | undefined {
  if (folders.length === 1) return folders[0]
  const parts = folders.map((folder) => /^(?:\w+=)?([\d-]+)$/.exec(folder)?.[1]?.padStart(2, '0'))
  return parts.every(Boolean) && new RegExp(`^${YEAR}`).test(parts[0]!) ? parts.join('-') : undefined
}

let monthsByName: Map<string, string> | undefined

/** `3 Okt 2026` as `3 oct 2026`. Only for a name with a year and no other month, since `out` and `set` are also words. */
function withEnglishMonth(name: string): string {
  const { y, m, a } = dateIn(name)?.groups ?? {}
  if (!y || m || a) return name
  monthsByName ??= new Map(
    LANGUAGES.flatMap((language) =>
      (['short', 'long'] as const).flatMap((month) => {
        const { format } = new Intl.DateTimeFormat(language, { month })
        return MONTHS.map((each, at) => [format(new Date(2000, at)).replace('.', '').toLowerCase(), each] as const)
      }),
    ),
  )
  return name.normalize().replace(/\p{L}+/gu, (word) => monthsByName!.get(word.toLowerCase()) ?? word)
}

/** The name as text before its date, the date year first, and text after it. Undefined if it is no date in this order. */
function partsOf(written: string, order: DateOrder): [string, string, string] | undefined {
  const name = withEnglishMonth(stemOf(written))
  const date = dateIn(name)
  if (!date) return [stemOf(written), '', '']
  const { a, b, c, ...given } = date.groups!
  const parts = { dmy: { d: a, m: b, y: c }, mdy: { m: a, d: b, y: c }, ymd: { y: a, m: b, d: c } }[order]
  const { y, m = '0', d = '0' } = { ...parts, ...given } as Record<string, string | undefined>
  const month = MONTHS.indexOf(m.slice(0, 3).toLowerCase()) + 1 || Number(m.replace(/\D/, ''))
  if (a && (month > 12 || Number(d) > 31 || (order === 'ymd' && !c))) return undefined
  const after = name
    .slice(date.index + date[0].length)
    .replace(TWELVE_HOURS, (_, hour, rest, half) => `${(hour % 12) + (/p/i.test(half) ? 12 : 0)}${rest}`)
  return [name.slice(0, date.index), `${y!.padStart(4, '20')}-${month}-${Number(d)} `, after]
}

/** If all names have a date, it counts before their words: `full_2026-01-05` is older than `delta_2026-01-09`. */
function sortedUnder(names: string[], order: DateOrder): string[] | undefined {
  const parts = names.map((name) => partsOf(name, order))
  if (!parts.every((each) => each !== undefined)) return undefined
  const areDated = parts.every(([, date]) => date)
  const keys = new Map(parts.map((each, at) => [names[at], (areDated ? each[1] : '') + each.join('')]))
  return names.toSorted((a, b) => naturalOrder(keys.get(a)!, keys.get(b)!) || naturalOrder(a, b))
}

/**
 * Names from oldest to newest, by the dates and numbers in them. If their order is in doubt, and `whereItCounts` names
 * the place in which the newest row wins, it throws.
 */
export function inTimeOrder(names: string[], { dateOrder }: FeedTableOptions, whereItCounts?: string): string[] {
  const said = dateOrder && sortedUnder(names, dateOrder)
  const [first, ...others] = said
    ? [said]
    : (['ymd', 'dmy', 'mdy'] as const).map((order) => sortedUnder(names, order)).filter((each) => each !== undefined)
  if (whereItCounts === undefined || (first && others.every((other) => other.join('/') === first.join('/'))))
    return first ?? names.toSorted(naturalOrder)
  throw new BadFile(
    whereItCounts,
    "the dates in its names may have the day or the month first, so it is not clear which is newest. Set the table's dateOrder to dmy or mdy, or write the year first.",
  )
}
