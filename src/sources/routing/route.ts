import { getOrAdd } from '../../core/once.js'
import type { RecordRun } from '../../core/records.js'
import { sliceRun } from '../../core/records.js'
import { routeInput } from '../../core/routes.js'
import type { Bookmark, Intake, OwnedTopic, RecordSink } from '../../core/source.js'
import { verifyBookmarks } from '../positions.js'
import type { Cut } from './cut.js'

/** One route of a topic, which its table reads as if it were a topic with only those records. */
export class Route {
  readonly sink: RecordSink
  /** Its committed positions, as far as they are known. */
  readonly acknowledged = new Map<number, number>()
  /** Nobody has seen a record of it before the cut in hand, so its table need not read the topic from the start. */
  isNew: boolean
  readonly #name: string

  constructor(
    name: string,
    isNew: boolean,
    topic: OwnedTopic,
    intake: Intake,
    hooks: Pick<OwnedTopic, 'wake'> & { onAcknowledged(): Promise<void>; isAtEnd(): boolean },
  ) {
    const { log, partitions } = topic
    this.#name = name
    this.isNew = isNew
    this.sink = intake.openTopic({
      name: routeInput(topic.name, name),
      partitions,
      named: true,
      get isCutShort() {
        return topic.isCutShort || !hooks.isAtEnd()
      },
      log: {
        ranges: () => log.ranges(topic.name),
        offsetAt: (_input, partition, timeMs) => log.offsetAt(topic.name, partition, timeMs),
        scan: (_input, ...span) => log.scan(topic.name, ...span),
      },
      verify: (bookmarks) => verifyBookmarks(log, topic.name, bookmarks),
      acknowledge: (offsets) => {
        for (const [partition, offset] of offsets) this.acknowledged.set(partition, offset)
        return hooks.onAcknowledged()
      },
      wake: hooks.wake,
    })
  }

  /** To the table, each partition ends where the cuts so far do. So no record waits for one that is not in them. */
  endAt(positions: Cut['from']): void {
    for (const [partition, next = 0] of positions) this.sink.sawEnd(partition, next, Infinity)
  }

  /** Offers what its table lacks of a cut. `behind`: it has yet to take earlier records. */
  offer(cut: Cut): 'taken' | 'waiting' | 'behind' {
    const { sink } = this
    const runs = new Map<number, RecordRun>()
    while (!sink.isOver) {
      const bookmarks = sink.wanted()
      if (!bookmarks) return 'waiting'
      if (!this.isNew && cut.startsAfter(bookmarks)) return 'behind'
      this.endAt(cut.to)
      const lacking = (each: ReadonlyMap<number, Bookmark>): [number, number | undefined][] =>
        [...each].flatMap(([partition, { next }]) =>
          (next ?? 0) < (cut.to.get(partition) ?? 0) ? [[partition, next]] : [],
        )
      const before = lacking(bookmarks)
      if (!before.length) break
      for (const [partition, next] of before) {
        const run = getOrAdd(runs, partition, () => cut.runFor(this.#name, partition))
        sink.accept(sliceRun(run, next))
      }
      if (String(lacking(bookmarks)) === String(before)) return 'waiting'
    }
    this.isNew = false
    return 'taken'
  }
}
