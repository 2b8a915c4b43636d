import { LIMITS } from '../../core/limits.js'
import { looseName } from '../../core/name-patterns.js'
import { hasKey, type RecordRun } from '../../core/records.js'
import type { EnvelopeSetting } from '../../core/table.js'
import { BadRecord } from '../bad-record.js'
import type { Slot } from '../columns/slot.js'
import { headersOf, headerText } from '../headers.js'
import { JsonDecoder } from '../json/json-decoder.js'
import { JsonWriter } from '../json/json-writer.js'
import { isJsonObject, propertiesOf } from '../json/properties.js'
import { CELLS, type FormatDecoder } from '../format-decoder.js'
import type { Decoder, Message, Slots, Target } from '../message.js'
import { UPDATE } from '../ops.js'
import { ANY, fieldOf, imageOf, type Shape } from '../schemas/shape.js'
import { type RecordTape, TapeReader } from '../tape/tape-reader.js'
import { bytesOf } from '../values/base64.js'
import { JsonText, type Value } from '../values/value.js'
import { envelopeOfEvent, mayBeChange } from './cloud-events.js'
import { unflatten, unflattenShape } from './flattened.js'
import { flagOf, FLAG, type Wrapping } from './forms.js'
import { type Envelope, envelopeOf, type Properties, requireProperties, writeEnvelope } from './envelope.js'
import { openCells, rowShapeOfCells } from './yugabyte.js'

/** Part of a record, and the decoder for it. */
export interface Body {
  decoder: FormatDecoder
  bytes: Buffer
  start: number
  end: number
}

/** An outbox's text may hold a CloudEvent, which may hold YugabyteDB's cells. Nothing goes deeper. */
const MAX_WRAPPINGS = 3
const CLOUD_EVENT_HEADER = 'ce_'

const parse = ({ decoder, bytes, start, end }: Body): Value => decoder.parse(bytes, start, end)
const sameShape = (shape: Shape): Shape => shape
const envelopeShapeOfCells = (envelope: Shape): Shape => envelopeOf(rowShapeOfCells(imageOf(envelope)))

/**
 * Reads a record through its format's decoder. One that is wrapped is first rewritten as Debezium's usual JSON, with its
 * schema's types, so each wrapping is written once for all formats and ordinary records pay nothing for it.
 */
export class Unwrapper implements Decoder {
  readonly #setting: EnvelopeSetting
  readonly #slots: Slots
  /** Finds the decoder for bytes inside a record, which may name a schema of their own. */
  readonly #openInner: (bytes: Buffer) => Body
  readonly #rewritten = new Map<(shape: Shape) => Shape, WeakMap<Shape, JsonDecoder>>()
  readonly #unchangedSlots = new WeakMap<Shape, Map<string, Slot>>()
  readonly #tapes: TapeReader
  /** Of the last record. */
  #tape!: RecordTape
  #outer!: FormatDecoder
  /** The one that read the envelope itself. */
  #inner!: FormatDecoder
  #run!: RecordRun
  #index = 0

  constructor(setting: EnvelopeSetting, slots: Slots, openInner: (bytes: Buffer) => Body) {
    this.#setting = setting
    this.#tapes = new TapeReader(setting)
    this.#slots = slots
    this.#openInner = openInner
  }

  get isStruct(): boolean | undefined {
    return this.#outer.isStruct
  }

