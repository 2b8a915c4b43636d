import type { Context } from '../../core/context.js'
import type { Result } from '../reader.js'

/** Where a sync's rows go. */
export interface Output {
  /** The columns by which it tells rows apart, if a row replaces an earlier one. */
  readonly key?: string[]
  /** It must be told of every key that leaves the result. */
  readonly needsRemoved?: boolean
  /** Whether it holds nothing from earlier runs, whatever the marks say. */
  isEmpty?(): Promise<boolean>
  /** Resolves with the number of rows once all are safely delivered. Throws `Emptied` to have the run start again. */
  deliver(result: Result, context: Context): Promise<number>
}

/** The destination lost its earlier rows after `isEmpty` had denied it. */
export class Emptied extends Error {}
