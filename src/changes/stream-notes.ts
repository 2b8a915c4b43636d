import type { Positions } from '../core/checkpoint.js'
import { shortHash } from '../core/hash.js'
import type { Shape } from './schemas/shape.js'

/** What reading a partition depends on besides the record. It is kept in the checkpoint, so a restart reads alike. */
interface StoredNote extends Record<string, unknown> {
  envelopes?: true
  foreignKeys?: true
  /** The hash of the last record's key, if that was a delete. */
  deleted?: string
  keyShapes?: Record<string, Shape>
}

export class StreamNote {
  /** It has held Debezium envelopes. */
  hasEnvelopes: boolean
  /** Its plain Kafka keys are not the configured key, so a tombstone does not say which row it deletes. */
  hasForeignKeys: boolean
  #deletedKey: string | undefined
  #deletedHash: string | undefined

  constructor(stored: StoredNote = {}) {
    this.hasEnvelopes = stored.envelopes ?? false
    this.hasForeignKeys = stored.foreignKeys ?? false
    this.#deletedHash = stored.deleted
  }

  /** Called after each record, with its key if it was a delete. */
  passed(deletedKey: string | undefined): void {
    this.#deletedKey = deletedKey
    this.#deletedHash = undefined
  }

  /** Debezium follows each delete with a tombstone, which is the same event again. */
  repeatsDelete(key: string): boolean {
    return this.#deletedHash ? shortHash(key, 16) === this.#deletedHash : key === this.#deletedKey
  }

  stored(keyShapes: [string, Shape][]): StoredNote | undefined {
    const deleted = this.#deletedKey === undefined ? this.#deletedHash : shortHash(this.#deletedKey, 16)
    const note: StoredNote = {
      ...(this.hasEnvelopes && { envelopes: true }),
      ...(this.hasForeignKeys && { foreignKeys: true }),
      ...(deleted && { deleted }),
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
