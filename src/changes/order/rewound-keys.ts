import { TRUNCATE } from '../ops.js'
import type { LogEvent } from './log-event.js'
import { comparePositions, type LogPosition, newPosition } from './log-position.js'

/** Beyond this many, every key counts as one of them. */
const MAX_KEYS = 200
/** In place of a key's fingerprint. */
const EVERY_KEY = -1

/** For a change that others may follow at the same position. */
export const justBefore = (position: LogPosition): LogPosition => position.with(-1, position.at(-1)! - 0.5)

export type StoredRewoundKeys = [key: number, position: number[]][]

/**
 * The keys whose rows went back to an earlier change, since a crash had lost that one and delivered a later one. The
 * repeats of their later changes must be applied again, so that the newest wins.
 */
export class RewoundKeys {
  /** By a key's fingerprint, the position of the last change that was applied to it. */
  readonly #positions: Map<number, LogPosition>

  constructor(stored: StoredRewoundKeys = []) {
    this.#positions = new Map(stored.map(([key, position]) => [key, newPosition(position)]))
  }

  get isEmpty(): boolean {
    return this.#positions.size === 0
  }

  /** Whether it follows this key. */
  has(key: number): boolean {
    return this.#positions.has(key) || this.#positions.has(EVERY_KEY)
  }

  awaits(event: LogEvent): boolean {
    if (this.isEmpty) return false
    const positions = this.#positions
    const reached =
      event.op === TRUNCATE
        ? [...positions.values()]
        : [positions.get(event.keyFingerprint()) ?? positions.get(EVERY_KEY)]
    return reached.some((position) => position !== undefined && comparePositions(event.position, position) > 0)
  }

  /** The key's row stands at this position now. Without a key, every row does. Without a position, any repeat is later. */
  set(key = EVERY_KEY, position = newPosition([-1])): void {
    const positions = this.#positions
    if (key === EVERY_KEY) positions.clear()
    positions.set(key, position.slice())
    if (positions.size > MAX_KEYS) this.set(EVERY_KEY, justBefore(position))
  }

  clear(): void {
    this.#positions.clear()
  }

  stored(): StoredRewoundKeys {
    return [...this.#positions].map(([key, position]) => [key, [...position]])
  }
}
