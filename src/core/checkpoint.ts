import type { SourceSnapshot } from './source-snapshot.js'
import type { AppliedShaping, Scope } from './shaping.js'
import type { ColumnNotes } from './column-notes.js'
import type { Column } from './column-types.js'
import { StoredFormat } from './stored-format.js'
import type { Mode, TableName } from './table.js'

const PROGRESS = new StoredFormat<Pick<Checkpoint, 'owner' | 'positions' | 'ledger'>>('checkpoint')

/** How far one input stream (a partition, a file, an API cursor) has been loaded. */
export interface Position {
  /** What the fence compares. For a partition, the next offset. */
  at: string
  /** The load that wrote it, by which a load whose outcome was unknown recognises itself. */
  load?: string
  /** The last record read, to notice a topic that was recreated or cut back. */
  last?: RecordIdentity
  /** What the stream's reader must remember between batches. */
  note?: Record<string, unknown>
  /** `last` and `note`, as a table that depends on `hashKey` stores them. */
  encrypted?: string
}

/** What Kafka tells of the log that a record was read from, where the broker offers it. */
export interface RecordOrigin {
  topicId?: string
  /** Of the leader that wrote the record. */
  epoch?: number
  /** No tombstone that matters after the record is older than this. Kept if it is later than the record's time. */
  deletesSinceMs?: number
}

export interface RecordIdentity extends RecordOrigin {
  offset: number
  timestampMs: number
  hash: string
}

export type Positions = Readonly<Record<string, Position>>

/** `key` and `mode` are absent until a record has settled them. */
export interface Owner {
  connector: string
  input: string
  key?: string[]
  mode?: Mode
}

/** A command's commit that decided some keys against what the topic said of them until then. */
export interface KeyEdit {
  format: number
  /** In the lake: a digest of each key, and whether it was removed. */
  file: string
  /** By partition, the next offset at the time. */
  positions: Record<string, number>
  /** The commit's `_loaded_at`. */
  atMicros: number
  /** The source time for which it speaks. A dead letter from later than that is newer. */
  asOfMicros: number
}

/** The keys that are never loaded again, as digests. */
export interface ErasedKeys {
  salt: string
  /** Set if the digests were made with the connector's `hashKey`. */
  hashKeyId?: string
  keys: { columns: string[]; digests: string[] }[]
}

/** The names under which a table's files are kept in the lake. */
export interface TableHome {
  connector: string
  table: TableName
}

/** What a checkpoint remembers besides positions. A commit carries on whatever it does not change. */
export interface Ledger extends ColumnNotes {
  /** See `ChangeBatch.largeIntegers`. */
  largeIntegers?: string[]
  /** Every change up to this source time that the topic held is in the table, or among its dead letters. */
  completeThroughMicros?: number
  shaping?: AppliedShaping
  /** Of a shared table: each input's rows and its own checkpoint. */
  parts?: { scope: Scope; checkpoint: Checkpoint }[]
  /** The latest entry of the table's dead-letter journal. An entry counts once a checkpoint has named it. */
  letters?: string
  /** How many of its dead letters have only been late, replayed since or not. */
  lateLetters?: number
  /** The id of the latest reset. What was read before it must not be loaded after it. */
  reset?: string
  /** The id of the latest reset or replay, by which one whose outcome was unknown recognises itself. */
  amendment?: string
  /** By partition, the offset since which the table has taken every record, where a reset chose it. */
  starts?: Record<string, number>
  /** Rows and dead letters stamped up to this time came from a topic that has since been replaced. */
  formerTopicUntilMicros?: number
  /** Set from `pause` to `resume`. Only commands may commit meanwhile. */
  pausedAtMicros?: number
  snapshot?: SourceSnapshot
  /** Oldest first. */
  edits?: KeyEdit[]
  /** A command has written rows that no record supplied. Their `_offset` is null. */
  hasUnplacedRows?: boolean
  erased?: ErasedKeys
  /** By partition, the offset at which `alter` last changed the mode. Earlier records were loaded in another. */
  modeSince?: Record<string, number>
  /** From the start of `alter` to its end. `columns` are those whose old values must leave the lake too. */
  altering?: { columns: string[]; removed: string[]; isRewritten?: boolean; keepsPause?: boolean }
  /** How many offsets retention had removed before the first load, until a whole snapshot makes up for them. */
  missedOffsets?: number
  /** Its files in the lake from before it or its connector was renamed are under these. */
  formerNames?: TableHome[]
  /** Of a table with no key: hashes of the files that `import` has added. */
  importedFiles?: string[]
}

