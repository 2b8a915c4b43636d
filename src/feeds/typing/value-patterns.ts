import { keepsDigits } from '../../changes/columns/fitting-sql.js'

export type TypeFamily = 'number' | 'datetime' | 'boolean'
/** The values of the `decimalSeparator` and `dateOrder` settings. */
export type Convention = '.' | ',' | 'dmy' | 'mdy'

/** One way to write values of a family. */
export interface ValuePattern {
  family: TypeFamily
  /** Matches a whole cell, and means the same to JavaScript and to DuckDB. */
  pattern: string
  /** SQL for a matching cell: a number's plain text, a TIMESTAMP or a BOOLEAN. NULL if it is none after all. */
  read(cell: string): string
  /** Set where another form reads the same cells otherwise. */
  convention?: Convention
  hasExponents?: boolean
  /** Digits and a point, as programs write numbers. */
  isPlain?: boolean
  /** Takes `(5)` and `5-` for negative. */
  isLedger?: boolean
  /** ISO 8601, which is a time even where JSON gives it as text. */
  isIso?: boolean
  /** Only for a column that is known to be of this family. */
  needsType?: boolean
}

const SPACE = '[ \u00a0\u202f]'
const MINUS = '[-\u2212]'

/** With thousands separators. Leading zeros and a plus mark an identifier. */
function formattedNumber(mark: '.' | ',', separator: string, isLedger = false): ValuePattern {
  const grouped = [`[${separator}]`, SPACE, "['\u2019]"].map((each) => `[1-9]\\d{0,2}(?:${each}\\d{3})+`)
  const digits = `(?:(?:0|[1-9]\\d*|${grouped.join('|')})(?:[${mark}]\\d+)?|[${mark}]\\d+)`
  return {
    family: 'number',
    pattern: `${SPACE}*(?:${MINUS}?${digits}${isLedger ? `|${digits}-|\\(${digits}\\)` : ''})${SPACE}*`,
    isLedger,
    convention: mark,
    read(cell) {
      const plain = `regexp_replace(replace(regexp_replace(${cell}, '[^0-9${mark}]', '', 'g'), ',', '.'), '^\\.', '0.')`
      const sign = `CASE WHEN regexp_matches(${cell}, '${MINUS}|\\(') THEN '-' ELSE '' END`
      const isAddress = `regexp_full_match(${cell}, '[12]?\\d?\\d(\\.[12]\\d\\d){3}')`
      return `CASE WHEN NOT ${isAddress} THEN ${sign} || ${plain} END`
    },
  }
}

const YEAR = '(?:[1-9]\\d{3}|0001)'
const SECONDS = '[0-5]\\d(?:\\.\\d{1,6}0*)?'
const ISO_DAY = `${YEAR}-\\d\\d-\\d\\d`
const ISO_TIME = `[T ]\\d\\d:\\d\\d:${SECONDS}`
const MONTH_NAME = '[A-Za-z]{3,9}'

/** A day in any of strptime's `formats`, whose separators all count as spaces, then perhaps a time and an offset. */
function formattedTime(day: string, formats: string[], traits: Partial<ValuePattern> = {}): ValuePattern {
  const zone = '(?:Z| ?UTC| ?([+-])([01]\\d)(?::?([0-5]\\d))?)?'
  const pattern = ` *(${day})(?:(?:T|,? )([01]?\\d|2[0-3]):([0-5]\\d)(?::(${SECONDS}))?(?: ?([AaPp])[Mm])?${zone})? *`
  const number = (group: string, type = 'INTEGER'): string => `coalesce(TRY_CAST(p.${group} AS ${type}), 0)`
  const hours = `CASE lower(p.half) WHEN '' THEN ${number('h')} WHEN 'a' THEN ${number('h')} % 12 ELSE ${number('h')} % 12 + 12 END`
  const offset = `(${number('zh')} * 60 + ${number('zm')}) * CASE p.sign WHEN '-' THEN -1 ELSE 1 END`
  const moment = `try_strptime(regexp_replace(p.day, '[-/., ]+', ' ', 'g'), [${formats.map((each) => `'${each}'`).join(', ')}])
    + to_minutes(${hours} * 60 + ${number('m')} - ${offset}) + to_microseconds((${number('s', 'DECIMAL(8,6)')} * 1000000)::BIGINT)`
  const groups = "['day', 'h', 'm', 's', 'half', 'sign', 'zh', 'zm']"
  return {
    family: 'datetime',
    pattern,
    read: (cell) => `list_transform([regexp_extract(${cell}, '^${pattern}$', ${groups})], lambda p: ${moment})[1]`,
    ...traits,
  }
}

