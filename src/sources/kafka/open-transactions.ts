import type { Context } from '../../core/context.js'
import type { PartitionRange } from '../../core/source.js'

/** Producers commit within seconds, and Kafka's clients give a transaction up after this long by default. */
const LONG_OPEN_MS = 60_000

export function describeWithheld(topic: string, { partition, end, withheld }: PartitionRange): string {
  const cause = `An open transaction at offset ${end} of partition ${partition} of ${topic} holds back ${withheld} records.`
  return `${cause} If it lasts, find it with kafka-transactions.sh find-hanging, and abort it.`
}

/** Warns of each transaction that stays open, since all that is written after it waits unseen. */
export class OpenTransactions {
  readonly #context: Context
  /** By partition and topic. */
  readonly #open = new Map<string, { offset: number; sinceMs: number; isTold?: boolean }>()

  constructor(context: Context) {
    this.#context = context
  }

  note(topic: string, range: PartitionRange): void {
    const { clock, log } = this.#context
    const id = `${range.partition} ${topic}`
    if (!range.withheld) return void this.#open.delete(id)
    let open = this.#open.get(id)
    if (open?.offset !== range.end) this.#open.set(id, (open = { offset: range.end, sinceMs: clock.nowMs() }))
    if (open.isTold || clock.nowMs() - open.sinceMs < LONG_OPEN_MS) return
    open.isTold = true
    log.warn({ topic, partition: range.partition }, describeWithheld(topic, range))
  }
}
