import type { SourceSnapshot } from '../core/source-snapshot.js'
import { SOURCE, type SourceInfo } from './source-info.js'

const MARKS = new Set(['true', 'first', 'first_in_data_collection', 'last_in_data_collection', 'last'])

/**
 * Follows where Debezium's full snapshots begin and end. Rows of one millisecond come in any order between partitions,
 * so a row belongs to the latest snapshot whenever its source time is no later than that one's.
 */
export class SnapshotTracker {
  #latest: SourceSnapshot | undefined
  #hasChanged = false

  constructor(stored: SourceSnapshot | undefined) {
    this.#latest = structuredClone(stored)
  }

  /** For each `r` event that was applied. */
  note(source: SourceInfo, partition: number, offset: number, tableHasRows: boolean): void {
    const [mark, time] = [source.text(SOURCE.snapshot) ?? '', source.timeMicros]
    if (!MARKS.has(mark) || !(time > 0)) return
    const table = source.table ?? ''
    const isFirst = mark.startsWith('first')
    let snapshot = this.#latest
    // The partitions of one table are read in turn, each with a first and a last row of its own.
    const isNextTable = mark !== 'first' && snapshot?.tables.length && !snapshot.tables.includes(table)
    if (!snapshot || (time > snapshot.untilMicros && !isNextTable && (isFirst || snapshot.hasEnded))) {
      const doubt = snapshot && snapshot.tables.length > 1 ? 'several-tables' : undefined
      snapshot = this.#latest = {
        sinceMicros: time,
        untilMicros: time,
        firstOffsets: {},
        tables: [],
        isLater: tableHasRows,
        doubt,
      }
    }
    if (isFirst && snapshot.doubt === 'gap') snapshot.doubt = undefined
    if (!snapshot.tables.includes(table) && snapshot.tables.push(table) > 1)
      Object.assign(snapshot, { doubt: 'several-tables', hasEnded: false })
    snapshot.sinceMicros = Math.min(snapshot.sinceMicros, time)
    snapshot.untilMicros = Math.max(snapshot.untilMicros, time)
    snapshot.firstOffsets[partition] ??= offset
    snapshot.hasFirstRow ||= isFirst
    snapshot.hasEnded ||= mark.startsWith('last')
    this.#hasChanged = true
  }

  /** The latest snapshot, if it has changed since this was last asked. Its rows left must then be counted anew. */
  take(): SourceSnapshot | undefined {
    if (!this.#hasChanged) return undefined
    this.#hasChanged = false
    return structuredClone({ ...this.#latest!, rowsLeft: undefined })
  }
}
