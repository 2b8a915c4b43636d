import type { EnvelopeSetting } from '../../core/table.js'
import type { Wrapping } from '../envelopes/forms.js'
import type { FormatDecoder } from '../format-decoder.js'
import type { Slots, Target } from '../message.js'
import { connectShape } from '../schemas/connect-schema.js'
import { parseSchema } from '../schemas/defaults.js'
import { ANY, isObject, type Shape } from '../schemas/shape.js'
import type { Tape } from '../tape/tape.js'
import type { Template } from '../tape/template.js'
import { textOf, type Value } from '../values/value.js'
import { JsonLayout } from './json-layout.js'
import { CLOSE_OBJECT, JsonScanner, OPEN_OBJECT } from './json-scanner.js'
import { propertiesOf } from './properties.js'
import { PropertyIndex } from './property-index.js'
import { BytePattern } from './byte-pattern.js'

/** Versions of a schema that one topic has in use at once. */
const MAX_SCHEMAS = 16
/** Ten times the schema of the widest table. Anything longer is data, and too costly to parse into objects. */
const MAX_SCHEMA_BYTES = 4 * 2 ** 20
/** JsonConverter's, and that of Apicurio's variant of it. */
const WRAPPER_PROPERTIES = new Set(['schema', 'payload', 'schemaId'])

interface Wrapper {
  /** All that comes before the payload. */
  prefix: BytePattern
  layout: JsonLayout
}

/** Reads JSON records, bare or in Kafka Connect's `{ schema, payload }`. */
export class JsonDecoder implements FormatDecoder {
  readonly #scanner = new JsonScanner()
  readonly #slots: Slots
  readonly #bare: JsonLayout
  readonly #firstProperty = new PropertyIndex((name) => WRAPPER_PROPERTIES.has(name))
  /** Latest first. */
  readonly #wrappers: Wrapper[] = []
  readonly #layouts = new Map<string, JsonLayout>()
  #layout: JsonLayout
  /** What must follow the payload: the wrapper's closing brace, nothing, or what has been checked already. */
  #ending: 'brace' | 'end' | 'checked' = 'end'
  /** Templates hold only under this setting. What is inside a wrapping may be read under another. */
  #scannedAs: EnvelopeSetting | undefined

  /** `shape` is the registry's, for records framed with a JSON Schema. */
  constructor(slots: Slots, shape: Shape = ANY) {
    this.#slots = slots
    this.#layout = this.#bare = new JsonLayout(shape, this.#scanner, slots)
  }

  get shape(): Shape {
    return this.#layout.shape
  }

  scan(bytes: Buffer, start: number, end: number, tape: Tape, envelope: EnvelopeSetting): Template | undefined {
    this.#scannedAs = envelope
    const { templates } = this.#open(bytes, start, end)
    const template = this.#scanner.peek() === OPEN_OBJECT ? templates.scan(tape) : undefined
    if (template) this.#finish()
    return template
  }

  readValue(
    bytes: Buffer,
    start: number,
    end: number,
    target: Target,
    envelope: EnvelopeSetting,
  ): Wrapping | undefined {
    const wrapping = this.#open(bytes, start, end).readValue(target, envelope, envelope === this.#scannedAs)
    this.#finish()
    return wrapping
  }

  readBefore(target: Target, hasEnough?: () => boolean): void {
    this.#layout.readBefore(target, hasEnough)
  }

  readKey(bytes: Buffer, start: number, end: number, envelope: EnvelopeSetting): number {
    const fields = this.#open(bytes, start, end).readKey(envelope)
    this.#finish()
    return fields
  }

  parse(bytes: Buffer, start: number, end: number): Value {
    this.#open(bytes, start, end)
    const value = this.#scanner.shallowValue(0)
    this.#finish()
    return value
  }

  /** Leaves the scanner at the payload. */
  #open(bytes: Buffer, start: number, end: number): JsonLayout {
    const scanner = this.#scanner.open(bytes, start, end)
    // A schema is often several times the size of its payload, and the same as the last one.
    for (const { prefix, layout } of this.#wrappers) {
      if (!prefix.pass(scanner)) continue
      this.#ending = 'brace'
      return (this.#layout = layout)
    }
    const mayBeWrapped = scanner.peek() === OPEN_OBJECT && this.#firstProperty.first(scanner)?.handler
    scanner.at = start
    const layout = mayBeWrapped ? this.#unwrap(start) : undefined
    if (!layout) scanner.at = start
    this.#ending = layout ? 'checked' : 'end'
    return (this.#layout = layout ?? this.#bare)
  }

  #finish(): void {
    if (this.#ending === 'brace') this.#scanner.expect(CLOSE_OBJECT)
    if (this.#ending !== 'checked') this.#scanner.finish()
  }

  /** Undefined if the object only happens to have a property of a wrapper's name. */
  #unwrap(start: number): JsonLayout | undefined {
    const scanner = this.#scanner
    const ranges = new Map<string, [number, number]>()
    scanner.peek()
    for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
      const name = scanner.name()
      if (!WRAPPER_PROPERTIES.has(name)) {
        // As it would be once its schema was known by its bytes.
        if (ranges.has('payload') && ranges.has('schema') && this.#layoutOf(ranges.get('schema')!))
          scanner.fail('nothing after the payload')
        return undefined
      }
      const from = scanner.at
      scanner.skip(0)
      ranges.set(name, [from, scanner.at])
    }
    scanner.finish()
    const [payload, schema] = [ranges.get('payload'), ranges.get('schema')]
    const layout = schema ? this.#layoutOf(schema) : this.#bare
    if (!payload || !layout || (ranges.size === 1 && !this.#isEnvelope(payload))) return undefined
    if (schema && schema[0] < payload[0]) {
      this.#wrappers.unshift({ prefix: new BytePattern(scanner.bytes.subarray(start, payload[0])), layout })
      this.#wrappers.splice(MAX_SCHEMAS)
    }
    scanner.at = payload[0]
    return layout
  }

  #isEnvelope([start]: [number, number]): boolean {
    this.#scanner.at = start
    const value = propertiesOf(this.#scanner.shallowValue(1))
    return value !== undefined && value.has('op') && (value.has('after') || value.has('before') || value.has('source'))
  }

  #layoutOf(range: [number, number]): JsonLayout | undefined {
    if (range[1] - range[0] > MAX_SCHEMA_BYTES) return undefined
    const schemaText = textOf(this.#scanner.bytes, ...range)
    let layout = this.#layouts.get(schemaText)
    if (layout) return layout
    const schema = parseSchema(schemaText)
    if (schema === null) return this.#bare
    if (!isObject(schema) || !('type' in schema)) return undefined
    if (this.#layouts.size >= MAX_SCHEMAS) this.#layouts.clear()
    this.#layouts.set(schemaText, (layout = new JsonLayout(connectShape(schema), this.#scanner, this.#slots)))
    return layout
  }
}
