// Kafka's wire types. A type has `read(input, version)`, `write(output, value, version)` and the value that stands in
// for one that is absent. Where `isFlexible` is set on the input or output, lengths are varints and structs end in tags.

import { varint } from '../numbers.js'

function number(bytes, name, convert = Number, prepare = Number) {
  return {
    absent: 0,
    read: (input) => convert(input.bytes[`read${name}`]((input.at += bytes) - bytes)),
    write(output, value) {
      const buffer = Buffer.allocUnsafe(bytes)
      buffer[`write${name}`](prepare(value))
      output.push(buffer)
    },
  }
}

export const int8 = number(1, 'Int8')
export const int16 = number(2, 'Int16BE')
export const int32 = number(4, 'Int32BE')
export const int64 = number(8, 'BigInt64BE', Number, BigInt)

function readVarint(input) {
  let value = 0
  for (let weight = 1, byte = 128; byte >= 128; weight *= 128)
    value += ((byte = input.bytes[input.at++]) % 128) * weight
  return value
}

const lengthIn = (type) => ({
  read: (input) => (input.isFlexible ? readVarint(input) - 1 : type.read(input)),
  write: (output, length) => (output.isFlexible ? output.push(varint(length + 1)) : type.write(output, length)),
})

/** Writes one tag that no client knows, as a newer broker may. */
export const tags = {
  read(input) {
    if (input.isFlexible && readVarint(input)) throw new Error('The stand-in knows no tagged fields.')
  },
  write: (output) => output.isFlexible && output.push(Buffer.of(1, 99, 1, 0)),
}

export const uuid = {
  absent: 'A'.repeat(22),
  read: (input) => input.bytes.toString('base64url', input.at, (input.at += 16)),
  write: (output, id) => output.push(Buffer.from(id, 'base64url')),
}

function sized(lengthType, absent, convert) {
  return {
    absent,
    read(input) {
      const length = lengthType.read(input)
      return length < 0 ? null : convert(input.bytes.subarray(input.at, (input.at += length)))
    },
    /** An array of buffers is written as one value, without being copied. */
    write(output, value) {
      if (value === null) return lengthType.write(output, -1)
      const pieces = typeof value === 'string' ? [Buffer.from(value)] : [value].flat()
      lengthType.write(
        output,
        pieces.reduce((sum, { length }) => sum + length, 0),
      )
      for (const piece of pieces) output.push(piece)
    },
  }
}

export const string = sized(lengthIn(int16), null, String)
export const bytes = sized(lengthIn(int32), Buffer.alloc(0), (view) => view)

/** Marks a field that only some versions have. */
export const since = (first, type, last = Infinity) => ({ ...typeOf(type), first, last })

function array(item) {
  return {
    absent: [],
    read(input, version) {
      const length = lengthIn(int32).read(input)
      return length < 0 ? null : Array.from({ length }, () => item.read(input, version))
    },
    write(output, items, version) {
      lengthIn(int32).write(output, items.length)
      for (const each of items) item.write(output, each, version)
    },
  }
}

function struct(shape) {
  const fields = Object.entries(shape).map(([name, type]) => [name, typeOf(type)])
  const fieldsOf = (version) =>
    fields.filter(([, { first = 0, last = Infinity }]) => version >= first && version <= last)
  return {
    read(input, version) {
      const value = Object.fromEntries(fieldsOf(version).map(([name, type]) => [name, type.read(input, version)]))
      tags.read(input)
      return value
    },
    write(output, value, version) {
      for (const [name, type] of fieldsOf(version)) type.write(output, value[name] ?? type.absent, version)
      tags.write(output)
    },
  }
}

/** `[type]` is an array, and an object of types is a struct. */
export function typeOf(shape) {
  if (Array.isArray(shape)) return array(typeOf(shape[0]))
  return typeof shape.read === 'function' ? shape : struct(shape)
}

export function encode(shape, value, version = 0, isFlexible = false) {
  const output = Object.assign([], { isFlexible })
  typeOf(shape).write(output, value, version)
  return output
}
