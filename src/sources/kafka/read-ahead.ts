import type { PartitionState } from './topic-reader.js'
import { FETCH_BYTES } from './wire/frame-pool.js'
import type { RecordBatches } from './wire/record-batches.js'
import { RunReader } from './wire/run-reader.js'
import { recycleFrame } from './wire/socket-thread.js'

/** One partition's part of a response, until its sink has taken it. */
export interface Chunk {
  state: PartitionState
  /** Where it was fetched from. */
  offset: number
  /** The log's end at the time. */
  end: number
  batches: RecordBatches
  /** The response that it lies in, until it has been moved out. */
  frame: Buffer | undefined
  deletesSinceMs: number
}

/** Two being decoded, as partitions are never quite in step, one arriving, and one for a sink with no room. */
const MAX_FRAMES = 4
/** For what is left of older responses. */
const MAX_MOVED_BYTES = 2 * FETCH_BYTES

const framesOf = (chunks: readonly Chunk[]): Set<Buffer> => new Set(chunks.flatMap(({ frame }) => frame ?? []))
/** How many responses they lie in. One that a large batch has made several times the usual size counts as several. */
const weightOf = (chunks: readonly Chunk[]): number =>
  [...framesOf(chunks)].reduce((sum, { length }) => sum + Math.max(1, Math.floor(length / FETCH_BYTES)), 0)
/** The first of its offsets that its sink has yet to take. */
const restOf = ({ state, offset }: Chunk): number => Math.max(offset, state.reader.nextOf(state.partition) ?? 0)
const isDue = ({ state }: Chunk): boolean => !state.reader.isCurrent(state) || state.reader.wants(state.partition)

/** What one broker has sent and the sinks have yet to take. */
export class ReadAhead {
  readonly #runReader = new RunReader()
  /** In the order of their arrival. */
  #chunks: Chunk[] = []

  /** Whether the sinks have a whole response to take after the one that they are taking. */
  get isEnough(): boolean {
    return weightOf(this.#chunks.filter(isDue)) > 1
  }

  get isFull(): boolean {
    return weightOf(this.#chunks) >= MAX_FRAMES
  }

  /** Whether more could be kept that no sink takes yet, without dropping any. */
  get hasSpareRoom(): boolean {
    return this.#movedBytes < MAX_MOVED_BYTES / 2
  }

  add(chunks: readonly Chunk[]): void {
    this.#chunks.push(...chunks)
  }

  holds(state: PartitionState): boolean {
    return this.#chunks.some((chunk) => chunk.state === state)
  }

  /** How many chunks each partition has in hand. One that is half taken counts as a half. */
  supplies(): Map<PartitionState, number> {
    const supplies = new Map<PartitionState, number>()
    for (const chunk of this.#chunks) {
      const { state, offset, batches } = chunk
      const left = Math.max(0, batches.next - restOf(chunk)) / (batches.next - offset)
      supplies.set(state, (supplies.get(state) ?? 0) + left)
    }
    return supplies
  }

  /** Where to fetch each partition from, guessing that its sink will take all that has been fetched so far. */
  offsets(): (state: PartitionState) => number {
    const ahead = new Map<PartitionState, number>()
    const offsetOf = (state: PartitionState): number =>
      ahead.get(state) ?? state.reader.nextOf(state.partition) ?? state.start
    for (const { state, offset, batches } of this.#chunks)
      if (offset <= offsetOf(state)) ahead.set(state, Math.max(batches.next, offsetOf(state)))
    return offsetOf
  }

  /** Frees the response of which least is left, by copying that. False if it is too much. */
  moveOut(): boolean {
    const left = new Map<Buffer, number>()
    for (const chunk of this.#chunks)
      if (chunk.frame) left.set(chunk.frame, (left.get(chunk.frame) ?? 0) + chunk.batches.bytesFrom(restOf(chunk)))
    const [frame, bytes] = [...left].sort((a, b) => a[1] - b[1])[0]!
    if (this.#movedBytes + bytes > MAX_MOVED_BYTES) return false
    for (const chunk of this.#chunks) {
      if (chunk.frame !== frame) continue
      // A sink that has gone past it leaves it a last offset, so that it ends like any other.
      const offset = Math.min(restOf(chunk), chunk.batches.next - 1)
      chunk.batches.close()
      Object.assign(chunk, { offset, batches: chunk.batches.copyFrom(offset), frame: undefined })
    }
    recycleFrame(frame)
    return true
  }

  /** Makes room for another response. A sink may be waiting for one partition before it takes more of the others. */
  makeRoom(): void {
    const busy = framesOf(this.#chunks.filter(isDue))
    // The latest is needed last, and nothing that was fetched after it depends on it.
    const spare = this.#chunks.findLast(({ frame }) => frame && !busy.has(frame))?.frame
    if (spare) this.#drop(({ frame }) => frame === spare)
  }

  /** Hands over one run, if any sink wants one. `finished` means that it was the last of its chunk. */
  deliver(): 'idle' | 'delivered' | 'finished' {
    const chunk = this.#chunks.find(isDue)
    if (!chunk) return 'idle'
    const { state, batches, offset, deletesSinceMs } = chunk
    const { reader, partition, until } = state
    const isWithin = (next: number | undefined): boolean =>
      next === undefined ? offset <= state.start : offset <= next && next < Math.min(batches.next, until)
    const from = reader.nextOf(partition)
    if (reader.isCurrent(state) && isWithin(from)) {
      try {
        const run = this.#runReader.read(batches, from ?? offset, until)
        const isLater = run.origin && deletesSinceMs > run.timestampsMs[0]!
        reader.sink.accept({ ...run, from, ...(isLater && { origin: { ...run.origin, deletesSinceMs } }) })
      } catch (error) {
        reader.stop(error)
      }
      if (isWithin(reader.nextOf(partition))) return 'delivered'
      state.endSeen = chunk.end
      reader.tellIfCaughtUp()
    }
    this.#drop((each) => each === chunk)
    return 'finished'
  }

  get #movedBytes(): number {
    return this.#chunks.reduce((sum, { frame, batches }) => sum + (frame ? 0 : batches.bytes.length), 0)
  }

  #drop(isDone: (chunk: Chunk) => boolean): void {
    const frames = framesOf(this.#chunks)
    for (const { batches } of this.#chunks.filter(isDone)) batches.close()
    this.#chunks = this.#chunks.filter((chunk) => !isDone(chunk))
    for (const frame of framesOf(this.#chunks)) frames.delete(frame)
    for (const frame of frames) recycleFrame(frame)
  }
}
