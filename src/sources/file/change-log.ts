import { stat } from 'node:fs/promises'
import { type FileSourceSettings, topicOfFile } from '../../config/file-source.js'
import { messageOf, SyncError } from '../../core/errors.js'
import { getOrAdd } from '../../core/once.js'
import { partOf, type RecordRun, sliceRun } from '../../core/records.js'
import type { PartitionRange, RecordLog } from '../../core/source.js'
import { KcatLines, type TopicRun } from './kcat-lines.js'
import { type LineCursor, lineRuns } from './line-runs.js'

interface PartitionIndex extends PartitionRange {
  /** Where in the file each of its runs begins, and the offset after that run. */
  runs: { cursor: LineCursor; next: number }[]
}

/** kcat's lines are JSON too, and would load as rows of their own. Of a list, only the last item would load. */
function bareValues(lines: RecordRun, path: string): RecordRun {
  const start = partOf(lines, 0, 'valueStart')!.toString('latin1', 0, 400)
  if (lines.offsets[0] === 0 && /^\[\s*(\{|$)/.test(start))
    throw new SyncError('USAGE', `${path} is a JSON list. Save it with one record on each line, as jq -c '.[]' does.`)
  if (!/^\{"topic":"[^"]+","partition":\d+,"offset":\d+,.*"(tstype|payload)":/.test(start)) return lines
  throw new SyncError('USAGE', `${path} is as kcat -J prints it. Set format: kcat under source.`)
}

/** A file of change events, seen as topics and partitions. */
export class ChangeLog implements RecordLog {
  readonly #settings: FileSourceSettings
  readonly #isFinal: boolean
  readonly #topics = new Map<string, Map<number, PartitionIndex>>()
  #indexed: LineCursor = { byte: 0, line: 0 }
  #inode: number | undefined

  /** `isFinal` if nothing more is being written to it. */
  static async open(settings: FileSourceSettings, isFinal = true): Promise<ChangeLog> {
    const log = new ChangeLog(settings, isFinal)
    await log.refresh()
    return log
  }

  private constructor(settings: FileSourceSettings, isFinal: boolean) {
    this.#settings = settings
    this.#isFinal = isFinal
  }

  /** Takes in what has been appended. Returns whether the file is another one, or shorter, than before. */
  async refresh(): Promise<boolean> {
    const { path } = this.#settings
    const facts = await stat(path).catch((error: unknown) => {
      throw new SyncError('USAGE', `Cannot read the change log: ${messageOf(error)}. Check source.path.`, {
        cause: error,
      })
    })
    if (!facts.isFile()) throw new SyncError('USAGE', `${path} is not a file. Check source.path.`)
    const isReplaced = this.#inode !== undefined && (facts.ino !== this.#inode || facts.size < this.#indexed.byte)
    if (isReplaced) {
      this.#topics.clear()
      this.#indexed = { byte: 0, line: 0 }
    }
    this.#inode = facts.ino
    const runsOf = this.#parser()
    for await (const { run, after } of lineRuns(path, this.#indexed, facts.size, this.#isFinal)) {
      for (const each of runsOf(run)) this.#index(each, this.#indexed)
      this.#indexed = after
    }
    return isReplaced
  }

  async topics(): Promise<string[]> {
    return [...this.#topics.keys()]
  }

  async ranges(topic: string): Promise<PartitionRange[]> {
    return [...(this.#topics.get(topic)?.values() ?? [])].map(({ partition, start, end }) => ({
      partition,
      start,
      end,
    }))
  }

  async offsetAt(topic: string, partition: number, timeMs: number): Promise<number> {
    for await (const { offsets, timestampsMs } of this.scan(topic, partition, 0, Infinity)) {
      const index = timestampsMs.findIndex((each) => each >= timeMs)
      if (index >= 0) return offsets[index]!
    }
    return this.#topics.get(topic)?.get(partition)?.end ?? 0
  }

  async *scan(topic: string, partition: number, from: number, until: number): AsyncGenerator<RecordRun> {
    for (let position = from, cursor; position < until && (cursor = this.cursorAt(topic, partition, position));) {
      const { run } =
        (await this.blockAt(cursor)).find((each) => each.topic === topic && each.run.partition === partition) ?? {}
      if (!run || run.next <= position) return
      yield sliceRun(run, position, until)
      position = run.next
    }
  }

  /** The start of the block that has the partition's first record from this offset on, if there is one. */
  cursorAt(topic: string, partition: number, offset: number): LineCursor | undefined {
    const runs = this.#topics.get(topic)?.get(partition)?.runs ?? []
    let [low, high] = [0, runs.length]
    while (low < high) {
      const middle = (low + high) >> 1
      if (runs[middle]!.next > offset) high = middle
      else low = middle + 1
    }
    return runs[low]?.cursor
  }

  /** About a megabyte of the file, as a run for each partition in it. */
  async blockAt(cursor: LineCursor): Promise<TopicRun[]> {
    for await (const { run } of lineRuns(this.#settings.path, cursor, this.#indexed.byte, true))
      return this.#parser()(run)
    return []
  }

  async close(): Promise<void> {}

  /** Its runs are only lent, until its next call. */
  #parser(): (lines: RecordRun) => TopicRun[] {
    const { format, path } = this.#settings
    if (format === 'lines')
      return (run) => (run.count ? [{ topic: topicOfFile(path), run: bareValues(run, path) }] : [])
    const kcat = new KcatLines(path)
    return (lines) => kcat.runsOf(lines)
  }

  #index({ topic, run }: TopicRun, cursor: LineCursor): void {
    const { partition, offsets, next } = run
    const partitions = getOrAdd(this.#topics, topic, () => new Map())
    const start = this.#settings.format === 'kcat' ? offsets[0]! : 0
    const index = partitions.get(partition) ?? { partition, start, end: 0, runs: [] }
    const misplaced = offsets.find((offset, at) => offset < (at ? offsets[at - 1]! + 1 : index.end))
    if (misplaced !== undefined) {
      const cause = `In ${this.#settings.path}, offset ${misplaced} of partition ${partition} of ${topic} is repeated or out of order.`
      throw new SyncError('USAGE', `${cause} Each partition's records must be in the order of their offsets.`)
    }
    index.end = next
    index.runs.push({ cursor, next })
    partitions.set(partition, index)
  }
}
