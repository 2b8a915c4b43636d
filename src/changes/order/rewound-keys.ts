import { TRUNCATE } from '../ops.js'
import type { LogEvent } from './log-event.js'
import { comparePositions, type LogPosition, newPosition } from './log-position.js'

/** Beyond this many, every key counts as one of them. */
const MAX_KEYS = 200
/** In place of a key's fingerprint. */
const EVERY_KEY = -1

export type StoredRewoundKeys = [key: number, position: number[]][]

/**
 * The keys whose rows went back to an earlier change, since a crash had lost that one and delivered a later one. The
 * repeats of their later changes must be applied again, so that the newest wins.
 */
export class RewoundKeys {
  /** By a key's fingerprint, the position that its row went back to. */
  readonly #positions: Map<number, LogPosition>

  constructor(stored: StoredRewoundKeys = []) {
    this.#positions = new Map(stored.map(([key, position]) => [key, newPosition(position)]))
  }

  get isEmpty(): boolean {
    return this.#positions.size === 0
  }

  awaits(event: LogEvent): boolean {
    if (this.isEmpty) return false
    const keys = event.op === TRUNCATE ? [...this.#positions.keys()] : [event.keyFingerprint(), EVERY_KEY]
    return keys.some((key) => {
      const position = this.#positions.get(key)
      return position !== undefined && comparePositions(event.position, position) > 0
    })
  }

  /** Without a key, for a truncate. Without a position, every repeat of the key is awaited. */
  set(key = EVERY_KEY, position = newPosition([-1])): void {
    const positions = this.#positions
    if (key === EVERY_KEY) positions.clear()
    positions.set(key, position.slice())
    if (positions.size > MAX_KEYS) this.set(EVERY_KEY, [...positions.values()].sort(comparePositions)[0])
  }

  clear(): void {
    this.#positions.clear()
  }

  stored(): StoredRewoundKeys {
    return [...this.#positions].map(([key, position]) => [key, [...position]])
  }
}
