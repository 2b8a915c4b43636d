import type { Positions } from '../core/checkpoint.js'
import { shortHash } from '../core/hash.js'
import type { Taken } from './read-result.js'
import { AwaitedTombstones } from './route-tombstones.js'
import type { Shape } from './schemas/shape.js'

/** What reading a partition depends on besides the record. It is kept in the checkpoint, so a restart reads alike. */
interface StoredNote extends Record<string, unknown> {
  envelopes?: true
  foreignKeys?: true
  /** The hash of the last record's key, if that was a delete. */
  deleted?: string
  /** That delete is a dead letter, and so is its tombstone. */
  deleteLetter?: Taken
  /** See `AwaitedTombstones`. */
  awaited?: string[]
  keyShapes?: Record<string, Shape>
}

/** Debezium follows each delete with a tombstone, which is the same event again. */
class LastDelete {
  #key: string | undefined
  #hash: string | undefined

  constructor(hash: string | undefined) {
    this.#hash = hash
  }

  get hash(): string | undefined {
    return this.#key === undefined ? this.#hash : shortHash(this.#key, 16)
  }

  set(key: string | undefined): void {
    this.#key = key
    this.#hash = undefined
  }

  isOf(key: string): boolean {
    return this.#hash ? shortHash(key, 16) === this.#hash : key === this.#key
  }
}

export class StreamNote {
  /** It has held Debezium envelopes. */
  hasEnvelopes: boolean
  /** Its plain Kafka keys are not the configured key, so a tombstone does not say which row it deletes. */
  hasForeignKeys: boolean
  readonly delete: LastDelete
  /** What became of the last delete, if it could be read and is a dead letter all the same. */
  deleteLetter: Taken | undefined
  readonly awaited: AwaitedTombstones

  constructor(stored: StoredNote = {}) {
    this.hasEnvelopes = stored.envelopes ?? false
    this.hasForeignKeys = stored.foreignKeys ?? false
    this.delete = new LastDelete(stored.deleted)
    this.deleteLetter = stored.deleteLetter
    this.awaited = new AwaitedTombstones(stored.awaited)
  }

  /** Called after each record, with its key if it was a delete. */
  passed(deletedKey: string | undefined, result?: Taken): void {
    this.delete.set(deletedKey)
    if (deletedKey !== undefined) this.deleteLetter = result?.kind === 'dead-letter' ? result : undefined
  }

  stored(keyShapes: [string, Shape][]): StoredNote | undefined {
    const [deleted, awaited, { deleteLetter }] = [this.delete.hash, this.awaited.stored(), this]
    const note: StoredNote = {
      ...(this.hasEnvelopes && { envelopes: true }),
      ...(this.hasForeignKeys && { foreignKeys: true }),
      ...(deleted && { deleted }),
      ...(deleted && deleteLetter && { deleteLetter }),
      ...(awaited && { awaited }),
      ...(keyShapes.length && { keyShapes: Object.fromEntries(keyShapes) }),
    }
    return Object.keys(note).length ? note : undefined
  }
}

export function storedKeyShapes(positions: Positions): Map<string, Shape> {
  return new Map(
    Object.values(positions).flatMap(({ note }) => Object.entries((note as StoredNote | undefined)?.keyShapes ?? {})),
  )
}

export const storedForeignKeys = (positions: Positions): boolean =>
  Object.values(positions).some(({ note }) => (note as StoredNote | undefined)?.foreignKeys)
