import type { Shape } from '../schemas/shape.js'
import { type SourceField, sourceFieldOf, type SourceInfo } from '../source-info.js'
import type { AvroReader } from './avro-reader.js'

const OTHER = 0
const NULL = 1
const TEXT = 2
const NUMBER = 3
const UNION = 4
const UNREAD = -1
/** For each field: its kind, those of a union's first two branches, and its `SourceField`. */
const STEP = 4

const KINDS: Partial<Record<Shape['kind'], number>> = {
  null: NULL,
  string: TEXT,
  int32: NUMBER,
  int64: NUMBER,
  union: UNION,
}
const kindOf = (shape: Shape | undefined): number => (shape && KINDS[shape.kind]) ?? OTHER

/** Reads Debezium's `source`, which has more fields than many a row, from a plan of small numbers. */
export class AvroSource {
  readonly struct: Shape
  readonly #plan: Int8Array

  constructor(struct: Shape) {
    this.struct = struct
    const branchOf = ({ children }: Shape, index: number): number => kindOf(children[index]) % UNION
    const steps = struct.children.map((shape, index) => [
      kindOf(shape),
      branchOf(shape, 0),
      branchOf(shape, 1),
      sourceFieldOf(struct.names[index]!) ?? UNREAD,
    ])
    this.#plan = Int8Array.from(steps.flat())
  }

  read(reader: AvroReader, source: SourceInfo): void {
    const plan = this.#plan
    const { bytes, end } = reader
    for (let step = 0; step < plan.length; step += STEP) {
      let kind = plan[step]!
      if (kind === UNION) {
        // Branches 0 and 1 are written as 0 and 2.
        const byte = reader.at < end ? bytes[reader.at]! : 1
        kind = byte === 0 || byte === 2 ? plan[step + 1 + (byte >> 1)]! : OTHER
        if (kind !== OTHER) reader.at++
      }
      const field = plan[step + 3] as SourceField | typeof UNREAD
      if (kind === TEXT) {
        const start = reader.sized()
        if (field !== UNREAD) source.setText(field, bytes, start, reader.at)
      } else if (kind === NUMBER) {
        const value = reader.long()
        if (field !== UNREAD) source.setNumber(field, value)
      } else if (kind === OTHER) reader.skip(this.struct.children[step / STEP]!, 2)
    }
  }
}
