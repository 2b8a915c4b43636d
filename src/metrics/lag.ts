import type { SyncEvents } from '../core/events.js'

export type LogRange = SyncEvents['logRange'][0]

/** Past this, every other sighting is forgotten, so a table can be behind for months in fixed memory. */
const MAX_SIGHTINGS = 256

/** How a partition's log has grown, which dates the records that nobody has fetched. */
export class LogGrowth {
  range: LogRange
  reportedMs: number
  /** By `atMs`, the log held every record before `end`. In order of `end`. */
  #sightings: { end: number; atMs: number }[] = []

  constructor(range: LogRange, nowMs: number) {
    this.range = range
    this.reportedMs = nowMs
    this.report(range, nowMs)
  }

  /** Records behind an open transaction count too, or one that hangs would show no lag. */
  report({ withheld = 0, ...told }: LogRange, nowMs: number): void {
    const range = { ...told, end: told.end + withheld }
    if (range.end < this.range.end) this.#sightings = this.#sightings.filter(({ end }) => end <= range.end)
    this.range = { ...range, mirrored: range.mirrored ?? this.range.mirrored }
    this.reportedMs = nowMs
    if (range.end !== this.#sightings.at(-1)?.end) this.#sightings.push({ end: range.end, atMs: nowMs })
    if (this.#sightings.length > MAX_SIGHTINGS) this.#sightings = this.#sightings.filter((_, index) => index % 2 === 0)
  }

  /** When the record at `offset` was first seen to exist. Sightings that it has passed are dropped. */
  firstSeenMs(offset: number): number | undefined {
    this.#sightings = this.#sightings.filter(({ end }) => end > offset)
    return this.#sightings[0]?.atMs
  }
}
