import { posix } from 'node:path'
import { unescape } from 'node:querystring'
import { pathToFileURL } from 'node:url'
import { SyncError } from '../core/errors.js'
import type { Lake } from '../core/lake.js'

const padded = (number: number, digits: number): string => String(number).padStart(digits, '0')

export const logFolder = (table: string): string => `${table}/_delta_log`

export const commitPath = (table: string, version: number): string => `${logFolder(table)}/${padded(version, 20)}.json`

export const lastCheckpointPath = (table: string): string => `${logFolder(table)}/_last_checkpoint`

/** Of a checkpoint in one file or, with `part`, of one of several. */
export function checkpointPath(table: string, version: number, part?: { number: number; of: number }): string {
  const numbering = part ? `.${padded(part.number, 10)}.${padded(part.of, 10)}` : ''
  return `${logFolder(table)}/${padded(version, 20)}.checkpoint${numbering}.parquet`
}

/** The part of an absolute URI after the lake's root, which a URI may spell in more than one way. */
function belowRoot(lake: Lake, uri: string): string | undefined {
  const spell = ({ username, pathname }: URL): string => unescape(username ? `/${username}${pathname}` : pathname)
  const location = lake.locate('Tables')
  const tables = /^https?:/.test(location) ? new URL(location) : pathToFileURL(location)
  const file = new URL(uri, 'file:///')
  const root = spell(tables).slice(0, -'Tables'.length)
  const isInside = (file.protocol === 'file:') === (tables.protocol === 'file:') && spell(file).startsWith(root)
  return isInside ? spell(file).slice(root.length) : undefined
}

/** Where in the lake a file is that the log names by `uri`, relative to `folder`. A log cannot point out of its lake. */
export function lakePath(lake: Lake, folder: string, uri: string): string {
  const found = /^([a-z][a-z\d+.-]*:)?\//i.test(uri) ? belowRoot(lake, uri) : `${folder}/${unescape(uri)}`
  const path = found && posix.normalize(found.replaceAll('\\', '/'))
  if (path && /^(Tables|Files)\//.test(path)) return path
  throw new SyncError(
    'UNSUPPORTED',
    `The Delta log of ${lake.locate(folder)} names a file outside its lakehouse, as a shallow clone does. Read the original table, or make a full copy.`,
  )
}
