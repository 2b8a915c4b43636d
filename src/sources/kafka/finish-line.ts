import type { PartitionRange } from '../../core/source.js'
import type { Share } from './group/assigner.js'
import type { Offsets } from './group/membership.js'

/** Where `--once` ends: at each partition's committed end when its topic was first seen, whoever loads it. */
export class FinishLine {
  readonly #ends = new Map<string, readonly number[]>()
  /** The partitions that are not yet known to be loaded that far, by topic. */
  readonly #left = new Map<string, Set<number>>()

  has(topic: string): boolean {
    return this.#ends.has(topic)
  }

  /** Only the first call for a topic counts. */
  draw(topic: string, ranges: readonly PartitionRange[]): void {
    if (this.has(topic)) return
    this.#ends.set(
      topic,
      ranges.map(({ end }) => end),
    )
    this.#left.set(topic, new Set(ranges.filter(({ end }) => end > 0).map(({ partition }) => partition)))
  }

  endOf(topic: string, partition: number): number {
    return this.#ends.get(topic)?.[partition] ?? 0
  }

  get left(): Share {
    return new Map([...this.#left].filter(([, each]) => each.size).map(([topic, each]) => [topic, [...each]]))
  }

  /** These partitions are loaded, or will never be. */
  cross(topic: string, partitions: Iterable<number> = this.#left.get(topic) ?? []): void {
    for (const partition of partitions) this.#left.get(topic)?.delete(partition)
  }

  crossCommitted(committed: Offsets): void {
    for (const [topic, offsets] of committed)
      for (const [partition, offset] of offsets)
        if (offset >= this.endOf(topic, partition)) this.cross(topic, [partition])
  }
}
