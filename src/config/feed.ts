import { z } from 'zod'
import { isLoopback } from '../core/http.js'
import { lakeLocation, pathOrFabricNames } from './fabric.js'
import { flag, httpUrl, interval, secret, size, text, wholeNumber } from './values.js'

const isInTheClear = (url: string | undefined): boolean =>
  url !== undefined && URL.canParse(url) && /^http:/i.test(url) && !isLoopback(new URL(url))

const isInside = (folder: string): boolean => !folder.split(/[/\\]/).includes('..')

export const feedSource = z
  .strictObject({
    type: z.literal('feed'),
    ...lakeLocation,
    folder: text
      .refine(isInside, 'expected a path with no ..')
      .optional()
      .describe("Below path, or below the lakehouse's Files"),
    settle: interval.prefault('1s').describe("How long a period's files must stay unchanged before they load"),
    url: httpUrl.optional().describe("The vendor's API, in place of a folder"),
    key: secret.optional().describe('Sent as a bearer token, to the host of url alone'),
    keyHeader: z
      .string()
      .regex(/^[\w-]+$/, 'expected the name of a header')
      .optional()
      .describe('The header that carries the key as it is, such as X-API-Key'),
    oauth: z
      .strictObject({
        tokenUrl: httpUrl.refine((url) => !isInTheClear(url), 'expected https, since a secret is sent to it'),
        clientId: text,
        clientSecret: secret,
        scope: text.optional(),
        audience: text.optional(),
      })
      .optional()
      .describe('Client credentials, in place of key'),
    timeout: interval.prefault('60s').describe('How long the vendor may stay silent'),
    limits: z
      .strictObject({ perMinute: wholeNumber(1, 100_000).optional(), perDay: wholeNumber(1, 1e9).optional() })
      .default({})
      .describe('The most requests to send'),
    keepIn: z
      .strictObject(lakeLocation)
      .superRefine(pathOrFabricNames())
      .optional()
      .describe("Where what arrives is kept; by default the destination's lakehouse"),
    schedule: text.optional().describe('A cron expression'),
    timezone: text.default('UTC').describe('Of the schedule'),
    onFailure: secret.optional().describe('A webhook URL, called when a run fails'),
  })
  .superRefine(({ path, workspace, lakehouse, url, key, keyHeader, oauth }, context) => {
    const problem = (message: string, ...at: string[]): void => context.addIssue({ code: 'custom', message, path: at })
    if ([path, workspace ?? lakehouse, url].filter(Boolean).length !== 1 || !workspace !== !lakehouse)
      problem('expected one of path, url, or workspace with lakehouse')
    if (key && oauth) problem('expected either key or oauth', 'oauth')
    if (keyHeader && !key) problem('expected a key for it to carry', 'keyHeader')
    if ((key || oauth) && isInTheClear(url))
      problem('expected https, since the key would otherwise travel in the clear', 'url')
  })

export type FeedSourceSettings = z.output<typeof feedSource>

function encodingNamed(label: string, context: z.RefinementCtx): string {
  try {
    return new TextDecoder(label).encoding
  } catch {
    context.addIssue('expected an encoding such as utf-8 or windows-1252')
    return z.NEVER
  }
}

function patternWithGroup(source: string, context: z.RefinementCtx): RegExp {
  try {
    if (new RegExp(`${source}|`).exec('')!.length > 1) return new RegExp(source)
  } catch {
    // Reported below, like a pattern with no group.
  }
  context.addIssue('expected a regular expression with the period in brackets, such as batch_(\\d+)')
  return z.NEVER
}

const requestPath = z.string().regex(/^(?![a-z][a-z\d+.-]*:|[/\\]{2})./i, "expected a path below the source's url")
const mark = z.string().regex(/^[!-/:-@[-^`{-~]$/, 'expected one punctuation mark')

const periodExport = z.strictObject({
  path: requestPath.refine((path) => /\{(period|start)\}/.test(path), 'expected a path with {period} or {start}'),
  manifest: requestPath.optional(),
  format: z.enum(['csv', 'jsonl', 'json']).optional().describe("Of text; by default the path's extension, or else csv"),
  period: z.enum(['hour', 'day', 'month']).default('day'),
  since: z.coerce.string().regex(/^2\d{3}-\d\d(-\d\d(T\d\d)?)?$/, 'expected the first period, such as 2026-01-31'),
  recheck: wholeNumber(0, 1000)
    .default(3)
    .describe('How many of the latest periods are fetched again, for corrections'),
})

const pages = z.strictObject({
  path: requestPath,
  since: z.coerce.string().min(1).optional().describe('Where to start, as the API writes times'),
  sinceParameter: text.default('since'),
  repeatSince: flag.default(false).describe('Send since with every cursor, and not only with the first request'),
  by: z
    .enum(['cursor', 'url', 'page', 'offset', 'none'])
    .optional()
    .describe('How the next page is asked for; by default by the cursor or next URL that a page has'),
  cursorParameter: text.optional().describe('Carries the cursor, page number or offset; by default the value of by'),
  cursor: text
    .optional()
    .describe('Where a page has the next cursor or URL; by default next_cursor and the usual links'),
  firstPage: wholeNumber(0, 1e9)
    .optional()
    .describe('The first page number, by default 1, or the first offset, by default 0'),
  total: text.or(z.literal(false)).optional().describe('Where a page says how many records there are in all'),
  emptyPages: z
    .int()
    .min(1)
    .optional()
    .describe('How many empty pages in a row are the end, of an API that always gives a new cursor'),
  more: text.default('has_more').describe('Where a page says whether more follow, if it does'),
})

export type ExportSettings = z.output<typeof periodExport>
export type PagesSettings = z.output<typeof pages>

/** What `tables` and `tableDefaults` also take for a feed. */
export const feedTableOptions = {
  export: periodExport.optional(),
  pages: pages.optional(),
  explode: z.array(text).optional().describe('Map or list columns that each fill a child table'),
  records: text.optional().describe('Where a JSON document has its list of rows, such as result.items'),
  delimiter: z
    .union([mark, z.enum(['\t', ' '])], { error: 'expected one punctuation mark, "\\t" or a space' })
    .optional(),
  quote: mark.or(z.literal('')).optional(),
  escape: mark.optional(),
  header: z
    .union([z.array(text).min(1), flag], { error: 'expected true, false or a list of names' })
    .optional()
    .describe(
      "True if the first row is names however it looks; for a file with no header, false or the columns' names",
    ),
  sheet: z.coerce.string().min(1).optional().describe('The sheet to load, of a workbook with several'),
  ignore: z.array(text).optional().describe('Patterns for files and folders that hold no rows, such as *.pdf'),
  periodPattern: text
    .transform(patternWithGroup)
    .optional()
    .describe("In a flat folder: a regular expression whose first group is the period in a file's name"),
  maxUnpacked: size.optional().describe('The most that one file may unpack to'),
  skipLines: wholeNumber(0, 1000).optional().describe('How many lines stand above the header'),
  firstRow: z
    .enum(['data', 'units', 'totals'])
    .optional()
    .describe("What a file's first row is, where it may hold units, totals or a message"),
  lastRow: z
    .enum(['data', 'totals', 'notes'])
    .optional()
    .describe("What a file's last rows are, where they may be totals or notes"),
  encoding: text.transform(encodingNamed).optional(),
  nullValues: z.array(text).optional().describe('CSV cells that mean null, besides empty ones'),
  dateOrder: z.enum(['dmy', 'mdy']).optional(),
  decimalSeparator: z.enum(['.', ',']).optional(),
}

export type FeedTableOptions = z.output<z.ZodObject<typeof feedTableOptions>>
