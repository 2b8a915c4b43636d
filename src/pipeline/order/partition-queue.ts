import { newPosition } from '../../changes/order/log-position.js'
import { identityOf, type RecordRun } from '../../core/records.js'
import type { Bookmark } from '../../core/source.js'

const MAX_SIGHTINGS = 32

interface Queued {
  run: RecordRun
  /** By when all its records were known to be in the topic. */
  knownAtMs: number
  last: Bookmark['last']
}

/** One partition's records that have been received and not yet taken. */
export class PartitionQueue {
  readonly partition: number
  /** The next record is this one of `run`. */
  index = 0
  run: RecordRun | undefined
  knownAtMs = 0
  /** The next record's timestamp; Infinity if there is none. */
  timeMs = Infinity
  /** What settles a tie for that record: its place in the source's log, and its turn there. Unread while that is -1. */
  readonly position = newPosition()
  turn = -1
  /** Where its source is to read on. */
  received: Bookmark
  /** Of `run`. */
  #last: Bookmark['last']
  #later: Queued[] = []
  /** Where the runs before `run` ended. */
  #passed: Bookmark
  #end = Infinity
  #endAsOfMs = -Infinity
  /** When each end beyond `received` was first seen. */
  #sightings: { end: number; atMs: number }[] = []

  constructor(partition: number, start: Bookmark) {
    this.partition = partition
    this.received = this.#passed = start
  }

  get runs(): number {
    return this.#later.length + (this.run ? 1 : 0)
  }

  /** The place after the last record that was taken. */
  get taken(): Bookmark {
    const { run, index } = this
    return run && index ? { next: run.offsets[index - 1]! + 1, last: identityOf(run, index - 1) } : this.#passed
  }

  /** When the partition was last seen to have nothing more. */
  get emptyAsOfMs(): number {
    return (this.received.next ?? 0) >= this.#end ? this.#endAsOfMs : -Infinity
  }

  sawEnd(end: number, asOfMs: number, nowMs: number): void {
    this.#end = end
    this.#endAsOfMs = asOfMs
    if (end <= (this.#sightings.at(-1)?.end ?? this.received.next ?? 0)) return
    this.#sightings.splice(MAX_SIGHTINGS)
    this.#sightings.push({ end, atMs: nowMs })
  }

  /** The run's memory must last until its records have been taken. */
  add({ partition, from, next, count, bytes, offsets, timestampsMs, ranges, origin }: RecordRun, nowMs: number): void {
    // V8 gives runs made by spreading many hidden classes, and each would slow every access in the decoders.
    const run = { partition, from, next, count, bytes, offsets, timestampsMs, ranges, origin }
    const knownAtMs = this.#sightings.find(({ end }) => end >= next)?.atMs ?? nowMs
    this.#sightings = this.#sightings.filter(({ end }) => end > next)
    const last = count ? identityOf(run, count - 1) : this.received.last
    this.received = { next, last }
    const tail = this.#later.at(-1)?.run ?? this.run
    if (!count && tail) tail.next = next
    else if (!count) this.#passed = this.received
    else if (tail) this.#later.push({ run, knownAtMs, last })
    else this.#begin({ run, knownAtMs, last })
  }

  /** Passes the next record. */
  shift(): void {
    const run = this.run!
    this.turn = -1
    if (++this.index < run.count) this.timeMs = run.timestampsMs[this.index]!
    else this.#pass(run)
  }

  #pass(run: RecordRun): void {
    const following = this.#later.shift()
    this.#passed = following ? { next: run.next, last: this.#last } : this.received
    this.#begin(following)
  }

  #begin(queued: Queued | undefined): void {
    this.index = 0
    this.run = queued?.run
    this.#last = queued?.last
    this.knownAtMs = queued?.knownAtMs ?? 0
    this.timeMs = queued ? queued.run.timestampsMs[0]! : Infinity
    this.turn = -1
  }

  /** Forgets what has not been taken, which its source will offer again. */
  clear(): void {
    this.received = this.#passed = this.taken
    this.#begin(undefined)
    this.#later = []
  }
}
