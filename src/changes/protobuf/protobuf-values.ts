import type { Slot } from '../columns/slot.js'
import { JsonWriter } from '../json/json-writer.js'
import { type JsonText, textOf, toJson, type Value } from '../values/value.js'
import type { MessageType, ProtobufField } from './message-type.js'
import type { MessageView } from './message-view.js'
import { wellKnownValue } from './well-known.js'
import { mismatch, numberOf } from './wire-cursor.js'

const nestedJson = new JsonWriter()

function isNull(view: MessageView, field: ProtobufField): boolean {
  if (!field.hasPresence || view.has(field)) return false
  if (field.cardinality === 'required') throw mismatch(`required field ${field.name} is missing`)
  return true
}

const isRepeated = ({ cardinality }: ProtobufField): boolean => cardinality === 'list' || cardinality === 'map'

/** The value of a field that is no message. An enum's number that has no name stays a number, as text. */
function scalar(bytes: Buffer, { type, symbols }: ProtobufField, low: number, high: number): Value {
  if (type === 'string') return textOf(bytes, low, high)
  if (type === 'bytes') return bytes.subarray(low, high)
  if (type === 'bool') return (low | high) !== 0
  return type === 'enum' ? String(symbols!.get(low) ?? low) : numberOf(type, low, high)
}

/** A field that holds one plain value, in a wrapper or not. Undefined for any other. */
export function scalarOf(view: MessageView, field: ProtobufField): Value | undefined {
  if (isNull(view, field)) return null
  if (isRepeated(field)) return undefined
  return field.message
    ? singleValueOf(view.child(field), field.message)
    : scalar(view.bytes, field, view.low(field), view.high(field))
}

/** Undefined unless the message stands for one plain value. */
export function singleValueOf(view: MessageView, type: MessageType): Value | undefined {
  if (type.wellKnown === 'wrapper') return scalarOf(view, type.fields[0]!)
  return type.wellKnown && type.wellKnown !== 'dynamic' ? wellKnownValue(view, type) : undefined
}

/** Writes a field to its column. */
export function writeCell(slot: Slot, view: MessageView, field: ProtobufField): void {
  if (isNull(view, field)) return slot.null()
  if (isRepeated(field)) return writeNested(slot, view, field)
  const { type, message } = field
  if (message !== undefined) return writeMessageCell(slot, view, field, message)
  const low = view.low(field)
  const high = view.high(field)
  if (slot.takesWholeValues) return slot.value(scalar(view.bytes, field, low, high))
  if (type === 'string') return slot.text(view.bytes, low, high)
  if (type === 'bytes') return slot.binary(view.bytes, low, high)
  if (type === 'bool') return slot.boolean((low | high) !== 0)
  if (type === 'enum') {
    const symbol = field.symbols!.get(low)
    return symbol ? slot.text(symbol, 0, symbol.length) : slot.value(String(low))
  }
  const number = numberOf(type, low, high)
  if (typeof number !== 'number') slot.value(number)
  else if (type === 'double' || type === 'float') slot.float(number)
  else slot.scaled(number, 0)
}

function writeMessageCell(slot: Slot, parent: MessageView, field: ProtobufField, type: MessageType): void {
  const { wellKnown, fields } = type
  if (wellKnown === undefined || wellKnown === 'dynamic') return writeNested(slot, parent, field)
  const view = parent.child(field)
  if (wellKnown === 'wrapper') return writeCell(slot, view, fields[0]!)
  if (wellKnown === 'decimal' && !slot.takesWholeValues && writeShortDecimal(slot, view, type)) return
  const value = wellKnownValue(view, type)
  if (typeof value === 'number' && !slot.takesWholeValues) slot.scaled(value, 0)
  else slot.value(value)
}

/** Most decimals are exact in a double, and need not pass through text. */
function writeShortDecimal(slot: Slot, view: MessageView, { byNumber }: MessageType): boolean {
  const unscaled = byNumber[1]
  if (unscaled === undefined || byNumber[3] === undefined) return false
  const start = view.low(unscaled)
  const length = view.high(unscaled) - start
  const scale = view.low(byNumber[3])
  if (length < 1 || length > 6 || scale < 0 || scale > 22) return false
  slot.scaled(view.bytes.readIntBE(start, length), scale)
  return true
}

function writeNested(slot: Slot, view: MessageView, field: ProtobufField): void {
  if (!slot.keepsNested()) return
  writeField(nestedJson.reset(), view, field)
  slot.value(nestedJson.text())
}

/** A whole message as JSON. */
export function jsonOf(view: MessageView, type: MessageType, out: JsonWriter): JsonText {
  writeMessage(out.reset(), view, type)
  return out.text()
}

function writeField(out: JsonWriter, view: MessageView, field: ProtobufField): void {
  if (isNull(view, field)) out.value(null)
  else if (field.cardinality === 'map') writeMap(out, view, field)
  else if (field.cardinality === 'list') {
    out.open('[')
    view.each(field, (low, high) => writeItem(out, view, field, low, high))
    out.close(']')
  } else if (field.message) writeMessage(out, view.child(field), field.message)
  else writeItem(out, view, field, view.low(field), view.high(field))
}

function writeItem(out: JsonWriter, view: MessageView, field: ProtobufField, low: number, high: number): void {
  if (field.message) writeMessage(out, view.item(field, low, high), field.message)
  else if (field.type === 'string') out.string(view.bytes, low, high)
  else out.value(scalar(view.bytes, field, low, high))
}

function writeMessage(out: JsonWriter, view: MessageView, type: MessageType): void {
  if (type.wellKnown === 'dynamic') {
    // Struct, ListValue and Value spell JSON. Each has one field that counts, and Value's only enum is its null.
    const field = type.fields.find((each) => !isNull(view, each))
    return !field || field.type === 'enum' ? out.value(null) : writeField(out, view, field)
  }
  if (type.wellKnown) return out.value(singleValueOf(view, type) ?? null)
  out.open('{')
  for (const field of type.fields) {
    out.name(field.name)
    writeField(out, view, field)
  }
  out.close('}')
}

/** Of entries with one key, the last counts. */
function writeMap(out: JsonWriter, view: MessageView, field: ProtobufField): void {
  const [key, value] = field.message!.fields as [ProtobufField, ProtobufField]
  const nameAt = (start: number, end: number): string => {
    const name = scalarOf(view.item(field, start, end), key)!
    return typeof name === 'string' ? name : Buffer.isBuffer(name) ? name.toString('base64') : toJson(name)
  }
  const lastStarts = new Map<string, number>()
  let leastBytes = 0
  view.each(field, (start, end) => {
    const name = nameAt(start, end)
    if (!lastStarts.has(name)) out.checkRoom((leastBytes += name.length + '"":0,'.length))
    lastStarts.set(name, start)
  })
  out.open('{')
  view.each(field, (start, end) => {
    const name = nameAt(start, end)
    if (lastStarts.get(name) !== start) return
    out.name(name)
    writeField(out, view.item(field, start, end), value)
  })
  out.close('}')
}
