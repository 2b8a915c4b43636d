import { keepsDigits } from '../../changes/columns/fitting-sql.js'
import { quoteText, type SqlSession } from '../../core/sql.js'
import { isPlaceholder, PLACEHOLDER, type FileScan } from '../files/feed-file.js'
import { type ValuePattern, showsConvention } from './value-patterns.js'

/** How one form fits all the cells of one column. */
export interface PatternMatch {
  form: ValuePattern
  count: number
  /** Some cell reads otherwise under the other convention. */
  showsConvention: boolean
  /** Of numbers: the most digits before the point, and after it. */
  whole: number
  scale: number
  /** Some number is no bigint, or some moment lies outside the years 1 to 9999. */
  overflows: boolean
  /** For a column that has a type: some number has digits that a double would lose. */
  isTooFine: boolean
  hasTime: boolean
}

export interface ColumnProfile {
  filled: number
  /** How many of the filled cells only say that there is no value. Like `hasCodes`, known where no form fits them all. */
  placeholders: number
  /** Some cell is digits that start with a zero, which no number keeps. */
  hasCodes: boolean
  fits: PatternMatch[]
}

export interface Profile {
  rows: number
  columns: ColumnProfile[]
}

/** What to find out about a column. */
export interface ColumnQuery {
  forms: ValuePattern[]
  /** The column has a type already, so a form that fits only some cells is of use, and zeros at the end are not. */
  isTyped: boolean
}

const SAMPLE_ROWS = 500
/** Longer than any number that a column holds. */
const SAMPLE_CHARACTERS = 100

/** SQL for a cell in this form, or NULL. */
export const readAs = (form: ValuePattern, cell: string): string =>
  `CASE WHEN regexp_full_match(${cell}, ${quoteText(form.pattern)}) THEN ${form.read(cell)} END`

function figuresOf(form: ValuePattern, cell: string, value: string, isTyped: boolean): Record<string, string> {
  const figures = {
    count: `count(${value})`,
    ...(form.convention && {
      showsConvention: `bool_or(${value} IS NOT NULL AND (${showsConvention(form, cell, value)}))`,
    }),
  }
  if (form.family === 'boolean') return figures
  if (form.family === 'datetime') {
    const overflows = `year(min(${value})) < 1 OR year(max(${value})) > 9999`
    return { ...figures, overflows, hasTime: `bool_or(${value} IS NOT NULL AND contains(${cell}, ':'))` }
  }
  const point = `instr(${value}, '.')`
  return {
    ...figures,
    whole: `max(CASE WHEN ${point} > 0 THEN ${point} - 1 ELSE strlen(${value}) END - starts_with(${value}, '-')::INTEGER)`,
    scale: `max(CASE WHEN ${point} > 0 THEN strlen(${isTyped ? `rtrim(${value}, '0')` : value}) - ${point} END)`,
    overflows: `bool_or(CASE WHEN strlen(${value}) > 18 THEN TRY_CAST(${value} AS BIGINT) IS NULL END)`,
    ...(isTyped && {
      isTooFine: `bool_or(CASE WHEN strlen(${value}) > 15 THEN NOT (${keepsDigits(value, `TRY_CAST(${value} AS DOUBLE)`)}) END)`,
    }),
  }
}

