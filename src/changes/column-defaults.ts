import type { Fill } from '../core/batch.js'
import { hasPositions, type Ledger } from '../core/checkpoint.js'
import { isOwnColumn, OWN } from '../core/column-names.js'
import type { ColumnDefault } from '../core/column-notes.js'
import type { RecordRun } from '../core/records.js'
import type { TableFacts } from '../core/source.js'
import type { Mode } from '../core/table.js'
import { writeCell } from './columns/cell-text.js'
import { NULL } from './columns/column-buffer.js'
import type { RowWriter } from './columns/row-writer.js'
import type { Message } from './message.js'
import { ANY, fieldOf, imageOf, present, type Shape } from './schemas/shape.js'

/** What Debezium declares in place of a default that is an expression, such as now(). */
const STAND_IN = /^(1970-01-01|(1970-01-01[ T])?00:00:00(\.0+)?Z?|0{8}(-0{4}){3}-0{12})$/

/** Rows that a table had before it was adopted are live, and have been for as long as anyone knows. */
const LIVE_MARKS: Partial<Record<Mode, Fill>> = {
  'soft-delete': { name: OWN.deleted.name, text: 'false' },
  history: { name: OWN.validFrom.name, text: '0001-01-01 00:00:00' },
}

const isBefore = ({ since }: ColumnDefault, run: RecordRun, index: number): boolean =>
  run.partition === since.partition ? run.offsets[index]! < since.offset : run.timestampsMs[index]! <= since.timestampMs

/** Gives earlier rows what the source gave them when it added a required column: no event says so. */
export class ColumnDefaults {
  readonly #writer: RowWriter
  readonly #defaults: Map<string, ColumnDefault>
  #columns: Ledger['sourceSchema']
  #shape = ANY
  #fills: Fill[] = []
  #hasUnmarkedRows: boolean

  constructor(writer: RowWriter, { settings, state }: TableFacts) {
    const ledger = state.checkpoint?.ledger
    // Older checkpoints name no schema. The table's own columns then stand for it.
    const isLoaded = !settings.adopt && hasPositions(state.checkpoint)
    const current = (state.columns ?? []).map(({ name }) => name).filter((name) => !isOwnColumn(name))
    this.#writer = writer
    this.#defaults = new Map(Object.entries(ledger?.defaults ?? {}))
    this.#columns = ledger?.sourceSchema ?? (isLoaded ? { current, dropped: [] } : undefined)
    this.#hasUnmarkedRows = settings.adopt && !ledger?.marksAdoptedRows
  }

  /** The batch must end now, so that the only nulls in a new column are those of earlier rows. */
  get endsBatch(): boolean {
    return this.#fills.length > 0
  }

  /** Call before a row is committed. A record from before a column came gets its default, as it did in the source. */
  apply({ shape, kind }: Message, run: RecordRun, index: number): void {
    if (shape !== this.#shape && kind !== 'null') {
      const row = kind === 'envelope' ? imageOf(present(shape)) : present(shape)
      if (row.names.length) this.#follow(row, run, index)
      this.#shape = shape
    }
    if (!this.#defaults.size) return
    const { layout, rows } = this.#writer
    for (const [name, known] of this.#defaults) {
      const column = isBefore(known, run, index) && layout.get(name)
      const buffer = column && rows.bufferFor(column)
      if (buffer && buffer.states[rows.count] === NULL) writeCell(buffer, rows.heap, rows.count, known.text)
    }
  }

  /** What the batch that now ends must fill in the table, and what its checkpoint must remember. */
  endBatch(mode: Mode | undefined): { fills: Fill[]; ledger: Ledger } {
    const marks = this.#hasUnmarkedRows && mode ? LIVE_MARKS[mode] : undefined
    const fills = [...this.#fills, ...(marks ? [marks] : [])]
    this.#fills = []
    if (marks) this.#hasUnmarkedRows = false
    const ledger: Ledger = {
      ...(this.#shape !== ANY && this.#columns && { sourceSchema: this.#columns }),
      ...(this.#defaults.size > 0 && { defaults: Object.fromEntries(this.#defaults) }),
      ...(marks && { marksAdoptedRows: true }),
    }
    return { fills, ledger }
  }

  #follow(shape: Shape, run: RecordRun, index: number): void {
    const { layout } = this.#writer
    const current = shape.names.map((name) => layout.nameFor(name))
    const before = this.#columns
    const vanished = before?.current.filter((name) => !current.includes(name)) ?? []
    // Beside a column that vanished, a new one may be that column under another name.
    if (before && !vanished.length) {
      for (const [sourceName, value] of shape.defaults ?? []) {
        const name = layout.nameFor(sourceName)
        if (before.current.includes(name) || before.dropped.includes(name)) continue
        const text = this.#writer.bind(sourceName, fieldOf(shape, sourceName), value, 'value')?.column?.textOf(value)
        if (text === undefined || STAND_IN.test(text)) continue
        const since = { partition: run.partition, offset: run.offsets[index]!, timestampMs: run.timestampsMs[index]! }
        this.#defaults.set(name, { text, since })
        this.#fills.push({ name, text })
      }
    }
    const dropped = [...(before?.dropped ?? []), ...vanished].filter(
      (name) => !current.includes(name) && layout.get(name),
    )
    this.#columns = { current, dropped }
  }
}
