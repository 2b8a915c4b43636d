import { isUtf8 } from 'node:buffer'
import { hasKey, type RecordRun } from '../core/records.js'
import type { TableSettings } from '../core/table.js'
import { BadRecord, unlessBad } from './bad-record.js'
import { Framing } from './framing.js'
import { CLOSE_OBJECT, OPEN_OBJECT, QUOTE } from './json/json-scanner.js'
import { isJsonObject, propertiesOf } from './json/properties.js'
import type { Slots } from './message.js'
import { compactJson } from './schemas/plain-value.js'
import type { SchemaSource } from './schemas/schema-source.js'
import { JsonText, toJson, type Value } from './values/value.js'

/** A key with no fields, such as text or a number. */
export const PLAIN = -1

const BINARY_KEY_BYTES = [4, 8, 16]
const JSON_OBJECT = /^\{\s*(".*)?\}\s*$/s

const isText = (bytes: Buffer): boolean => isUtf8(bytes) && !bytes.includes(0)

const asText = (value: Value): string => (typeof value === 'string' ? value : toJson(value))

const aboutKey = (error: unknown): unknown =>
  error instanceof BadRecord ? new BadRecord(`its key cannot be read: ${error.reason}`) : error

/** Decodes records' Kafka keys. */
export class KafkaKey {
  readonly #framing: Framing

  constructor(settings: TableSettings, slots: Slots, schemas: SchemaSource | undefined) {
    this.#framing = new Framing('key', settings, slots, schemas)
  }

  /** The table's key came from the fields of Kafka keys, so none of them is a plain binary one. */
  expectFields(): void {
    this.#framing.namesSchemas = true
  }

  /** Writes the key's fields to their slots, and returns how many it has, or `PLAIN`. */
  writeFields(run: RecordRun, index: number): number {
    const framing = this.#framing
    try {
      const decoder = framing.open(run, index)
      if (!decoder) return 0
      return this.#mayHaveFields(run) ? decoder.readKey(run.bytes, framing.start, framing.end) : PLAIN
    } catch (error) {
      throw aboutKey(error)
    }
  }

  /** Its fields' names, or the text of a plain key, or null. A key that is not text is given in hex. */
  describe(run: RecordRun, index: number): string[] | string | null {
    const key = this.#parse(run, index)
    const fields = propertiesOf(key)
    if (fields) return [...fields.keys()]
    if (isJsonObject(key)) throw new BadRecord('its key has more fields than a table can have columns')
    return key === null ? key : asText(key)
  }

  /** The wanted fields' values as text, in the order of their names. A plain key is one value, and a broken one none. */
  values(run: RecordRun, index: number, isWanted: (field: string) => boolean): string[] {
    const key = unlessBad(() => this.#parse(run, index)) ?? null
    const fields = unlessBad(() => propertiesOf(key))
    if (!fields) return key === null ? [] : [asText(key)]
    const wanted = [...fields].filter(([name]) => isWanted(name))
    return wanted.sort(([a], [b]) => (a < b ? -1 : 1)).map(([, value]) => asText(value))
  }

  /** Undefined unless the key is a plain one that can be read. */
  plainText(run: RecordRun, index: number): string | undefined {
    const key = unlessBad(() => {
      const decoder = this.#framing.open(run, index)
      if (!decoder || decoder.isStruct || (!this.#framing.isFramed && this.#mayHaveFields(run))) return undefined
      return this.describe(run, index)
    })
    return typeof key === 'string' ? key : undefined
  }

  /** The value of a key's field as text, if that is its only field. */
  loneField(run: RecordRun, index: number, name: string): string | undefined {
    return unlessBad(() => {
      const fields = propertiesOf(this.#parse(run, index))
      const value = fields?.size === 1 ? (fields.get(name) ?? undefined) : undefined
      if (value instanceof JsonText) return toJson(compactJson(value))
      return value === undefined ? value : asText(value)
    })
  }

  /** A plain key as Kafka's serialisers of integers and longs write it. Undefined if it has another length. */
  binaryInteger(run: RecordRun, index: number): string | undefined {
    const { isFramed, start, end } = this.#framing
    if (isFramed || !hasKey(run, index)) return undefined
    if (end - start === 4) return String(run.bytes.readInt32BE(start))
    return end - start === 8 ? String(run.bytes.readBigInt64BE(start)) : undefined
  }

  #parse(run: RecordRun, index: number): Value {
    try {
      const decoder = this.#framing.open(run, index)
      const { start, end } = this.#framing
      if (!decoder || (start === end && !this.#framing.isFramed)) return null
      const bytes = run.bytes.subarray(start, end)
      if (this.#mayHaveFields(run) || (bytes[0] === QUOTE && bytes.at(-1) === QUOTE && isText(bytes)))
        return decoder.parse(run.bytes, start, end)
      return isText(bytes) ? bytes.toString() : `0x${bytes.toString('hex')}`
    } catch (error) {
      throw aboutKey(error)
    }
  }

  #mayHaveFields({ bytes }: RecordRun): boolean {
    const { isFramed, start, end } = this.#framing
    if (isFramed) return true
    if (start === end || bytes[start] !== OPEN_OBJECT) return false
    if (bytes[start + 1] === QUOTE && bytes[end - 1] === CLOSE_OBJECT) return true
    // A binary integer, long or UUID may start with the same byte as an object.
    return !BINARY_KEY_BYTES.includes(end - start) || JSON_OBJECT.test(bytes.toString('latin1', start, end))
  }
}
