// The server's side of the TDS token stream (MS-TDS, section 2.2.7).

const sized = (bytes) => (value) => {
  const buffer = Buffer.alloc(8)
  buffer.writeBigUInt64LE(BigInt.asUintN(64, BigInt(value)))
  return buffer.subarray(0, bytes)
}
const [u8, u16, u32, u64] = [1, 2, 4, 8].map(sized)
const join = (...parts) => Buffer.concat(parts)
const ucs2 = (text) => Buffer.from(text, 'utf16le')
const shortText = (text) => join(u8(text.length), ucs2(text))
const token = (type, ...parts) => join(u8(type), u16(join(...parts).length), ...parts)

/** Latin1_General_100_BIN2_UTF8. */
const COLLATION = Buffer.from([0x09, 0x04, 0x00, 0x26, 0x00])
const UNSIZED = 0xffff
export const DONE = { more: 0x01, error: 0x02, count: 0x10, attention: 0x20 }

export const done = (status = 0, count = 0) => join(u8(0xfd), u16(status), u16(0), u64(count))

export const error = ({ number, message, severity = 16 }) =>
  token(0xaa, u32(number), u8(1), u8(severity), u16(message.length), ucs2(message), u8(0), u8(0), u32(1))

/** A version, and that encryption is on. */
export const PRELOGIN = Buffer.from([0, 0, 11, 0, 6, 1, 0, 17, 0, 1, 0xff, 12, 0, 0, 0, 0, 0, 1])

export const LOGIN_ACK = join(
  token(0xe3, u8(7), u8(COLLATION.length), COLLATION, u8(0)),
  token(0xad, u8(1), Buffer.from([0x74, 0, 0, 4]), shortText('Fabric stand-in'), u32(12)),
)

/** Sends the client to another server, where it logs in again. */
export function routing(server, port) {
  const route = join(u8(0), u16(port), u16(server.length), ucs2(server))
  return token(0xe3, u8(20), u16(route.length), route, u16(0))
}

/** Tells the client which resource to get a token for. */
export function tokenRequest(resource, authority) {
  const [first, second, start] = [ucs2(authority), ucs2(resource), 22]
  const index = join(u32(2), u8(1), u32(first.length), u32(start), u8(2), u32(second.length), u32(start + first.length))
  return join(u8(0xee), u32(start + first.length + second.length), index, first, second)
}

export function transactionChange(change) {
  const descriptor = join(u8(8), u64(1))
  if (change === 'begin') return token(0xe3, u8(8), descriptor, u8(0))
  return token(0xe3, u8(change === 'commit' ? 9 : 10), u8(0), descriptor)
}

const fixed = (id, bytes, encode) => ({
  info: join(u8(id), u8(bytes)),
  value: (text) => (text === null ? u8(0) : join(u8(bytes), encode(text))),
})

function variable(id, size, encoding, extra = Buffer.alloc(0)) {
  function value(text) {
    if (text === null) return size === Infinity ? u64(-1) : u16(-1)
    const bytes = Buffer.from(text, encoding)
    if (size !== Infinity) return join(u16(bytes.length), bytes)
    return join(u64(bytes.length), ...(bytes.length ? [u32(bytes.length), bytes] : []), u32(0))
  }
  return { info: join(u8(id), u16(size === Infinity ? UNSIZED : size), extra), value }
}

const floating = (Type) => (text) => Buffer.from(Type.of(Number(text)).buffer)
const WIRE_TYPES = {
  bit: () => fixed(0x68, 1, u8),
  smallint: () => fixed(0x26, 2, u16),
  int: () => fixed(0x26, 4, u32),
  bigint: () => fixed(0x26, 8, u64),
  real: () => fixed(0x6d, 4, floating(Float32Array)),
  float: () => fixed(0x6d, 8, floating(Float64Array)),
  varchar: ({ size }) => variable(0xa7, size, 'utf8', COLLATION),
  varbinary: ({ size }) => variable(0xa5, size, 'hex'),
}

/** Rows are arrays of text. Types that the driver reads inexactly are refused, so that no caller can rely on them. */
export function resultSet(columns, rows) {
  const wire = columns.map(({ name, type }) => {
    if (!WIRE_TYPES[type.name]) throw new Error(`Cast ${name} to text: the driver would round a ${type.name}.`)
    return WIRE_TYPES[type.name](type)
  })
  return Buffer.concat([
    u8(0x81),
    u16(columns.length),
    ...columns.map(({ name }, index) => join(u32(0), u16(1), wire[index].info, shortText(name))),
    ...rows.map((row) => join(u8(0xd1), ...row.map((text, index) => wire[index].value(text)))),
  ])
}