  /** For one record, until the next call. */
  around(decoder: FormatDecoder, run: RecordRun, index: number): this {
    if (decoder !== this.#outer) this.#outer = decoder
    if (run !== this.#run) this.#run = run
    this.#index = index
    return this
  }

  readValue(bytes: Buffer, start: number, end: number, target: Target): void {
    const { message } = target
    const decoder = this.#outer
    const tape = (this.#tape = this.#tapes.take(decoder, this.#run, this.#index, start, end))
    const { template } = tape
    if (template) {
      template.describe(bytes, tape, message)
      if (!message.skipsRows || message.kind === 'row') template.writeRow(bytes, tape)
      if (message.op === UPDATE && !message.hasAfter) readUpdateDescription({ decoder, bytes, start, end }, target)
    } else {
      this.#read(decoder, bytes, start, end, target, this.#setting, 0)
      message.shape = this.#inner.shape
    }
    if (this.#setting === 'debezium' && message.kind === 'row')
      throw new BadRecord("it is not one of Debezium's envelopes, which envelope: debezium asks for")
  }

  readBefore(target: Target, hasEnough?: () => boolean): void {
    const { template } = this.#tape
    if (template) template.writeBefore(this.#run.bytes, this.#tape, hasEnough)
    else this.#inner.readBefore(target, hasEnough)
  }

  peek(start: number, end: number, message: Message): boolean {
    return this.#tapes.peek(this.#outer, this.#run, this.#index, start, end, message)
  }

  readKey(bytes: Buffer, start: number, end: number): number {
    const decoder = this.#outer
    const fields = decoder.readKey(bytes, start, end, this.#setting)
    if (fields !== CELLS) return fields
    const { row } = openCells(decoder.parse(bytes, start, end))
    const body = this.#rewrite(row, decoder.shape, rowShapeOfCells)
    return body.decoder.readKey(body.bytes, body.start, body.end, 'none')
  }

  parse(bytes: Buffer, start: number, end: number): Value {
    return this.#outer.parse(bytes, start, end)
  }

  #read(
    decoder: FormatDecoder,
    bytes: Buffer,
    start: number,
    end: number,
    target: Target,
    setting: EnvelopeSetting,
    depth: number,
  ): void {
    const { message } = target
    this.#inner = decoder
    message.bytes = bytes
    const wrapping = decoder.readValue(bytes, start, end, target, setting)
    if (wrapping !== undefined) this.#unwrap(wrapping, { decoder, bytes, start, end }, target, depth)
    else if (message.op === UPDATE && !message.hasAfter) readUpdateDescription({ decoder, bytes, start, end }, target)
  }

  #unwrap(wrapping: Wrapping, body: Body, target: Target, depth: number): void {
    if (depth === MAX_WRAPPINGS) throw new BadRecord('its value is wrapped too many times')
    const read = ({ decoder, bytes, start, end }: Body, setting: EnvelopeSetting): void =>
      this.#read(decoder, bytes, start, end, target, setting, depth + 1)
    if (wrapping === 'text') return read(this.#payloadOf(body), this.#setting)
    if (wrapping === 'cloud-event' || wrapping === 'images') {
      const change = wrapping === 'images' ? this.#binaryEvent(body) : this.#structuredEvent(body)
      return change ? read(change, 'debezium') : read(body, 'none')
    }
    const fields = requireProperties(parse(body), 'its value')
    const { shape } = body.decoder
    if (wrapping === 'doubtful')
      return read(body, isKeyInImage(fields, target.keyFieldsOf?.(this.#run, this.#index) ?? []) ? 'debezium' : 'none')
    if (wrapping === 'flattened') return read(this.#rewrite(unflatten(fields), shape, unflattenShape), 'debezium')
    const [before, after] = ['before', 'after'].map((name) => fields.get(name) && openCells(fields.get(name)!))
    const envelope: Envelope = new Map(fields)
    envelope.set('before', before ? before.row : null).set('after', after ? after.row : null)
    const plain = this.#rewrite(envelope, shape, envelopeShapeOfCells)
    read(plain, 'debezium')
    if (target.message.op === UPDATE && after && !target.message.skipsRows)
      this.#keepUnchanged(after.unset, imageOf(plain.decoder.shape))
  }

  #payloadOf(body: Body): Body {
    const payload = parse(body)
    if (isJsonObject(payload)) return this.#openInner(Buffer.from(payload.bytes))
    const isBinary = Buffer.isBuffer(payload) || body.decoder.shape.kind === 'bytes'
    const bytes = isBinary ? bytesOf(payload) : typeof payload === 'string' ? Buffer.from(payload) : undefined
    if (!bytes || !(isBinary || /^\s*\{/.test(payload as string))) throw new BadRecord('its value is not an object')
    // A decoder's memory is used again for what is inside.
    return this.#openInner(isBinary ? Buffer.from(bytes) : bytes)
  }

  /** Undefined if the event is no change, and so is a row like any other. */
  #structuredEvent(body: Body): Body | undefined {
    const attributes = requireProperties(parse(body), 'its value')
    const data = attributes.get('data') ?? attributes.get('data_base64')
    const isChange = mayBeChange(attributes)
    if (!(data instanceof JsonText)) {
      // Avro's JSON holds bytes as base64, too.
      const bytes = isChange ? bytesOf(data) : undefined
      return bytes && this.#change(attributes, this.#openInner(Buffer.from(bytes)))
    }
    // Other producers put a whole envelope in `data`.
    if (!isChange && !propertiesOf(data)?.has('op')) return undefined
    const shape = fieldOf(body.decoder.shape, 'data')
    return this.#change(attributes, this.#bodyOf(Buffer.from(data.bytes), shape, sameShape))
  }

  #binaryEvent(body: Body): Body | undefined {
    const attributes: Properties = new Map()
    for (const [name, value] of headersOf(this.#run, this.#index))
      if (name.startsWith(CLOUD_EVENT_HEADER)) attributes.set(name.slice(CLOUD_EVENT_HEADER.length), headerText(value))
    return this.#change(attributes, body)
  }

  #change(attributes: Properties, body: Body): Body | undefined {
    const data = propertiesOf(parse(body))
    const names = [...(data?.keys() ?? [])].map(flagOf)
    const isEnvelopeLike =
      names.some((flag) => flag === FLAG.before || flag === FLAG.after) &&
      names.every((flag) => flag <= FLAG.envelopeExtra)
    if (!data || !isEnvelopeLike) return undefined
    if (data.has('op')) return body
    if (!mayBeChange(attributes)) return undefined
    const envelope = envelopeOfEvent(attributes, data, hasKey(this.#run, this.#index))
    return this.#rewrite(envelope, body.decoder.shape, sameShape)
  }

  #keepUnchanged(names: string[], row: Shape): void {
    const slots = this.#unchangedSlots.get(row) ?? new Map<string, Slot>()
    this.#unchangedSlots.set(row, slots)
    if (slots.size > LIMITS.columns) slots.clear()
    for (const name of names) {
      if (!slots.has(name)) slots.set(name, this.#slots.slotFor(name, fieldOf(row, name), false))
      slots.get(name)!.unchanged()
    }
  }

  #rewrite(properties: Envelope, shape: Shape, reshape: (shape: Shape) => Shape): Body {
    writeEnvelope(rewrittenJson.reset(), properties)
    return this.#bodyOf(Buffer.from(rewrittenJson.text().bytes), shape, reshape)
  }

  #bodyOf(bytes: Buffer, shape: Shape, reshape: (shape: Shape) => Shape): Body {
    const decoders = this.#rewritten.get(reshape) ?? new WeakMap<Shape, JsonDecoder>()
    this.#rewritten.set(reshape, decoders)
    if (!decoders.has(shape)) decoders.set(shape, new JsonDecoder(this.#slots, shape === ANY ? ANY : reshape(shape)))
    return { decoder: decoders.get(shape)!, bytes, start: 0, end: bytes.length }
  }
}

const rewrittenJson = new JsonWriter(LIMITS.recordBytes)

/** A row has its key among its own fields, and an envelope has it inside `before` or `after`. */
function isKeyInImage(fields: Properties, key: string[]): boolean {
  const holdsKey = (properties: Properties | undefined): boolean => {
    const names = [...(properties?.keys() ?? [])].map(looseName)
    return key.every((name) => names.includes(looseName(name)))
  }
  return !holdsKey(fields) && ['before', 'after'].some((name) => holdsKey(propertiesOf(fields.get(name))))
}

/** Unless it captures whole documents, MongoDB's connector says only what an update changed. */
function readUpdateDescription(body: Body, target: Target): void {
  const description = propertiesOf(parse(body))?.get('updateDescription')
  if (!(description instanceof JsonText)) return
  const { message } = target
  // The description stands for the images, also where a repeat is told from its original.
  message.bytes = Buffer.from(description.bytes)
  message.beforeStart = message.beforeEnd = message.afterStart = 0
  message.afterEnd = message.bytes.length
  message.hasBefore = false
  message.hasAfter = true
  if (!message.skipsRows) target.documentUpdate(new JsonText(message.bytes))
}
