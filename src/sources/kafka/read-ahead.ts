import type { PartitionState } from './topic-reader.js'
import type { RecordBatches } from './wire/record-batches.js'
import type { RunReader } from './wire/run-reader.js'
import { recycleFrame } from './wire/socket-thread.js'

/** One partition's part of a response, until its sink has taken it. */
export interface Chunk {
  state: PartitionState
  /** Where it was fetched from. */
  offset: number
  /** The log's end at the time. */
  end: number
  batches: RecordBatches
  frame: Buffer
  deletesSinceMs: number
}

/** One being decoded, one arriving, and one that waits for a sink with no room. */
const MAX_FRAMES = 3

const framesOf = (chunks: readonly Chunk[]): Set<Buffer> => new Set(chunks.map(({ frame }) => frame))
const isDue = ({ state }: Chunk): boolean => !state.reader.isCurrent(state) || state.reader.wants(state.partition)

/** What one broker has sent and the sinks have yet to take. */
export class ReadAhead {
  readonly #runReader: RunReader
  /** In the order of their arrival. */
  #chunks: Chunk[] = []

  constructor(runReader: RunReader) {
    this.#runReader = runReader
  }

  /** Whether the sinks have a whole response to take after the one that they are taking. */
  get isEnough(): boolean {
    return framesOf(this.#chunks.filter(isDue)).size > 1
  }

  get isFull(): boolean {
    return framesOf(this.#chunks).size >= MAX_FRAMES
  }

  add(chunks: readonly Chunk[]): void {
    this.#chunks.push(...chunks)
  }

  holds(state: PartitionState): boolean {
    return this.#chunks.some((chunk) => chunk.state === state)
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

  /** Makes room for another response. A sink may be waiting for one partition before it takes more of the others. */
  makeRoom(): void {
    const busy = framesOf(this.#chunks.filter(isDue))
    // The latest is needed last, and nothing that was fetched after it depends on it.
    const spare = this.#chunks.findLast(({ frame }) => !busy.has(frame))?.frame
    this.#drop(({ frame }) => frame === spare)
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

  #drop(isDone: (chunk: Chunk) => boolean): void {
    const frames = framesOf(this.#chunks)
    this.#chunks = this.#chunks.filter((chunk) => !isDone(chunk))
    for (const { frame } of this.#chunks) frames.delete(frame)
    for (const frame of frames) recycleFrame(frame)
  }
}
