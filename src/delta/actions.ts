import { SyncError } from '../core/errors.js'

export interface Protocol {
  minReaderVersion: number
  minWriterVersion: number
  readerFeatures?: string[]
  writerFeatures?: string[]
}

export interface Metadata {
  id: string
  name?: string
  description?: string
  format: { provider: string; options?: Record<string, string> }
  schemaString: string
  partitionColumns: string[]
  configuration?: Record<string, string>
  createdTime?: number
}

export interface DeletionVector {
  storageType: 'u' | 'i' | 'p'
  pathOrInlineDv: string
  offset?: number | null
  sizeInBytes: number
  cardinality: number
}

interface FileAction {
  /** A URI, usually relative to the table's folder; see `lakePath`. */
  path: string
  dataChange: boolean
  deletionVector?: DeletionVector
}

export interface AddFile extends FileAction {
  partitionValues: Record<string, string | null>
  size: number
  modificationTime: number
  /** JSON, left as text because parsing would round its long numbers. */
  stats?: string
  tags?: Record<string, string | null>
}

export interface RemoveFile extends FileAction {
  deletionTimestamp?: number
  extendedFileMetadata?: boolean
  partitionValues?: Record<string, string | null>
  size?: number
}

/** Rows of the change data feed. */
export interface ChangeFile {
  path: string
  partitionValues: Record<string, string | null>
  size: number
  dataChange: false
}

export interface Transaction {
  appId: string
  version: number
  lastUpdated?: number
}

/** One line of a commit, or one row of a checkpoint. A field that the log holds as null is absent here. */
export interface Action {
  protocol?: Protocol
  metaData?: Metadata
  add?: AddFile
  remove?: RemoveFile
  cdc?: ChangeFile
  txn?: Transaction
  commitInfo?: Record<string, unknown>
  sidecar?: { path: string }
}

const withoutNulls = (object: object): [string, unknown][] =>
  Object.entries(object).filter(([, value]) => value !== null)

/** Damage that is still JSON would otherwise drop a file's rows, or fail far from its cause. */
function isWhole(action: Action): boolean {
  const { add, remove, metaData, protocol } = action
  if (
    metaData &&
    !(
      metaData.partitionColumns &&
      JSON.parse(metaData.schemaString).fields.every(({ name, type }: Record<string, unknown>) => name && type)
    )
  )
    return false
  if (protocol && typeof protocol.minReaderVersion !== 'number') return false
  return [add, remove].every((file) => !file || (typeof file.path === 'string' && file.path !== ''))
}

export function parseAction(json: string): Action {
  const parts = withoutNulls(JSON.parse(json) as object)
  const action: Action = Object.fromEntries(
    parts.map(([kind, part]) => [kind, Object.fromEntries(withoutNulls(part as object))]),
  )
  if (!parts.length || parts.some(([, part]) => typeof part !== 'object') || !isWhole(action))
    throw new Error('Not a whole action')
  return action
}

/** The actions of a commit, or of a checkpoint in JSON. `location` names the file if it is damaged. */
export function parseActions(content: Buffer, location: string): Action[] {
  try {
    // An empty file is a commit whose content never reached the disk, and fails as one empty line.
    return content.toString().trim().split(/\s*\n/).map(parseAction)
  } catch (cause) {
    throw new SyncError('FAILED', `${location} is not a whole Delta log entry. Restore the file.`, { cause })
  }
}

export const commitInfoOf = (
  commit: Action[],
): { operation?: string; operationParameters?: { mode?: string; version?: unknown } } =>
  commit.find(({ commitInfo }) => commitInfo)?.commitInfo ?? {}

/** Whether the commit put another table in the place of this one, keeping its log. */
export function replacesTable(commit: Action[]): boolean {
  const { operation = '', operationParameters } = commitInfoOf(commit)
  const isOverwrite = /^(CREATE|REPLACE)/.test(operation) || operationParameters?.mode === 'Overwrite'
  return isOverwrite && commit.some(({ metaData }) => metaData)
}