export interface Checkpoint {
  version: number
  /** Rises strictly in commit order, and stamps every row that the load touches. */
  loadedAtMicros: number
  owner: Owner
  positions: Positions
  ledger?: Ledger
}

/** A table and its checkpoint as last read. Either may not exist. */
export interface TableState {
  checkpoint?: Checkpoint
  columns?: Column[]
  /** Another engine has restored or replaced its rows, so they are behind the checkpoint. */
  isRewound?: boolean
}

/** One stream's move in a batch. With no `from` it had no position yet; with no `to` it is forgotten. */
export interface Span {
  stream: string
  from: string | undefined
  to: Position | undefined
}

export function firstCheckpoint(owner: Owner): Checkpoint {
  return { version: 0, loadedAtMicros: 0, owner, positions: {} }
}

export function positionOf(positions: Positions | undefined, stream: string): Position | undefined {
  return positions && Object.hasOwn(positions, stream) ? positions[stream] : undefined
}

export const hasPositions = (checkpoint: Checkpoint | undefined): boolean =>
  Object.keys(checkpoint?.positions ?? {}).length > 0

/** Of a topic's table: the next offset, by partition. */
export const offsetsOf = (checkpoint: Checkpoint | undefined): Map<number, number> =>
  new Map(Object.entries(checkpoint?.positions ?? {}).map(([partition, { at }]) => [Number(partition), Number(at)]))

/** The checkpoint after a commit. Streams outside `spans` keep their positions. */
export function advance(previous: Checkpoint, owner: Owner, spans: readonly Span[], nowMs: number): Checkpoint {
  const positions = new Map(Object.entries(previous.positions))
  for (const { stream, to } of spans) {
    if (to) positions.set(stream, to)
    else positions.delete(stream)
  }
  return {
    version: previous.version + 1,
    loadedAtMicros: Math.max(nowMs * 1000, previous.loadedAtMicros + 1),
    owner,
    positions: Object.fromEntries(positions),
    ...(previous.ledger && { ledger: previous.ledger }),
  }
}

/** What a ledger must gain so that the values of these columns, if they became text, are spelt alike after a restart. */
export function spellingsOf(columns: Column[], ledger: Ledger | undefined): Ledger | undefined {
  const spellings = columns.flatMap(({ name, type }) =>
    type.kind === 'text' && type.spelledAs ? [[name, type.spelledAs] as const] : [],
  )
  return spellings.length ? { spelledAs: { ...ledger?.spelledAs, ...Object.fromEntries(spellings) } } : undefined
}

/** The checkpoint after a commit that only gives columns these types. It tells other instances to look again. */
export function afterWidening(previous: Checkpoint, columns: Column[], nowMs: number): Checkpoint {
  const next = advance(previous, previous.owner, [], nowMs)
  const spellings = spellingsOf(columns, previous.ledger)
  return spellings ? { ...next, ledger: { ...next.ledger, ...spellings } } : next
}

/** The stored form of a checkpoint's owner and positions. */
export function encodeProgress({ owner, positions, ledger }: Checkpoint): string {
  return PROGRESS.stringify({ owner, positions, ledger })
}

export function decodeProgress(text: string): Pick<Checkpoint, 'owner' | 'positions' | 'ledger'> {
  const { owner, positions, ledger } = PROGRESS.parse(text)
  return { owner, positions, ...(ledger && { ledger }) }
}
