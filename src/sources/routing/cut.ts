import { RowWriter } from '../../changes/columns/row-writer.js'
import { TableLayout } from '../../changes/columns/table-layout.js'
import { EventReader } from '../../changes/order/event-reader.js'
import { RouteReader } from '../../changes/route-reader.js'
import type { SchemaSource } from '../../changes/schemas/schema-source.js'
import { packRun, pickRecords, type RecordRun } from '../../core/records.js'
import type { Bookmark } from '../../core/source.js'
import type { TableSettings } from '../../core/table.js'
import type { TimeOrder } from '../../pipeline/order/time-order.js'

/** What reads a routed topic's records. Neither writes a row. */
export function readersFor(
  settings: TableSettings,
  schemas: SchemaSource | undefined,
): { routes: RouteReader; events: EventReader } {
  const writer = new RowWriter(new TableLayout({ settings, state: {} }), settings.placeholder)
  return { routes: new RouteReader(settings, writer, schemas), events: new EventReader(settings, writer, schemas) }
}

/** One partition's records in a cut. */
interface PartitionCut {
  run: RecordRun
  /** Of the records in `run`, like those in `own` and `shared`. */
  indexes: number[]
  own: Map<string, number[]>
  /** Those that mean something to every route. */
  shared: number[]
}

const NO_RECORDS = { ...packRun(0, undefined, [{ offset: 0, key: null, value: null }]), count: 0 }

/** A stretch of a topic in the order of time: all of its partitions' records between two sets of positions. */
export class Cut {
  /** The routes that have records in it. */
  readonly routes = new Set<string>()
  readonly from: ReadonlyMap<number, number | undefined>
  readonly to = new Map<number, number | undefined>()
  readonly #partitions = new Map<number, PartitionCut>()

  constructor(from: ReadonlyMap<number, number | undefined>) {
    this.from = from
  }

  get isEmpty(): boolean {
    return [...this.to].every(([partition, next]) => next === this.from.get(partition))
  }

  /** Takes records until a run ends. It is whole also after `UnknownSchema` has been thrown. */
  take(order: TimeOrder, reader: RouteReader): void {
    try {
      for (let queue; (queue = order.next());) {
        const [run, { index, partition }] = [queue.run!, queue]
        const { route, others } = reader.read(run, index)
        if (!this.#partitions.has(partition))
          this.#partitions.set(partition, { run, indexes: [], own: new Map(), shared: [] })
        const { indexes, own, shared } = this.#partitions.get(partition)!
        if (route !== undefined) this.routes.add(route)
        if (others !== 'elsewhere') shared.push(indexes.length)
        else if (route !== undefined) (own.get(route) ?? own.set(route, []).get(route)!).push(indexes.length)
        indexes.push(index)
        queue.shift()
        if (queue.run !== run) break
      }
    } finally {
      // The runs were only lent.
      for (const cut of this.#partitions.values()) cut.run = pickRecords(cut.run, cut.indexes)
      for (const { partition, taken } of order.queues) this.to.set(partition, taken.next)
    }
  }

  /** Whether a table that stands here has yet to take records from before the cut. */
  startsAfter(bookmarks: ReadonlyMap<number, Bookmark>): boolean {
    return [...this.from].some(([partition, from = 0]) => (bookmarks.get(partition)?.next ?? 0) < from)
  }

  /** A route's records of a partition. The last record is always among them, since a checkpoint notes it. */
  runFor(route: string, partition: number): RecordRun {
    const cut = this.#partitions.get(partition)
    const place = { partition, from: this.from.get(partition), next: this.to.get(partition)! }
    if (!cut) return { ...NO_RECORDS, ...place }
    const indexes = new Set([...(cut.own.get(route) ?? []), ...cut.shared, cut.run.count - 1])
    return {
      ...pickRecords(
        cut.run,
        [...indexes].sort((a, b) => a - b),
      ),
      ...place,
    }
  }
}
