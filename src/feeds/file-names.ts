import { posix } from 'node:path'
import picomatch from 'picomatch'
import type { FeedTableOptions } from '../config/feed.js'

const FORMATS = {
  csv: /\.(csv|tsv|psv|tab|txt)$/i,
  jsonl: /\.(jsonl|ndjson)$/i,
  json: /\.json$/i,
  Parquet: /\.(parquet|pq)$/i,
  Avro: /\.avro$/i,
  xlsx: /\.xlsx$/i,
  zip: /\.zip$/i,
}
const GZIP = /\.(gz|gzip)$/i
/** Checksums, signatures, markers and notes, which come with data and hold none. */
const COMPANION =
  /\.(md5|sha\d*)(sum)?$|\.(crc|sig|asc|done|ok|ready|trg)$|^(readme(\.\w+)?|success|done|thumbs\.db|desktop\.ini)$/i

/** What a file holds once it is out of gzip, by its name. */
export const formatOf = (name: string): keyof typeof FORMATS | undefined =>
  (Object.keys(FORMATS) as (keyof typeof FORMATS)[]).find((format) => FORMATS[format].test(name.replace(GZIP, '')))

/** Without a data file's extension, which would put `prices.csv` after `prices_v2.csv`. */
export const stemOf = (name: string): string => (formatOf(name) ? name.replace(GZIP, '').replace(/\.\w+$/, '') : name)

export const isManifest = (name: string): boolean => /(^|\/)manifest\.json$/i.test(name)

export const isDataFile = (name: string): boolean =>
  (formatOf(name) !== undefined || (GZIP.test(name) && !/\.tar\.\w+$/i.test(name))) &&
  !isManifest(name) &&
  !COMPANION.test(posix.basename(name))

/** The names that programs give to what they have not finished writing, and to their own affairs. */
export const isTemporary = (name: string): boolean =>
  /^[._]|^~\$|\.(tmp|temp|part|partial|filepart|crdownload|inprogress)(\.\w+)?$/i.test(name)

/** Tells the paths that are known to hold no rows, or that the table's `ignore` lists. */
export function passedOver({ ignore = [] }: Pick<FeedTableOptions, 'ignore'>): (path: string) => boolean {
  const isIgnored = picomatch(ignore, { nocase: true, dot: true })
  return (path) =>
    isIgnored(path) ||
    COMPANION.test(posix.basename(path)) ||
    path.split('/').some((step) => isTemporary(step) || isIgnored(step))
}

const collator = new Intl.Collator('en', { numeric: true })

/** Numbers within names count as numbers, so that `9` comes before `10`. */
export const naturalOrder = (a: string, b: string): number => collator.compare(a, b) || Number(a > b) - Number(a < b)
