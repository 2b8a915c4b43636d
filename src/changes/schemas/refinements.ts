import { bytesOf } from '../values/base64.js'
import { decimalOfBytes, formatDecimal, parseDecimal } from '../values/decimals.js'
import { formatUuid, numberText, Numeral, type Value } from '../values/value.js'
import { ByteCursor } from '../avro/byte-cursor.js'
import { LIMITS } from '../../core/limits.js'
import { propertiesOf } from '../json/properties.js'
import type { Shape } from './shape.js'

export function numeralOfBytes(value: Value | undefined, scale: number): Numeral | undefined {
  const bytes = bytesOf(value)
  const text = bytes && decimalOfBytes(bytes, scale)
  return text ? new Numeral(text) : undefined
}

export function variableScaleDecimal(value: Value): Numeral | undefined {
  const parts = propertiesOf(value)
  return parts && numeralOfBytes(parts.get('value'), Number(numberText(parts.get('scale'))))
}

/** A number in any form but bare bytes, written out in full. */
export function exactNumber(value: Value): Numeral | undefined {
  const decimal = parseDecimal(typeof value === 'string' ? value : (numberText(value) ?? ''))
  return decimal ? new Numeral(formatDecimal(decimal.unscaled, decimal.scale)) : variableScaleDecimal(value)
}

/** The unscaled bytes and then the scale, in Avro's own encoding. */
export function avroBigDecimal(value: Value): Numeral | undefined {
  const bytes = bytesOf(value)
  if (!bytes) return undefined
  const cursor = new ByteCursor().open(bytes, 0, bytes.length)
  const start = cursor.sized()
  return numeralOfBytes(bytes.subarray(start, cursor.at), cursor.long())
}

/** Little-endian bytes, as the database prints them: most significant bit first. Zeros in front are not sent. */
export function bits(value: Value, { parameters }: Shape): string | undefined {
  const bytes = bytesOf(value)
  if (!bytes || bytes.length * 8 > LIMITS.valueBytes) return undefined
  const digits = Array.from(bytes, (byte) => byte.toString(2).padStart(8, '0'))
    .reverse()
    .join('')
    .replace(/^0+/, '')
  const length = Number(parameters?.length)
  // A varbit's length is only its limit. Postgres declares one that has none as 2^31 - 1 bits long.
  const varies = !(length <= 2 ** 16) || /var/i.test(String(parameters?.['__debezium.source.column.type']))
  return varies ? digits : digits.padStart(length, '0')
}

export function avroDuration(value: Value): string | undefined {
  const bytes = bytesOf(value)
  if (bytes?.length !== 12) return undefined
  return `P${bytes.readUInt32LE(0)}M${bytes.readUInt32LE(4)}DT${bytes.readUInt32LE(8) / 1000}S`
}

export function fixedUuid(value: Value): string | undefined {
  const bytes = bytesOf(value)
  return bytes?.length === 16 ? formatUuid(bytes) : undefined
}

/** Calendar parts as ISO 8601 text. Parts that make no date, such as MySQL's zeros, make text that no column takes. */
export function structured(value: Value, kind: 'date' | 'time' | 'timestamp'): string | undefined {
  const parts = propertiesOf(value)
  if (!parts) return undefined
  const special = parts.get('specialValue')
  if (special)
    return special === 'POSITIVE_INFINITY' ? 'infinity' : special === 'NEGATIVE_INFINITY' ? '-infinity' : undefined
  const part = (name: string, width = 2): string => (numberText(parts.get(name)) ?? '0').padStart(width, '0')
  const date = `${part('year', 4)}-${part('month')}-${part('day')}`
  const offset = Number(part('offsetSeconds'))
  const zone = offset
    ? `${offset < 0 ? '-' : '+'}${new Date((Math.abs(offset) % 86_400 || 0) * 1000).toISOString().slice(11, 19)}`
    : ''
  const time = `${part('hour')}:${part('minute')}:${part('second')}.${part('nanos', 9)}${zone}`
  return { date, time, timestamp: `${date}T${time}` }[kind]
}
