import { SOURCE, type SourceField, type SourceInfo } from '../source-info.js'

/** A place in a database's log, as numbers that are compared in turn. */
export type LogPosition = Float64Array

const POSITION_PARTS = 5

export const newPosition = (parts: ArrayLike<number> = []): LogPosition => {
  const position = new Float64Array(POSITION_PARTS)
  position.set(parts)
  return position
}

export function comparePositions(a: LogPosition, b: LogPosition): number {
  for (let part = 0; part < POSITION_PARTS; part++) if (a[part] !== b[part]) return a[part]! < b[part]! ? -1 : 1
  return 0
}

/** Quicker than `set`, for so few numbers. */
export function copyPosition(from: LogPosition, to: LogPosition): void {
  to[0] = from[0]!
  to[1] = from[1]!
  to[2] = from[2]!
  to[3] = from[3]!
  to[4] = from[4]!
}

/** Which events can have one position. */
export type Sharing =
  /** None, but for the two halves of a key change. */
  | 'none'
  /** The rows of one bulk insert. */
  | 'inserts'
  /** Any of one transaction. */
  | 'any'

const digitOf = (byte: number): number => (byte >= 0x30 && byte <= 0x39 ? byte - 0x30 : -1)

/** The first digits in a text, or a field that is a number. Of `[null,"7"]` that is 0. */
function firstNumber(source: SourceInfo, field: SourceField): number {
  if (!source.hasText(field)) return source.number(field)
  const { bytes } = source
  const end = source.ends[field]!
  let at = source.starts[field]!
  while (at < end && digitOf(bytes[at]!) < 0) if (bytes[at++] === 0x2c) return 0
  let value = 0
  for (let digit; at < end && (digit = digitOf(bytes[at]!)) >= 0; at++) value = value * 10 + digit
  return value
}

/** The number that ends a name such as `mysql-bin.000042`. */
function lastNumber({ bytes, starts, ends }: SourceInfo, field: SourceField): number {
  let value = 0
  for (let at = ends[field]! - 1, weight = 1; at >= starts[field]! && digitOf(bytes[at]!) >= 0; at--, weight *= 10)
    value += digitOf(bytes[at]!) * weight
  return value
}

/** Hex digits such as `00000027:00000758:0005` are too many for one number, so the first group is one of two. */
function readHex(source: SourceInfo, field: SourceField, position: LogPosition, first: number): void {
  if (!source.hasText(field)) return
  const { bytes } = source
  for (let at = source.starts[field]!, part = first; at < source.ends[field]!; at++) {
    const byte = bytes[at]!
    const letter = byte | 0x20
    const digit = letter >= 0x61 && letter <= 0x66 ? letter - 0x57 : digitOf(byte)
    if (digit >= 0) position[part] = position[part]! * 16 + digit
    else if (byte === 0x3a || byte === 0x2e) part = first + 1
  }
}

/** Reads an event's position, telling the database by its fields. Undefined if it has none. */
export function readPosition(source: SourceInfo, position: LogPosition): Sharing | undefined {
  position[0] = position[1] = position[2] = position[3] = position[4] = 0
  if (source.hasNumber(SOURCE.lsn)) {
    // Postgres sends transactions in the order of their commits, so only the commit before an event makes its lsn rise.
    position[1] = source.number(SOURCE.lsn)
    position[0] = source.hasText(SOURCE.sequence) ? firstNumber(source, SOURCE.sequence) : position[1]
    return 'inserts'
  }
  if (source.hasText(SOURCE.file) && source.hasNumber(SOURCE.pos)) {
    position[0] = lastNumber(source, SOURCE.file)
    position[1] = source.number(SOURCE.pos)
    position[2] = source.number(SOURCE.row)
    return source.hasNumber(SOURCE.row) ? 'none' : 'any'
  }
  if (source.hasText(SOURCE.commit_lsn)) {
    readHex(source, SOURCE.commit_lsn, position, 0)
    readHex(source, SOURCE.change_lsn, position, 2)
    position[4] = source.number(SOURCE.event_serial_no)
    return source.hasText(SOURCE.change_lsn) ? 'none' : 'any'
  }
  if (source.hasText(SOURCE.scn) || source.hasNumber(SOURCE.scn)) {
    position[1] = firstNumber(source, SOURCE.scn)
    position[0] = firstNumber(source, SOURCE.commit_scn) || position[1]
    readHex(source, SOURCE.rs_id, position, 2)
    position[4] = source.number(SOURCE.ssn)
    return 'any'
  }
  if (!source.hasNumber(SOURCE.ord)) return undefined
  position[0] = source.number(SOURCE.ts_ms)
  position[1] = source.number(SOURCE.ord)
  return 'any'
}
