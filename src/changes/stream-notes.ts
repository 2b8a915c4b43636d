import type { Positions } from '../core/checkpoint.js'
import { shortHash } from '../core/hash.js'
import type { Shape } from './schemas/shape.js'

/** What reading a partition depends on besides the record. It is kept in the checkpoint, so a restart reads alike. */
interface StoredNote extends Record<string, unknown> {
  envelopes?: true
  foreignKeys?: true
  /** The hash of the last record's key, if that was a delete. */
  deleted?: string
  /** The same, of the last delete in another route. */
  deletedElsewhere?: string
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
  /** Routes may have equal keys, and one's delete may come between another's and its tombstone. */
  readonly deleteElsewhere: LastDelete

  constructor(stored: StoredNote = {}) {
    this.hasEnvelopes = stored.envelopes ?? false
    this.hasForeignKeys = stored.foreignKeys ?? false
    this.delete = new LastDelete(stored.deleted)
    this.deleteElsewhere = new LastDelete(stored.deletedElsewhere)
  }

  /** Called after each record, with its key if it was a delete. */
  passed(deletedKey: string | undefined): void {
    this.delete.set(deletedKey)
    this.deleteElsewhere.set(undefined)
  }

  stored(keyShapes: [string, Shape][]): StoredNote | undefined {
    const [deleted, deletedElsewhere] = [this.delete.hash, this.deleteElsewhere.hash]
    const note: StoredNote = {
      ...(this.hasEnvelopes && { envelopes: true }),
      ...(this.hasForeignKeys && { foreignKeys: true }),
      ...(deleted && { deleted }),
      ...(deletedElsewhere && { deletedElsewhere }),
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
