import { LIMITS } from '../../core/limits.js'
import { recordMemory } from '../../core/record-memory.js'
import { copyBytes, RANGE, type RecordRun } from '../../core/records.js'

/** One run is read while the next arrives. */
export const RUNS_A_PARTITION = 2
const MOST_RUN_BYTES = 2 ** 20
const LEAST_RUN_BYTES = 2 ** 12

/** For bytes that were copied from `start` to `at`. An empty range may lie before them. */
function moveRanges(ranges: Int32Array, start: number, at: number): void {
  for (let index = 0; index < ranges.length; index++) {
    const place = ranges[index]!
    if (place >= 0) ranges[index] = (place > start ? place - start : 0) + at
  }
}

/**
 * Holds copies of the runs that wait for their turn, in a fixed room for each partition. However far one partition is
 * ahead of another, what does not fit stays with its broker.
 */
export class RunStore {
  readonly #runBytes: number
  readonly #rooms = new Map<number, { start: number; copies: number }>()
  readonly #totalBytes: number
  /** One buffer for all, so that the decoders need not change theirs with every record. */
  #bytes: Buffer | undefined

  constructor(partitions: readonly number[], totalBytes: number) {
    const share = Math.floor(totalBytes / RUNS_A_PARTITION / partitions.length)
    this.#runBytes = Math.max(LEAST_RUN_BYTES, Math.min(MOST_RUN_BYTES, share))
    const roomBytes = RUNS_A_PARTITION * this.#runBytes
    partitions.forEach((partition, index) => this.#rooms.set(partition, { start: index * roomBytes, copies: 0 }))
    this.#totalBytes = partitions.length * roomBytes
  }

  /** As many of a run's records as fit, and one at least. It takes the place of the partition's copy before last. */
  copy(run: RecordRun): RecordRun {
    if (!run.count) return run
    if (run.isLasting && run.count === 1)
      return {
        ...run,
        ranges: run.ranges.slice(),
        offsets: run.offsets.slice(),
        timestampsMs: run.timestampsMs.slice(),
      }
    const { count, start, end } =
      run.bytes.length <= this.#runBytes ? { count: run.count, start: 0, end: run.bytes.length } : this.#fitting(run)
    const room = this.#rooms.get(run.partition)!
    const isOversize = end - start > this.#runBytes
    const at = isOversize ? 0 : room.start + (room.copies % RUNS_A_PARTITION) * this.#runBytes
    const bytes = isOversize ? recordMemory(end - start) : (this.#bytes ??= Buffer.allocUnsafeSlow(this.#totalBytes))
    room.copies++
    const [valueStart, valueEnd] = [run.ranges[RANGE.valueStart]!, run.ranges[RANGE.valueEnd]!]
    // A value over the limit is never read.
    if (valueEnd - valueStart > LIMITS.recordBytes) {
      copyBytes(run.bytes, start, valueStart, bytes, at)
      copyBytes(run.bytes, valueEnd, end, bytes, at + valueEnd - start)
    } else copyBytes(run.bytes, start, end, bytes, at)
    const ranges = run.ranges.slice(0, count * RANGE.size)
    moveRanges(ranges, start, at)
    const next = count < run.count ? run.offsets[count - 1]! + 1 : run.next
    return {
      ...run,
      next,
      count,
      bytes,
      ranges,
      offsets: run.offsets.slice(0, count),
      timestampsMs: run.timestampsMs.slice(0, count),
    }
  }

  /** The first records that fit, and where in the run's bytes they lie. */
  #fitting({ count: all, ranges }: RecordRun): { count: number; start: number; end: number } {
    let [count, start, end] = [0, Infinity, 0]
    for (; count < all; count++) {
      let least = start
      let most = end
      for (let part = count * RANGE.size; part < (count + 1) * RANGE.size; part += 2) {
        if (ranges[part]! < 0 || ranges[part] === ranges[part + 1]) continue
        least = Math.min(least, ranges[part]!)
        most = Math.max(most, ranges[part + 1]!)
      }
      if (count && most - least > this.#runBytes) break
      start = least
      end = most
    }
    return { count, start: Math.min(start, end), end }
  }
}
