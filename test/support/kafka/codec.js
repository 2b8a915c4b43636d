// Kafka's wire types, without the tagged fields of newer versions. A type has `read(input, version)`,
// `write(output, value, version)` and the value that stands in for one that is absent.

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

export const string = sized(int16, null, String)
export const bytes = sized(int32, Buffer.alloc(0), (view) => view)

/** Marks a field that only some versions have. */
export const since = (first, type, last = Infinity) => ({ ...typeOf(type), first, last })

function array(item) {
  return {
    absent: [],
    read(input, version) {
      const length = int32.read(input)
      return length < 0 ? null : Array.from({ length }, () => item.read(input, version))
    },
    write(output, items, version) {
      int32.write(output, items.length)
      for (const each of items) item.write(output, each, version)
    },
  }
}

function struct(shape) {
  const fields = Object.entries(shape).map(([name, type]) => [name, typeOf(type)])
  const fieldsOf = (version) =>
    fields.filter(([, { first = 0, last = Infinity }]) => version >= first && version <= last)
  return {
    read: (input, version) =>
      Object.fromEntries(fieldsOf(version).map(([name, type]) => [name, type.read(input, version)])),
    write(output, value, version) {
      for (const [name, type] of fieldsOf(version)) type.write(output, value[name] ?? type.absent, version)
    },
  }
}

/** `[type]` is an array, and an object of types is a struct. */
export function typeOf(shape) {
  if (Array.isArray(shape)) return array(typeOf(shape[0]))
  return typeof shape.read === 'function' ? shape : struct(shape)
}

export function encode(shape, value, version = 0) {
  const output = []
  typeOf(shape).write(output, value, version)
  return output
}
