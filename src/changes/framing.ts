import { LIMITS } from '../core/limits.js'
import { RANGE, type RecordRun } from '../core/records.js'
import { topicOf } from '../core/routes.js'
import type { TableSettings } from '../core/table.js'
import { AvroDecoder } from './avro/avro-decoder.js'
import { ByteCursor } from './avro/byte-cursor.js'
import { BadRecord, tooLarge } from './bad-record.js'
import { type Body, Unwrapper } from './envelopes/unwrapper.js'
import { headerOf } from './headers.js'
import { JsonDecoder } from './json/json-decoder.js'
import type { FormatDecoder } from './format-decoder.js'
import type { Decoder, Message, Slots } from './message.js'
import { MessageChoice } from './protobuf/message-choice.js'
import type { SchemaId, SchemaSource } from './schemas/schema-source.js'
import { formatUuid } from './values/value.js'
import { viewOf } from './words.js'

/** The record in hand can be read once the registry has been asked for this schema. */
export class UnknownSchema {
  readonly id: SchemaId

  constructor(id: SchemaId) {
    this.id = id
  }
}

const MAX_DECODERS = 1000
/** Byte 0 and a schema's id. */
const ID_BYTES = 5
/** Kafka's serialiser of longs writes 8 bytes and a binary UUID has 16. Either may start as a schema's id does. */
const PLAIN_KEY_BYTES = [8, 16]

/** Tells the format of a topic's keys or values, record by record, and keeps a decoder for each. */
export class Framing {
  /** The body of the part last opened. */
  start = 0
  end = 0
  /** Whether it named a schema in a registry. */
  isFramed = false
  /** For keys: whether they are known to name schemas, or known to be plain binary. Until then each is in doubt. */
  namesSchemas: boolean | undefined
  readonly #part: 'key' | 'value'
  readonly #subject: string
  readonly #rangeAt: number
  readonly #slots: Slots
  readonly #schemas: SchemaSource | undefined
  readonly #headers: Record<'confluent' | 'globalId' | 'contentId' | 'encoding' | 'message', Buffer>
  readonly #json: JsonDecoder
  readonly #unwrapper: Unwrapper
  readonly #cursor = new ByteCursor()
  readonly #decoders = new Map<number | string, FormatDecoder | MessageChoice>()
  /** Most records name the same schema as the one before. */
  #lastAvro: { id: SchemaId['id']; decoder: FormatDecoder } | undefined
  /** The id last read. */
  #kind: SchemaId['kind'] = 'id'
  #id: SchemaId['id'] = 0