/** Reads every cell of every row, so that DuckDB also meets whatever it would refuse later. */
async function measure(
  session: SqlSession,
  { from }: FileScan,
  queries: (ColumnQuery & { hasMisfits?: boolean })[],
): Promise<Profile> {
  const values: string[] = []
  const figures = ['count(*) AS n']
  queries.forEach(({ forms, isTyped, hasMisfits }, column) => {
    figures.push(`count(c${column}) AS n${column}`)
    if (hasMisfits)
      figures.push(
        `count_if(regexp_full_match(lower(c${column}), ${quoteText(PLACEHOLDER)})) AS placeholders${column}`,
        `bool_or(regexp_full_match(c${column}, '0\\d+')) AS codes${column}`,
      )
    forms.forEach((form, index) => {
      const value = `v${column}_${index}`
      values.push(`, ${readAs(form, `c${column}`)} AS ${value}`)
      for (const [name, sql] of Object.entries(figuresOf(form, `c${column}`, value, isTyped)))
        figures.push(`${sql} AS ${value}_${name}`)
    })
  })
  const found = (await session.query(`SELECT ${figures.join(', ')} FROM (SELECT *${values.join('')} FROM ${from})`))[0]!
  const columns = queries.map(({ forms }, column) => ({
    filled: Number(found[`n${column}`]),
    placeholders: Number(found[`placeholders${column}`] ?? 0),
    hasCodes: found[`codes${column}`] === 'true',
    fits: forms.map((form, index): PatternMatch => {
      const figure = (name: keyof PatternMatch): string | null | undefined => found[`v${column}_${index}_${name}`]
      return {
        form,
        count: Number(figure('count')),
        showsConvention: figure('showsConvention') === 'true',
        whole: Number(figure('whole') ?? 0),
        scale: Number(figure('scale') ?? 0),
        overflows: figure('overflows') === 'true',
        isTooFine: figure('isTooFine') === 'true',
        hasTime: figure('hasTime') === 'true',
      }
    }),
  }))
  return { rows: Number(found.n), columns }
}

/** For each column, the forms that the first rows leave possible. */
async function likelyForms(
  session: SqlSession,
  { from }: FileScan,
  queries: ColumnQuery[],
): Promise<{ forms: ValuePattern[]; isMarked: boolean }[]> {
  const cells = queries.map(({ forms }, column) =>
    forms.length ? `, left(c${column}, ${SAMPLE_CHARACTERS}) AS c${column}` : '',
  )
  const sample = await session.query(`SELECT 1${cells.join('')} FROM ${from} LIMIT ${SAMPLE_ROWS}`)
  return queries.map(({ forms }, column) => {
    const seen = sample.flatMap((row) => row[`c${column}`] ?? []).filter((cell) => !isPlaceholder(cell))
    const fitsAll = ({ pattern }: ValuePattern): boolean => {
      const whole = new RegExp(`^(?:${pattern})$`)
      return seen.every((cell) => whole.test(cell))
    }
    return { forms: forms.filter(fitsAll), isMarked: seen.some((cell) => /\d[-/.,]\d/.test(cell)) }
  })
}

/**
 * Finds which forms fit each column, over all rows. The first rows only say which to try first: one pass tries those,
 * and a second tries the rest for any column that surprised.
 */
export async function profile(session: SqlSession, scan: FileScan, queries: ColumnQuery[]): Promise<Profile> {
  const likely = await likelyForms(session, scan, queries)
  const guesses = likely.map(({ forms, isMarked }, column) => {
    const rival = isMarked && forms.find(({ convention }) => convention && convention !== forms[0]!.convention)
    const { isTyped, forms: all } = queries[column]!
    return { isTyped, forms: isTyped && !forms.length ? all : [...forms.slice(0, 1), ...(rival ? [rival] : [])] }
  })
  const first = await measure(session, scan, guesses)
  const others = first.columns.map(({ filled, fits }, column) => {
    const { isTyped, forms } = queries[column]!
    const { isMarked, forms: possible } = likely[column]!
    const isSettled =
      fits[0]?.count === filled &&
      (isMarked || !fits[0].showsConvention) &&
      (!fits[0].form.isLedger || fits[0].showsConvention)
    const untried = (isTyped ? forms : possible).filter((form) => !guesses[column]!.forms.includes(form))
    return { isTyped, forms: isSettled ? [] : untried, hasMisfits: !isSettled && fits.length > 0 }
  })
  if (others.every(({ forms, hasMisfits }) => !forms.length && !hasMisfits)) return first
  const second = await measure(session, scan, others)
  second.columns.forEach(({ fits }, column) => fits.unshift(...first.columns[column]!.fits))
  return second
}
