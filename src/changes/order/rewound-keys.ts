import { TRUNCATE } from '../ops.js'
import type { LogEvent } from './log-event.js'
import { comparePositions, type LogPosition, newPosition } from './log-position.js'

/** Beyond this many, every key counts as one of them. */
const MAX_KEYS = 200
/** In place of a key's fingerprint. */
const EVERY_KEY = -1
/** Starts what stands for a tombstone's position. */
const TOMBSTONE = -1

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

  /** When the first tombstone was stamped that has been applied to the key since its last change. */
  deletedAtMs(key: number): number | undefined {
    const position = this.#positions.get(key)
    return position?.[0] === TOMBSTONE ? position[1] : undefined
  }

  /** A tombstone has no position, so any repeat is later. */
  setDeleted(key: number, timestampMs: number): void {
    this.set(key, newPosition([TOMBSTONE, this.deletedAtMs(key) ?? timestampMs]))
  }

  /** The key's row has its latest change again. */
  restore(key: number): void {
    this.#positions.delete(key)
  }

  /** Other tables' truncates may follow at the same position, but this one is done. */
  setTruncated(event: LogEvent): void {
    this.set(EVERY_KEY, justBefore(event.position))
    this.set(event.fingerprint(), event.position)
  }

  awaits(event: LogEvent): boolean {
    if (this.isEmpty) return false
    const positions = this.#positions
    const isDone = event.op === TRUNCATE && positions.has(event.fingerprint())
    const reached =
      event.op === TRUNCATE
        ? [...positions].map(([key, position]) => (isDone && key === EVERY_KEY ? undefined : position))
        : [positions.get(event.keyFingerprint()) ?? positions.get(EVERY_KEY)]
    return reached.some((position) => position !== undefined && comparePositions(event.position, position) > 0)
  }

  /** The key's row stands at this position now. */
  set(key: number, position: LogPosition): void {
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