  constructor(
    part: 'key' | 'value',
    settings: Pick<TableSettings, 'input' | 'envelope'>,
    slots: Slots,
    schemas: SchemaSource | undefined,
  ) {
    this.#part = part
    this.#subject = `${topicOf(settings.input)}-${part}`
    this.#rangeAt = part === 'key' ? RANGE.keyStart : RANGE.valueStart
    this.#slots = slots
    this.#schemas = schemas
    this.#headers = {
      confluent: Buffer.from(`__${part}_schema_id`),
      globalId: Buffer.from(`apicurio.${part}.globalId`),
      contentId: Buffer.from(`apicurio.${part}.contentId`),
      encoding: Buffer.from(`apicurio.${part}.encoding`),
      message: Buffer.from(`apicurio.protobuf.type${part === 'key' ? '.key' : ''}`),
    }
    this.#json = new JsonDecoder(slots)
    this.#unwrapper = new Unwrapper(settings.envelope, slots, (bytes) => this.#openInner(bytes))
  }

  /** Undefined if the part is null. */
  open(run: RecordRun, index: number): Decoder | undefined {
    const { bytes, ranges } = run
    const start = (this.start = ranges[index * RANGE.size + this.#rangeAt]!)
    this.end = ranges[index * RANGE.size + this.#rangeAt + 1]!
    if (start < 0) return undefined
    // Its source may have left it as zeros.
    if (this.end - start > LIMITS.recordBytes) throw tooLarge()
    this.isFramed = true
    const hasHeaders =
      ranges[index * RANGE.size + RANGE.headersEnd]! - ranges[index * RANGE.size + RANGE.headersStart]! > 1
    const decoder = (hasHeaders && this.#byHeader(run, index)) || this.#byPrefix(bytes, start, this.end)
    return this.#unwrapper.around(decoder, run, index)
  }

  /** See `Decoder.peek`. */
  peek(run: RecordRun, index: number, message: Message): boolean {
    return this.open(run, index)?.peek(this.start, this.end, message) ?? false
  }

  #openInner(bytes: Buffer): Body {
    const { start, end, isFramed } = this
    const body = { decoder: this.#byPrefix(bytes, 0, bytes.length), bytes, start: this.start, end: this.end }
    Object.assign(this, { start, end, isFramed })
    return body
  }

  #byPrefix(bytes: Buffer, start: number, end: number): FormatDecoder {
    const last = this.#lastAvro
    if (last && end - start >= ID_BYTES && bytes[start] === 0 && viewOf(bytes).getInt32(start + 1) === last.id) {
      this.start = start + ID_BYTES
      this.end = end
      this.isFramed = true
      return last.decoder
    }
    const cursor = this.#cursor.open(bytes, (this.start = start), (this.end = end))
    const isKey = this.#part === 'key'
    // With no registry, a key that looks framed is a plain binary one.
    this.isFramed = this.#readId(cursor) && (!isKey || this.#schemas !== undefined)
    if (!this.isFramed) return this.#json
    if (isKey && !this.namesSchemas && PLAIN_KEY_BYTES.includes(end - start)) return this.#doubtfulKey(cursor)
    const decoder = this.#decoderAt(cursor, false)
    this.namesSchemas = true
    this.start = cursor.at
    // An id of 0 may be the start of a longer one.
    if (this.#kind === 'id' && this.#id !== 0 && decoder instanceof AvroDecoder)
      this.#lastAvro = { id: this.#id, decoder }
    return decoder
  }

  /** Such a key names a schema only if that is there, may be this topic's, and fits the rest of the key. */
  #doubtfulKey(cursor: ByteCursor): FormatDecoder {
    try {
      if (this.namesSchemas === undefined && this.#id !== 0) {
        const decoder = this.#decoderAt(cursor, true)
        decoder.parse(cursor.bytes, cursor.at, cursor.end)
        this.start = cursor.at
        this.namesSchemas = true
        return decoder
      }
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error
    }
    this.isFramed = this.namesSchemas = false
    return this.#json
  }

  #byHeader(run: RecordRun, index: number): FormatDecoder | undefined {
    const headers = this.#headers
    const confluent = headerOf(run, index, headers.confluent)
    if (confluent) {
      const cursor = this.#cursor.open(confluent, 0, confluent.length)
      return this.#readId(cursor) ? this.#decoderAt(cursor, false) : undefined
    }
    const globalId = headerOf(run, index, headers.globalId)
    const id = globalId ?? headerOf(run, index, headers.contentId)
    if (id?.length !== 8) return undefined
    if (headerOf(run, index, headers.encoding)?.toString() === 'JSON')
      throw new BadRecord("it is in Avro's JSON encoding; set apicurio.registry.avro.encoding=BINARY on the producer")
    this.#kind = globalId ? 'globalId' : 'contentId'
    this.#id = Number(id.readBigInt64BE())
    const found = this.#lookUp(false)
    if (!(found instanceof MessageChoice)) return found
    const cursor = this.#cursor.open(run.bytes, this.start, this.end)
    const name = headerOf(run, index, headers.message)?.toString()
    const decoder = found.atName(cursor) ?? found.named(name)
    this.start = cursor.at
    return decoder
  }

  /** Passes byte 0 and an id, or byte 1 and a GUID, if one is there. No JSON starts with either. */
  #readId(cursor: ByteCursor): boolean {
    const { bytes, at, end } = cursor
    if (end - at >= ID_BYTES && bytes[at] === 0) {
      this.#id = bytes.readInt32BE(at + 1)
      // No schema has the id 0, so four zeros are the first half of one of Apicurio's 8-byte ids.
      const isLong = this.#id === 0 && end - at >= 9
      this.#kind = isLong ? 'globalId' : 'id'
      if (isLong) this.#id = bytes.readUInt32BE(at + 5)
      cursor.at += isLong ? 9 : ID_BYTES
    } else if (end - at >= 17 && bytes[at] === 1) {
      this.#kind = 'guid'
      this.#id = formatUuid(bytes.subarray(at + 1, (cursor.at += 17)))
    } else return false
    return true
  }

  /** For the id just read. The cursor moves past the choice of a Protobuf message. */
  #decoderAt(cursor: ByteCursor, isDoubtful: boolean): FormatDecoder {
    const found = this.#lookUp(isDoubtful)
    return found instanceof MessageChoice ? (found.atName(cursor) ?? found.atIndexes(cursor)) : found
  }

  #lookUp(isDoubtful: boolean): FormatDecoder | MessageChoice {
    const key = this.#kind === 'id' ? this.#id : `${this.#kind} ${this.#id}`
    let found = this.#decoders.get(key)
    if (found) return found
    if (this.#decoders.size >= MAX_DECODERS) this.#decoders.clear()
    this.#decoders.set(
      key,
      (found = this.#newDecoder({ kind: this.#kind, id: this.#id, subject: this.#subject, isDoubtful })),
    )
    return found
  }

  #newDecoder(id: SchemaId): FormatDecoder | MessageChoice {
    if (!this.#schemas) throw new BadRecord('it names a schema in a registry, and source.schemaRegistry is not set')
    const schema = this.#schemas.known(id)
    if (!schema) throw new UnknownSchema(id)
    if (schema.format === 'unusable') throw new BadRecord(schema.reason)
    if (schema.format === 'protobuf') return new MessageChoice(schema.messages, this.#slots)
    return schema.format === 'avro'
      ? new AvroDecoder(schema.shape, this.#slots)
      : new JsonDecoder(this.#slots, schema.shape)
  }
}

/** Runs a step again after each schema that it needs has been fetched. For readers that can wait. */
export async function withSchemas<T>(schemas: SchemaSource | undefined, step: () => T): Promise<T> {
  for (;;) {
    try {
      return step()
    } catch (error) {
      if (!(error instanceof UnknownSchema)) throw error
      await schemas!.fetch(error.id)
    }
  }
}
