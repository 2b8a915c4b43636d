// A Parquet footer is a struct in Thrift's compact protocol. It is read here with each value's type, so that what is
// not changed is written back as it was. Parquet libraries round statistics on the way, and readers trust those.

export const TYPE = { true: 1, false: 2, byte: 3, i16: 4, i32: 5, i64: 6, double: 7, binary: 8, list: 9, struct: 12 }
export const PARQUET_MAGIC = Buffer.from('PAR1')

export type ReadRange = (start: number, length: number) => Promise<Buffer>
export type Value = number | Buffer | Struct | List
/** By field id. */
export type Struct = Map<number, Entry>
export interface Entry {
  type: number
  value: Value
}
export interface List {
  type: number
  items: Value[]
}

/** A short list's length shares a byte with its type, and so does a small step between two fields' ids. */
const MOST_IN_HALF_BYTE = 15

const zigzag = (number: number): number => (number < 0 ? -2 * number - 1 : 2 * number)
const unzigzag = (number: number): number => (number % 2 ? -(number + 1) / 2 : number / 2)
const isBoolean = (type: number): boolean => type === TYPE.true || type === TYPE.false

function decode(bytes: Buffer): Struct {
  let at = 0
  const take = (length: number): Buffer => bytes.subarray(at, (at += length))
  function varint(): number {
    const byte = bytes.readUInt8(at++)
    return byte < 128 ? byte : byte - 128 + 128 * varint()
  }
  function list(): List {
    const head = bytes.readUInt8(at++)
    const [length, type] = [head >> 4 === MOST_IN_HALF_BYTE ? varint() : head >> 4, head & 15]
    return { type, items: Array.from({ length }, () => value(type)) }
  }
  function struct(): Struct {
    const fields: Struct = new Map()
    for (let id = 0, head; (head = bytes.readUInt8(at++));) {
      id = head >> 4 ? id + (head >> 4) : unzigzag(varint())
      fields.set(id, { type: head & 15, value: isBoolean(head & 15) ? 0 : value(head & 15) })
    }
    return fields
  }
  function value(type: number): Value {
    if (type === TYPE.struct) return struct()
    if (type === TYPE.list) return list()
    if (type === TYPE.binary) return take(varint())
    return type === TYPE.double ? take(8) : type <= TYPE.byte ? take(1) : unzigzag(varint())
  }
  return struct()
}

function putVarint(bytes: number[], number: number): void {
  bytes.push(number < 128 ? number : 128 + (number % 128))
  if (number >= 128) putVarint(bytes, Math.floor(number / 128))
}

function putList(bytes: number[], { type, items }: List): void {
  bytes.push((Math.min(items.length, MOST_IN_HALF_BYTE) << 4) | type)
  if (items.length >= MOST_IN_HALF_BYTE) putVarint(bytes, items.length)
  for (const item of items) putValue(bytes, type, item)
}

function putStruct(bytes: number[], fields: Struct): void {
  let last = 0
  for (const id of [...fields.keys()].sort((a, b) => a - b)) {
    const { type, value } = fields.get(id)!
    const isNear = id - last <= MOST_IN_HALF_BYTE
    bytes.push(((isNear ? id - last : 0) << 4) | type)
    if (!isNear) putVarint(bytes, zigzag(id))
    if (!isBoolean(type)) putValue(bytes, type, value)
    last = id
  }
  bytes.push(0)
}

function putValue(bytes: number[], type: number, given: Value): void {
  if (typeof given === 'number') return putVarint(bytes, zigzag(given))
  if (given instanceof Map) return putStruct(bytes, given)
  if (!Buffer.isBuffer(given)) return putList(bytes, given)
  if (type === TYPE.binary) putVarint(bytes, given.length)
  for (const byte of given) bytes.push(byte)
}

export function encode(root: Struct): Buffer {
  const bytes: number[] = []
  putStruct(bytes, root)
  return Buffer.from(bytes)
}

export async function readFooter(read: ReadRange, fileBytes: number): Promise<Struct> {
  const length = (await read(fileBytes - 8, 8)).readUInt32LE()
  return decode(await read(fileBytes - 8 - length, length))
}

/** The bytes that end a file with this footer. */
export function footerBytes(footer: Struct): Buffer {
  const [bytes, length] = [encode(footer), Buffer.alloc(4)]
  length.writeUInt32LE(bytes.length)
  return Buffer.concat([bytes, length, PARQUET_MAGIC])
}
