import { unescape } from 'node:querystring'
import { SyncError } from '../core/errors.js'
import type { Action, AddFile, Metadata, Protocol, RemoveFile, Transaction } from './actions.js'

/** A Delta table at one version. It never changes. */
export interface Snapshot {
  readonly version: number
  readonly protocol: Protocol
  readonly metadata: Metadata
  /** The live files, by `fileKey`. */
  readonly files: ReadonlyMap<string, AddFile>
  /** By `fileKey`. */
  readonly tombstones: ReadonlyMap<string, RemoveFile>
  /** By application id. */
  readonly transactions: ReadonlyMap<string, Transaction>
}

const READER_VERSION = 3
const READER_FEATURES = new Set([
  'columnMapping',
  'deletionVectors',
  'timestampNtz',
  'typeWidening',
  'typeWidening-preview',
  'v2Checkpoint',
  'vacuumProtocolCheck',
  // These concern only variant columns, which are refused to whoever needs their values.
  'variantType',
  'variantType-preview',
  'variantShredding',
  'variantShredding-preview',
])

/** The same data file with another deletion vector is another file to the log. */
export function fileKey({ path, deletionVector: vector }: AddFile | RemoveFile): string {
  return unescape(path) + (vector ? `\n${vector.storageType}${vector.pathOrInlineDv}@${vector.offset ?? ''}` : '')
}

function checkReadable({ minReaderVersion, readerFeatures = [] }: Protocol, location: string): void {
  const unknown = readerFeatures.filter((feature) => !READER_FEATURES.has(feature))
  if (minReaderVersion <= READER_VERSION && !unknown.length) return
  const need = unknown.length ? `feature ${unknown.join(', ')}` : `version ${minReaderVersion}`
  throw new SyncError(
    'UNSUPPORTED',
    `The Delta table ${location} needs reader ${need}, which this release does not have. Drop the feature from the table, or read it through a warehouse.`,
  )
}

/** The table at `version`, after `actions` in the log's order. `location` names it in errors. */
export function replay(base: Snapshot | undefined, actions: Action[], version: number, location: string): Snapshot {
  const [files, tombstones] = [new Map(base?.files), new Map(base?.tombstones)]
  const transactions = new Map(base?.transactions)
  let [protocol, metadata] = [base?.protocol, base?.metadata]
  for (const action of actions) {
    const { add, remove, txn } = action
    protocol = action.protocol ?? protocol
    metadata = action.metaData ?? metadata
    if (txn) transactions.set(txn.appId, txn)
    if (add) {
      files.set(fileKey(add), add)
      tombstones.delete(fileKey(add))
    }
    if (remove) {
      tombstones.set(fileKey(remove), remove)
      files.delete(fileKey(remove))
    }
  }
  if (!protocol || !metadata)
    throw new SyncError('FAILED', `The Delta log of ${location} has no protocol or no metadata. Restore its log.`)
  checkReadable(protocol, location)
  return { version, protocol, metadata, files, tombstones, transactions }
}
