import { LIMITS } from '../core/limits.js'

/** The record in hand becomes a dead letter. Not an `Error`: a stack trace would cost more than decoding does. */
export class BadRecord {
  /** Holds no value of the record, since it may be logged. */
  readonly reason: string

  constructor(reason: string) {
    this.reason = reason
  }
}

/** Undefined if the step finds the record bad. */
export function unlessBad<T>(step: () => T): T | undefined {
  try {
    return step()
  } catch (error) {
    if (error instanceof BadRecord) return undefined
    throw error
  }
}

export function checkDepth(depth: number): void {
  if (depth > LIMITS.nesting) throw new BadRecord(`it is nested more than ${LIMITS.nesting} levels deep`)
}

export const tooLarge = (): BadRecord => new BadRecord(`it is larger than ${LIMITS.recordBytes / 2 ** 20} MiB`)
