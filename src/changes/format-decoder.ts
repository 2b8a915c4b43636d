import type { EnvelopeSetting } from '../core/table.js'
import type { Wrapping } from './envelopes/forms.js'
import type { Decoder, Target } from './message.js'
import type { Shape } from './schemas/shape.js'
import type { Tape } from './tape/tape.js'
import type { Template } from './tape/template.js'

/** A key whose fields are YugabyteDB's cells, and so were not written. */
export const CELLS = -2

/** Reads one format, and leaves wrapped records to the `Unwrapper`. */
export interface FormatDecoder extends Omit<Decoder, 'readValue' | 'readKey' | 'peek'> {
  /** Of the record last opened. */
  readonly shape: Shape
  /** Puts a record on the tape if it fits a template. Otherwise it gives undefined or throws, and `readValue` decides. */
  scan?(bytes: Buffer, start: number, end: number, tape: Tape, envelope: EnvelopeSetting): Template | undefined
  /** If the record is wrapped, it writes nothing and says how. */
  readValue(bytes: Buffer, start: number, end: number, target: Target, envelope: EnvelopeSetting): Wrapping | undefined
  /** May also return `CELLS`. */
  readKey(bytes: Buffer, start: number, end: number, envelope: EnvelopeSetting): number
}
