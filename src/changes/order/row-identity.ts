import type { RecordRun } from '../../core/records.js'
import type { TableFacts } from '../../core/source.js'
import type { KeyReader } from '../key-reader.js'
import { storedForeignKeys } from '../stream-notes.js'
import { fingerprintOf } from './log-event.js'

/** In place of a row's fingerprint. */
export const ANY_ROW = -1

/**
 * Tells by a record's Kafka key which row it changes. The key's bytes would not do: they change with its schema, and
 * that is just when a row moves to another partition.
 */
export class RowIdentity {
  /** Some partition has had plain Kafka keys that are not the configured key. */
  hasForeignKeys: boolean
  readonly #keys: KeyReader
  readonly #configured: string[] | undefined

  constructor(keys: KeyReader, { settings, state }: TableFacts) {
    this.#keys = keys
    this.#configured = settings.key
    this.hasForeignKeys = storedForeignKeys(state.checkpoint?.positions ?? {})
  }

  /** A fingerprint, or `ANY_ROW` if the Kafka key does not tell. Throws `UnknownSchema`. */
  of(run: RecordRun, index: number): number {
    const values = this.#keys.valuesIn(run, index)
    const isWhole = !this.#configured || (values.length === this.#configured.length && !this.hasForeignKeys)
    return isWhole ? fingerprintOf(Buffer.from(values.join('\0'))) : ANY_ROW
  }

  /** For the record that has just been decoded, which may be the first with a foreign key. */
  ofRecordInHand(run: RecordRun, index: number): number {
    const keys = this.#keys
    const isForeign = this.#configured && keys.columns && keys.isComplete() && keys.isPlainKeyForeign(run, index)
    return isForeign ? ANY_ROW : this.of(run, index)
  }
}
