import { shortHash } from '../core/hash.js'
import type { Taken } from './read-result.js'

/** A producer sends a tombstone straight after its delete, so only other producers' deletes come between the two. */
const MAX_DELETES = 32

export const UNROUTED_TOMBSTONE: Taken = {
  kind: 'dead-letter',
  cause: 'doubtful',
  reason:
    "it is a tombstone that names no route and follows no delete of its key, so it may be any route's; discard it unless this table's row is gone from the source",
}

/**
 * The deletes in a routed partition whose tombstones have yet to come. They only let a tombstone be skipped: where
 * routes can have equal keys, one that names no route deletes nothing, whatever has been forgotten here.
 */
export class AwaitedTombstones {
  /** Whether the partition has had a delete that is not a tombstone. */
  hasDeletes: boolean
  /** Hashes of keys from before the restart, and the keys since, oldest first. */
  readonly #hashes: string[]
  readonly #keys: string[] = []

  constructor(stored: string[] | undefined) {
    this.hasDeletes = stored !== undefined
    this.#hashes = [...(stored ?? [])]
  }

  add(key: string): void {
    this.hasDeletes = true
    if (this.#keys.push(key) + this.#hashes.length > MAX_DELETES)
      (this.#hashes.length ? this.#hashes : this.#keys).shift()
  }

  /** Whether a tombstone of this key was awaited. It then no longer is. */
  take(key: string): boolean {
    const [list, item] = this.#keys.includes(key) ? [this.#keys, key] : [this.#hashes, shortHash(key, 16)]
    const index = list.indexOf(item)
    if (index >= 0) list.splice(index, 1)
    return index >= 0
  }

  stored(): string[] | undefined {
    return this.hasDeletes ? [...this.#hashes, ...this.#keys.map((key) => shortHash(key, 16))] : undefined
  }
}
