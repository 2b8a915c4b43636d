import type { Lake } from '../core/lake.js'
import { quoteName, quoteText, type SqlSession } from '../core/sql.js'
import type { AddFile } from './actions.js'
import { DeletionVectors } from './deletion-vectors.js'
import { fieldValue, filesByPosition, layoutsOf, type ParquetNode } from './file-layout.js'
import { liveRowFilters } from './live-rows.js'
import { duckType, type DeltaField, type Mapping, mappingOf, physicalName, tableFields } from './schema.js'
import type { Snapshot } from './snapshot.js'

export interface ScannedFile {
  add: AddFile
  localFile: string
}

export interface Scan {
  lake: Lake
  /** The table's folder. */
  table: string
  snapshot: Snapshot
  /** A local folder that lasts as long as the query is used. */
  scratch: string
  /** The columns to read, if not all. */
  fields?: DeltaField[]
  /** Adds a text column with one value for each file. */
  label?: { column: string; of: (add: AddFile) => string }
}

/** Passing a smaller file through a filter that it does not need takes less time than planning a SELECT for it. */
const OWN_SELECT_BYTES = 2 ** 20
/** DuckDB goes through a whole list for every file that picks from it, so one long list would take quadratic time. */
const FILES_PER_LIST = 256

/** Picks the value of the file that the row came from. They go in as JSON, since DuckDB binds many literals slowly. */
function perFile(texts: (string | null)[], type: string): string {
  const list = (items: (string | null)[]): string =>
    `CAST(from_json(${quoteText(JSON.stringify(items))}, '["VARCHAR"]') AS ${type}[])`
  if (new Set(texts).size === 1) return `${list(texts.slice(0, 1))}[1]`
  const cases: string[] = []
  for (let from = 0; from < texts.length; from += FILES_PER_LIST) {
    const to = from + FILES_PER_LIST
    cases.push(
      `WHEN f.file_index::BIGINT < ${to} THEN ${list(texts.slice(from, to))}[f.file_index::BIGINT - ${from} + 1]`,
    )
  }
  return `CASE ${cases.join(' ')} END`
}

/** Spark writes binary as UTF-8 text, and delta-rs spells each byte as `\u00XX`. */
function hexOf(text: string): string {
  return /^(\\u00[\dA-F]{2})+$/.test(text) ? text.replaceAll('\\u00', '') : Buffer.from(text).toString('hex')
}

function partitionValue(files: ScannedFile[], field: DeltaField, mapping: Mapping): string {
  const texts = files.map(({ add }) => add.partitionValues[physicalName(field, mapping)] || null)
  if (field.type !== 'binary') return perFile(texts, duckType(field.type))
  const digits = texts.map((text) => text && hexOf(text))
  return `unhex(${perFile(digits, 'VARCHAR')})`
}

function selectFrom(
  { snapshot, fields = tableFields(snapshot), label }: Scan,
  root: ParquetNode,
  files: ScannedFile[],
): string {
  const mapping = mappingOf(snapshot)
  const partitioning = new Set(snapshot.metadata.partitionColumns.map((name) => name.toLowerCase()))
  const values = fields.map((field) => {
    const value = partitioning.has(field.name.toLowerCase())
      ? partitionValue(files, field, mapping)
      : fieldValue(field, root, mapping, (position) => `f.c${position}`)
    return `${value} AS ${quoteName(field.name)}`
  })
  const labels = label && files.map(({ add }) => label.of(add))
  if (labels) values.push(`${perFile(labels, 'VARCHAR')} AS ${label.column}`)
  return `SELECT ${values.join(', ')} FROM ${filesByPosition(root, files)}`
}

/** A DuckDB query for the live rows of some of a table's files, with the table's column names and types. */
export async function scanFiles(session: SqlSession, scan: Scan, files: ScannedFile[]): Promise<string> {
  if (!files.length) {
    const { fields = tableFields(scan.snapshot) } = scan
    const values = fields.map(({ name, type }) => `NULL::${duckType(type)} AS ${quoteName(name)}`)
    return `SELECT ${values.join(', ')}${scan.label ? `, '' AS ${scan.label.column}` : ''} WHERE false`
  }
  const vectors = new DeletionVectors(scan.lake, scan.table)
  const selects: string[] = []
  const localFiles = files.map(({ localFile }) => localFile)
  let unread = files.length
  for (const layout of await layoutsOf(session, localFiles)) {
    const members = new Set(layout.files)
    const alike = files.filter(({ localFile }) => members.has(localFile))
    const isThinned = ({ add }: ScannedFile): boolean => Boolean(add.deletionVector?.cardinality)
    const leastBytes = alike.some(isThinned) ? OWN_SELECT_BYTES : 0
    const isWhole = (file: ScannedFile): boolean => !isThinned(file) && file.add.size >= leastBytes
    const [whole, filtered] = [alike.filter(isWhole), alike.filter((file) => !isWhole(file))]
    if (whole.length) selects.push(selectFrom(scan, layout.root, whole))
    for await (const { files: group, isLive } of liveRowFilters(vectors, filtered, scan.scratch))
      selects.push(`${selectFrom(scan, layout.root, group)} WHERE ${isLive}`)
    unread -= alike.length
  }
  if (unread) throw new Error('DuckDB did not describe every data file.')
  return selects.join(' UNION ALL ')
}
