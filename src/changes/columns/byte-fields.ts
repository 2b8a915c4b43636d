import { LIMITS } from '../../core/limits.js'
import { decodeBase64 } from '../values/base64.js'
import type { ColumnBuffer } from './column-buffer.js'
import { Field, type FieldOptions } from './field.js'
import type { Heap } from './heap.js'

class HeapField extends Field {
  protected readonly buffer: ColumnBuffer
  protected readonly heap: Heap
  protected readonly maxBytes: number

  constructor({ buffer, heap }: FieldOptions) {
    super()
    this.buffer = buffer
    this.heap = heap
    this.maxBytes = buffer.column.maxBytes ?? LIMITS.valueBytes
  }

  protected add(row: number, bytes: Buffer, start: number, end: number, isText: boolean): boolean {
    return (
      end - start <= this.maxBytes && this.buffer.setRange(row, this.heap.add(bytes, start, end, isText), end - start)
    )
  }
}

/** Takes every value: numbers as they were written, bytes as base64. */
export class TextField extends HeapField {
  override plainTextBytes = this.maxBytes

  override text(row: number, bytes: Buffer, start: number, end: number): boolean {
    return this.add(row, bytes, start, end, true)
  }

  override nested(row: number, bytes: Buffer, start: number, end: number): boolean {
    return this.text(row, bytes, start, end)
  }

  override numeral(row: number, text: string): boolean {
    return this.string(row, text)
  }

  override float(row: number, value: number): boolean {
    return this.string(row, String(value))
  }

  override boolean(row: number, value: boolean): boolean {
    return this.string(row, String(value))
  }

  override binary(row: number, bytes: Buffer, start: number, end: number): boolean {
    return this.string(row, bytes.toString('base64', start, end))
  }

  protected string(row: number, text: string): boolean {
    const bytes = Buffer.from(text)
    return this.text(row, bytes, 0, bytes.length)
  }
}

export class UuidField extends TextField {
  override plainTextBytes = -1

  override text(row: number, bytes: Buffer, start: number, end: number): boolean {
    const text = end - start === 36 ? bytes.toString('latin1', start, end).toLowerCase() : ''
    return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(text) && this.add(row, Buffer.from(text), 0, 36, true)
  }
}

export class BinaryField extends HeapField {
  override binary(row: number, bytes: Buffer, start: number, end: number): boolean {
    return this.add(row, bytes, start, end, false)
  }

  override text(row: number, bytes: Buffer, start: number, end: number): boolean {
    const { heap } = this
    heap.reserve(end - start)
    const length = decodeBase64(bytes, start, end, heap.bytes, heap.length)
    if (length < 0 || length > this.maxBytes) return false
    heap.length += length
    return this.buffer.setRange(row, heap.length - length, length)
  }
}