const PLAIN_NUMBER: ValuePattern = {
  family: 'number',
  pattern: '-?(?:0|[1-9]\\d*)(?:\\.\\d+)?',
  read: (cell) => cell,
  convention: '.',
  isPlain: true,
}

/** The quickest to read come first, and of forms that fit equally well the first is taken. */
export const PATTERNS: ValuePattern[] = [
  PLAIN_NUMBER,
  formattedNumber('.', ','),
  formattedNumber(',', '.'),
  formattedNumber('.', ',', true),
  formattedNumber(',', '.', true),
  {
    family: 'number',
    // `12E3` is more often a code than a number.
    pattern: '-?(?:0|[1-9]\\d*)(?:\\.\\d+(?:[eE][+-]?\\d{1,3})?|[eE][+-]\\d{1,3}|e\\d{1,2})?',
    read: (cell) => `CASE WHEN ${keepsDigits(cell, `TRY_CAST(${cell} AS DOUBLE)`)} THEN ${cell} END`,
    convention: '.',
    hasExponents: true,
  },
  {
    family: 'datetime',
    pattern: `${ISO_DAY}(?:${ISO_TIME}Z?)?`,
    isIso: true,
    read: (cell) => `TRY_CAST(${cell} AS TIMESTAMP)`,
  },
  {
    family: 'datetime',
    pattern: `${ISO_DAY}${ISO_TIME}[+-][01]\\d:[0-5]\\d`,
    isIso: true,
    read: (cell) =>
      `TRY_CAST(${cell}[:-7] AS TIMESTAMP) - to_minutes(${cell}[-6:-4]::INTEGER * 60 + (${cell}[-6] || ${cell}[-2:])::INTEGER)`,
  },
  formattedTime(ISO_DAY, ['%Y %m %d'], { isIso: true }),
  formattedTime(`${YEAR}[-/.]\\d\\d?[-/.]\\d\\d?`, ['%Y %m %d']),
  formattedTime(`\\d\\d?[-/.]\\d\\d?[-/.]${YEAR}`, ['%d %m %Y'], { convention: 'dmy' }),
  // Nobody puts the month first between dots.
  formattedTime(`\\d\\d?[-/]\\d\\d?[-/]${YEAR}`, ['%m %d %Y'], { convention: 'mdy' }),
  formattedTime(`(?:\\d\\d?[- ]${MONTH_NAME}|${MONTH_NAME}\\.? \\d\\d?),?[- ]${YEAR}`, [
    '%d %b %Y',
    '%d %B %Y',
    '%b %d %Y',
    '%B %d %Y',
  ]),
  formattedTime(`${YEAR}\\d{4}`, ['%Y%m%d'], { needsType: true }),
  {
    family: 'boolean',
    pattern: ' *(?:true|false|True|False|TRUE|FALSE) *',
    read: (cell) => `contains(lower(${cell}), 't')`,
  },
  // As databases export them.
  {
    family: 'boolean',
    pattern: '[tf10]',
    read: (cell) => `${cell} IN ('t', '1')`,
    needsType: true,
  },
]

/** A number with this many decimals, written just as a table gives it back. */
export const exactNumber = (scale: number): ValuePattern => ({
  family: 'number',
  pattern: scale ? `-?(?:0|[1-9]\\d*)\\.\\d{${scale}}` : '0|-?[1-9]\\d*',
  read: (cell) => cell,
})

/** Those in which two texts are never one value. */
export const KEY_PATTERNS: ValuePattern[] = [
  exactNumber(0),
  { family: 'datetime', pattern: ISO_DAY, isIso: true, read: (cell) => `TRY_CAST(${cell} AS TIMESTAMP)` },
  { family: 'boolean', pattern: 'true|false', read: (cell) => `${cell} = 'true'` },
]

/** Of a cell that matches a form with a convention: SQL for whether the other convention would read it otherwise. */
export function showsConvention({ family }: ValuePattern, cell: string, value: string): string {
  return family === 'number' ? `contains(${cell}, '.') OR contains(${cell}, ',')` : `day(${value}) <> month(${value})`
}
