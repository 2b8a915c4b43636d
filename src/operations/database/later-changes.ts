import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { readBatches, type Snapshot } from '../shared/refold.js'
import { countOf, type ScratchFolder } from '../shared/scratch-sql.js'
import { rangesOf } from '../shared/topic-scan.js'
import type { TopicTable } from '../shared/topic-table.js'
import { Spool } from '../verify/spool.js'

/** What some records changed. */
export interface LaterChanges {
  /** A relation with their keys. */
  keys: string
  /** Whether one may have changed any row: a truncate, or any change where there is no key. */
  touchAll: boolean
  /** Whether one happened before the database was read, so that Debezium may have more of those to send. */
  isBehind: boolean
}

/** Follows a topic from a checkpoint on. Whether the table has taken these records meanwhile or not, they explain a difference. */
export class TopicTail {
  readonly #target: TopicTable
  readonly #snapshot: Snapshot
  readonly #next: Map<number, number>

  constructor(target: TopicTable, snapshot: Snapshot) {
    this.#target = target
    this.#snapshot = snapshot
    this.#next = new Map(Object.entries(snapshot.checkpoint.positions).map(([id, { at }]) => [Number(id), Number(at)]))
  }

  /** The records since the last call. */
  async read(key: Column[], readAtMicros: number, folder: ScratchFolder): Promise<LaterChanges> {
    const target = this.#target
    const spans = (await rangesOf(target)).map(({ partition, start, end }) => {
      const from = Math.max(start, this.#next.get(partition) ?? 0)
      this.#next.set(partition, Math.max(from, end))
      return { partition, from, until: Math.max(from, end) }
    })
    const [names, columns] = [key.map(({ name }) => name), [...key, OWN.sourceTime]]
    const batches = readBatches(target, this.#snapshot, { spans })
    const spool = await Spool.of(batches, folder, names, [...names, OWN.sourceTime.name])
    const keys = spool.relation(columns)
    return {
      keys,
      touchAll: spool.truncations.length > 0 || (!key.length && spool.rows > 0),
      isBehind: (await countOf(`${keys} WHERE epoch_us(_source_ts) <= ${readAtMicros}`)) > 0,
    }
  }
}
