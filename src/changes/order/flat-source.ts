import { RANGE, type RecordRun } from '../../core/records.js'
import type { Binding } from '../columns/binding.js'
import { bytesFor, Field } from '../columns/field.js'
import { FlatMarks } from '../flat-marks.js'
import { headersOf, headerText } from '../headers.js'
import { entriesOf, isJsonObject } from '../json/properties.js'
import type { Decoder } from '../message.js'
import { DELETE } from '../ops.js'
import { SOURCE, type SourceField, sourceFieldOf, SourceInfo } from '../source-info.js'
import { numberText, toJson, type Value } from '../values/value.js'
import type { Sharing } from './log-position.js'

/** No text of a position or a name is longer. */
const TEXT_BYTES = 256
const NUMBERS = ['ts_ms', 'ts_us', 'lsn', 'pos', 'row', 'event_serial_no', 'ssn', 'ord'].map(sourceFieldOf)
/** One of these is part of every database's position. */
const POSITION_HEADER = /__(source_)?(lsn|pos|commit_lsn|scn|ord)/

/** Which field of `source` Debezium's `add.fields` or `add.headers` put under this name. `__ts_ms` is the envelope's. */
function addedAs(name: string): SourceField | undefined {
  const field = /^__(?:source_(\w+)|(?!ts_)(\w+))$/.exec(name)
  return field ? sourceFieldOf(field[1] ?? field[2]!) : undefined
}

/** Notes a value of the source on its way to its column. */
class SourceTap extends Field {
  readonly #flat: FlatSource
  readonly #name: SourceField
  readonly #column: Field

  constructor(flat: FlatSource, name: SourceField, column: Field) {
    super()
    this.#flat = flat
    this.#name = name
    this.#column = column
  }

  override put(row: number, value: Value, bytes = bytesFor(value)): boolean {
    const text = typeof value === 'string' ? value : numberText(value)
    if (text !== undefined) this.#flat.note(this.#name, text)
    return this.#column.put(row, value, bytes)
  }

  override scaled(row: number, unscaled: number, scale: number): boolean {
    if (!scale) this.#flat.noteNumber(this.#name, unscaled)
    return this.#column.scaled(row, unscaled, scale)
  }

  override text(row: number, bytes: Buffer, start: number, end: number): boolean {
    this.#flat.noteText(this.#name, bytes, start, end)
    return this.#column.text(row, bytes, start, end)
  }
}

/** What a flattened event kept of its `source`, in fields or headers such as `__lsn` and `__source_ts_ms`. */
export class FlatSource {
  readonly source = new SourceInfo()
  /** Whether the record in hand has any of it. */
  isPresent = false
  /** Its kind of change, unless it does not say. */
  op: number | undefined
  readonly marks = new FlatMarks()
  readonly #texts = Buffer.alloc(Object.keys(SOURCE).length * TEXT_BYTES)
  #decoder: Decoder | undefined
  #bytes: Buffer = this.#texts
  #start = 0
  #end = 0

  /** The binding of a flat row's field, which also notes its values if it is one of the source's. */
  tap(name: string, binding: Binding | undefined): Binding | undefined {
    const field = addedAs(name)
    return binding && field !== undefined ? { ...binding, field: new SourceTap(this, field, binding.field) } : binding
  }

  reset(): void {
    this.marks.reset()
    if (this.isPresent) this.source.reset()
    this.isPresent = false
  }

  /** For a flat row or tombstone that has just been decoded, from this part of the run's bytes. */
  end(run: RecordRun, index: number, body: { start: number; end: number }, decoder: Decoder | undefined): void {
    this.#readHeaders(run, index)
    if (!this.isPresent) return
    this.op = decoder ? this.marks.statedOp(run, index) : DELETE
    this.#decoder = decoder
    this.#bytes = run.bytes
    this.#start = body.start
    this.#end = body.end
  }

  /** A later snapshot of an idle database has the same rows at the same position, but for Postgres, which moves on. */
  mayBeSnapshot(sharing: Sharing): boolean {
    const { source } = this
    if (this.op !== undefined) return false
    if (source.hasText(SOURCE.snapshot)) return source.text(SOURCE.snapshot) !== 'false'
    return !source.timeMicros && sharing !== 'inserts'
  }

  /** The row without the added fields, some of which differ when Debezium sends it again. */
  rowText(): string {
    const row = this.#decoder?.parse(this.#bytes, this.#start, this.#end) ?? null
    return toJson(isJsonObject(row) ? new Map([...entriesOf(row)].filter(([name]) => !name.startsWith('__'))) : row)
  }

  note(name: SourceField, text: string): void {
    const bytes = Buffer.from(text)
    this.noteText(name, bytes, 0, bytes.length)
  }

  noteNumber(name: SourceField, value: number): void {
    this.isPresent = true
    this.source.setNumber(name, Number.isSafeInteger(value) ? value : NaN)
  }

  noteText(name: SourceField, bytes: Buffer, start: number, end: number): void {
    if (NUMBERS.includes(name)) return this.noteNumber(name, Number(bytes.toString('latin1', start, end) || NaN))
    const at = name * TEXT_BYTES
    const length = bytes.copy(this.#texts, at, start, Math.min(end, start + TEXT_BYTES))
    this.isPresent = true
    this.source.begin(this.#texts)
    this.source.setText(name, at, at + length)
  }

  #readHeaders(run: RecordRun, index: number): void {
    const start = run.ranges[index * RANGE.size + RANGE.headersStart]!
    const end = run.ranges[index * RANGE.size + RANGE.headersEnd]!
    if (end - start < 2 || !POSITION_HEADER.test(run.bytes.toString('latin1', start, end))) return
    for (const [name, value] of headersOf(run, index)) {
      const field = addedAs(name)
      if (field !== undefined) this.note(field, headerText(value).replace(/^\{"schema":.*"payload":(\d+)\}$/s, '$1'))
    }
  }
}
