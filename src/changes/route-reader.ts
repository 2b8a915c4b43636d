import { looseName } from '../core/name-patterns.js'
import type { RecordRun } from '../core/records.js'
import { routeFor, UNROUTED } from '../core/routes.js'
import type { TableSettings } from '../core/table.js'
import { BadRecord } from './bad-record.js'
import { DISCARDED } from './columns/binding.js'
import { Field } from './columns/field.js'
import type { RowWriter } from './columns/row-writer.js'
import { Slot } from './columns/slot.js'
import { FlatMarks } from './flat-marks.js'
import { Framing } from './framing.js'
import { headerOf, headerText } from './headers.js'
import { propertiesOf } from './json/properties.js'
import { Message, type Slots, type Target } from './message.js'
import { DELETE, MESSAGE, TRUNCATE, UPDATE } from './ops.js'
import type { SchemaSource } from './schemas/schema-source.js'
import { sourceFieldOf, SOURCE, type SourceField } from './source-info.js'
import { JsonText, numberText, textOf, type Value } from './values/value.js'

/** What a record means to one route's table. */
export type RouteEffect =
  | 'applies'
  /** It names no route: a tombstone without a header, for example. */
  | 'applies-to-all'
  /** Its row has another route now, and may have had this one. */
  | 'deletes'
  /** Another route's delete. The tombstone that repeats it must not be taken for one of this route's. */
  | 'deletes-elsewhere'
  | 'elsewhere'

export interface Routing {
  /** The route that it applies to, unless it is for all or for none. */
  route?: string
  /** What it means to every other. */
  others: RouteEffect
}

const FOR_ALL: Routing = { others: 'applies-to-all' }
const FOR_NONE: Routing = { others: 'elsewhere' }

/** Keeps the text at a path in its value. */
class RouteField extends Field {
  found: string | undefined
  readonly #path: string[]

  constructor(path: string[]) {
    super()
    this.#path = path
  }

  override numeral = (_row: number, text: string): boolean => this.#take(text)
  override boolean = (_row: number, value: boolean): boolean => this.#take(String(value))
  override text = (_row: number, bytes: Buffer, start: number, end: number): boolean =>
    this.#take(textOf(bytes, start, end))

  override nested(_row: number, bytes: Buffer, start: number, end: number): boolean {
    let value: Value | undefined = new JsonText(bytes.subarray(start, end))
    for (const step of this.#path)
      value = [...(propertiesOf(value) ?? [])].find(([name]) => looseName(name) === step)?.[1]
    this.found = typeof value === 'string' || typeof value === 'boolean' ? String(value) : numberText(value)
    return true
  }

  #take(text: string): true {
    if (!this.#path.length) this.found = text
    return true
  }
}

/** Reads which route a record takes, and writes no row. Its methods throw `UnknownSchema`. */
export class RouteReader implements Slots, Target {
  readonly message = new Message()
  /** Why the last record had no route. */
  reason = ''
  /** Each route stands for a source table or a producer of its own, so equal keys in two routes are two rows. */
  readonly splitsTables: boolean
  readonly #by: string
  readonly #writer: RowWriter
  readonly #framing: Framing
  readonly #marks = new FlatMarks()
  readonly #sourceField: SourceField | undefined
  /** A name without `header.` is a field's, or else a header's. */
  readonly #header: Buffer
  readonly #fieldName: string | undefined
  readonly #field: RouteField
  #last = { text: '', route: '' }

  constructor(settings: TableSettings, writer: RowWriter, schemas: SchemaSource | undefined) {
    const by = (this.#by = settings.routeBy!)
    const [, header] = /^headers?[.:](.+)$/.exec(by) ?? []
    const [name, ...path] = by
      .replace(/^after\./, '')
      .split('.')
      .map(looseName)
    this.#writer = writer
    this.#framing = new Framing('value', settings, this, schemas)
    this.#sourceField = by.startsWith('source.') ? sourceFieldOf(by.slice('source.'.length)) : undefined
    this.#header = Buffer.from(header ?? by)
    this.#fieldName = header === undefined ? name : undefined
    this.#field = new RouteField(path)
    this.message.skipsRows = header !== undefined || this.#sourceField !== undefined
    this.splitsTables = this.message.skipsRows || by.startsWith('__')
  }

  effectOn(route: string, run: RecordRun, index: number): RouteEffect {
    const routing = this.read(run, index)
    return routing.route === route ? 'applies' : route === UNROUTED ? 'elsewhere' : routing.others
  }

  read(run: RecordRun, index: number): Routing {
    try {
      return this.#read(run, index)
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error
      this.reason = error.reason
      // A header can tell whose dead letter a broken record is.
      const header = headerOf(run, index, this.#header)
      return { route: header?.length ? routeFor(headerText(header)) : UNROUTED, others: 'elsewhere' }
    }
  }

  slotFor(name: string, _shape: unknown, isFlat: boolean): Slot {
    const field = looseName(name) === this.#fieldName ? this.#field : isFlat ? this.#marks.fieldFor(name) : undefined
    return new Slot(this.#writer, () => (field ? { field, keepsNested: true } : DISCARDED))
  }

  document(json: string): void {
    const fields = this.#fieldName && propertiesOf(new JsonText(Buffer.from(json)))
    const [, value = null] = [...(fields || [])].find(([name]) => looseName(name) === this.#fieldName) ?? []
    if (value !== null) this.#field.put(0, value)
  }

  documentUpdate(): void {}

  undo(): void {
    this.#field.found = undefined
    this.#marks.reset()
  }

  #read(run: RecordRun, index: number): Routing {
    const { message } = this
    this.undo()
    const decoder = this.#framing.open(run, index)
    if (decoder) decoder.readValue(run.bytes, this.#framing.start, this.#framing.end, this)
    else message.reset('null')
    const { kind, source } = message
    const op = kind === 'envelope' ? message.op : kind === 'row' ? this.#marks.op(run, index) : DELETE
    if (kind === 'not-a-change' || op === MESSAGE) return FOR_NONE
    const header = headerOf(run, index, this.#header)
    const isByRow = kind === 'envelope' && !message.skipsRows && !header
    if (isByRow && op === DELETE && message.hasBefore) decoder!.readBefore(this)
    const ofSource =
      this.#sourceField === SOURCE.table
        ? source.table
        : this.#sourceField !== undefined
          ? source.text(this.#sourceField)
          : undefined
    const text = ofSource ?? this.#field.found ?? (header && headerText(header))
    if (!text) {
      if (kind === 'null' || (isByRow && (op === DELETE || op === TRUNCATE))) return FOR_ALL
      throw new BadRecord(`it has no ${this.#by}, by which its topic is routed`)
    }
    if (text !== this.#last.text) this.#last = { text, route: routeFor(text) }
    const { route } = this.#last
    if (isByRow && (op === UPDATE || op === DELETE)) return { route, others: 'deletes' }
    return { route, others: op === DELETE && kind !== 'null' ? 'deletes-elsewhere' : 'elsewhere' }
  }
}
