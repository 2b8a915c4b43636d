import { SyncError } from '../core/errors.js'
import { RANGE, type RecordRun } from '../core/records.js'
import { AvroDecoder } from './avro/avro-decoder.js'
import { BadRecord } from './bad-record.js'
import { headerOf } from './headers.js'
import { JsonDecoder } from './json/json-decoder.js'
import type { Decoder, Slots } from './message.js'
import type { SchemaId, SchemaSource } from './schemas/schema-source.js'
import { formatUuid } from './values/value.js'

/** The record in hand can be read once the registry has been asked for this schema. */
export class UnknownSchema {
  readonly id: SchemaId

  constructor(id: SchemaId) {
    this.id = id
  }
}

/** Confluent's framing starts with byte 0 and a number, or byte 1 and a GUID. No JSON starts with either. */
const FRAME_BYTES = [5, 17]
const MAX_DECODERS = 1000

function schemaIdAt(bytes: Buffer, start: number, end: number): SchemaId | undefined {
  const magic = start < end ? bytes[start]! : 2
  if (magic > 1 || end - start < FRAME_BYTES[magic]!) return undefined
  return magic === 0 ? bytes.readInt32BE(start + 1) : formatUuid(bytes.subarray(start + 1, start + 17))
}

/** Tells the format of a topic's keys or values, record by record, and keeps a decoder for each. */
export class Framing {
  /** The body of the part last opened. */
  start = 0
  end = 0
  /** Whether it named a schema in a registry. */
  isFramed = false
  readonly #part: 'key' | 'value'
  readonly #rangeAt: number
  readonly #slots: Slots
  readonly #schemas: SchemaSource | undefined
  readonly #idHeader: Buffer
  readonly #apicurioHeader: Buffer
  readonly #json: JsonDecoder
  readonly #decoders = new Map<SchemaId, Decoder>()

  constructor(part: 'key' | 'value', slots: Slots, schemas: SchemaSource | undefined) {
    this.#part = part
    this.#rangeAt = part === 'key' ? RANGE.keyStart : RANGE.valueStart
    this.#slots = slots
    this.#schemas = schemas
    this.#idHeader = Buffer.from(`__${part}_schema_id`)
    this.#apicurioHeader = Buffer.from(`apicurio.${part}.globalId`)
    this.#json = new JsonDecoder(slots)
  }

  /** Undefined if the part is null. */
  open(run: RecordRun, index: number): Decoder | undefined {
    const { bytes, ranges } = run
    this.start = ranges[index * RANGE.size + this.#rangeAt]!
    this.end = ranges[index * RANGE.size + this.#rangeAt + 1]!
    if (this.start < 0) return undefined
    const header = headerOf(run, index, this.#idHeader)
    if (!header && headerOf(run, index, this.#apicurioHeader)) {
      const remedy =
        'Set apicurio.registry.headers.enabled=false and apicurio.registry.as-confluent=true on the producer.'
      throw new SyncError(
        'UNSUPPORTED',
        `Its ${this.#part}s use Apicurio's own framing, which onelake-sync does not read. ${remedy}`,
      )
    }
    const id = header ? schemaIdAt(header, 0, header.length) : schemaIdAt(bytes, this.start, this.end)
    // With no registry, a key that looks framed is a plain binary one, such as a big-endian number.
    this.isFramed = id !== undefined && (this.#part === 'value' || this.#schemas !== undefined)
    if (!this.isFramed) return this.#json
    if (!header) this.start += FRAME_BYTES[bytes[this.start]!]!
    return this.#decoders.get(id!) ?? this.#decoderFor(id!)
  }

  #decoderFor(id: SchemaId): Decoder {
    if (!this.#schemas) throw new BadRecord('it names a schema in a registry, and source.schemaRegistry is not set')
    const schema = this.#schemas.known(id)
    if (!schema) throw new UnknownSchema(id)
    if (schema.format === 'unusable') throw new BadRecord(schema.reason)
    if (schema.format === 'protobuf') {
      throw new SyncError(
        'UNSUPPORTED',
        `Its ${this.#part}s are Protobuf, which onelake-sync does not read. Produce Avro or JSON.`,
      )
    }
    const decoder =
      schema.format === 'avro' ? new AvroDecoder(schema.shape, this.#slots) : new JsonDecoder(this.#slots, schema.shape)
    if (this.#decoders.size >= MAX_DECODERS) this.#decoders.clear()
    this.#decoders.set(id, decoder)
    return decoder
  }
}
