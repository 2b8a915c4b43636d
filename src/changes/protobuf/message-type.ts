import type { Shape } from '../schemas/shape.js'

/** How a field's value is laid out after its tag. */
export const WIRE = { varint: 0, fixed64: 1, sized: 2, groupStart: 3, groupEnd: 4, fixed32: 5 } as const

/** Protobuf's types. Those that differ only in their wire type, such as `uint32` and `fixed32`, are one here. */
export type FieldType =
  | 'int32'
  | 'uint32'
  | 'sint32'
  | 'int64'
  | 'uint64'
  | 'sint64'
  | 'float'
  | 'double'
  | 'bool'
  | 'string'
  | 'bytes'
  | 'enum'
  | 'message'

export interface ProtobufField {
  name: string
  number: number
  /** Its place among its message's fields. */
  index: number
  type: FieldType
  wireType: number
  /** A map is a list of messages with a key and a value. */
  cardinality: 'optional' | 'required' | 'list' | 'map'
  /** Whether leaving it out means null. Otherwise that means zero, false or empty. */
  hasPresence: boolean
  /** The indexes of the other fields of its `oneof`. */
  alternatives: number[]
  message: MessageType | undefined
  /** An enum's names, as UTF-8. */
  symbols: Map<number, Buffer> | undefined
  shape: Shape
}

/** Messages that stand for one value, and not for an object of their fields. */
export type WellKnown = 'wrapper' | 'dynamic' | 'timestamp' | 'duration' | 'date' | 'time' | 'decimal'

export interface MessageType {
  name: string
  fields: ProtobufField[]
  /** Sparse. */
  byNumber: (ProtobufField | undefined)[]
  wellKnown: WellKnown | undefined
  /** The messages declared inside it, in order. */
  nested: MessageType[]
  shape: Shape
}
