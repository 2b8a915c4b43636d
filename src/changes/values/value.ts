import { isUtf8 } from 'node:buffer'
import { BadRecord } from '../bad-record.js'

/** A number as it was written, since a double would round it. */
export class Numeral {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }
}

/** An object or array as checked JSON. A tree of objects would take up to a hundred times the memory. */
export class JsonText {
  readonly bytes: Buffer

  constructor(bytes: Buffer) {
    this.bytes = bytes
  }
}

/**
 * A decoded value, for what is nested or rare. Ordinary cells go from bytes to columns without one. A record's nested
 * values are always `JsonText`; trees are for input whose size is limited.
 */
export type Value = null | boolean | number | Numeral | string | Buffer | JsonText | Value[] | Map<string, Value>

export function toJson(value: Value): string {
  if (value instanceof Numeral) return value.text
  if (value instanceof JsonText) return textOf(value.bytes, 0, value.bytes.length)
  if (Array.isArray(value)) return `[${value.map(toJson).join(',')}]`
  if (value instanceof Map)
    return `{${[...value].map(([name, item]) => `${JSON.stringify(name)}:${toJson(item)}`).join(',')}}`
  if (Buffer.isBuffer(value)) return `"${value.toString('base64')}"`
  return typeof value === 'number' && !Number.isFinite(value) ? `"${value}"` : JSON.stringify(value)
}

/** The text of a number, however it was decoded. */
export function numberText(value: Value | undefined): string | undefined {
  if (value instanceof Numeral) return value.text
  return typeof value === 'number' && Number.isFinite(value) ? String(value) : undefined
}

export function checkUtf8(bytes: Buffer, start: number, end: number): void {
  if (!isUtf8(bytes.subarray(start, end))) throw new BadRecord('it holds text that is not valid UTF-8')
}

export function textOf(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString('utf8', start, end)
  if (text.includes('\ufffd')) checkUtf8(bytes, start, end)
  return text
}

export function formatUuid(bytes: Buffer): string {
  return bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
}
