import type { FileSourceSettings } from '../../config/file-source.js'
import type { Context } from '../../core/context.js'
import { sliceRun } from '../../core/records.js'
import type { Bookmark, Intake, RecordSink, Source } from '../../core/source.js'
import { verifyBookmarks } from '../positions.js'
import { ChangeLog } from './change-log.js'
import type { TopicRun } from './kcat-lines.js'
import type { LineCursor } from './line-runs.js'

const POLL_MS = 250

interface OpenTopic {
  sink: RecordSink
  partitions: number[]
}

/** Replays a change log and, unless run once, follows what is appended to it. */
export class FileSource implements Source {
  readonly #settings: FileSourceSettings
  readonly #context: Context
  readonly #open = new Map<string, OpenTopic>()
  #followed: ChangeLog | undefined
  #wake = (): void => {}

  constructor(settings: FileSourceSettings, context: Context) {
    this.#settings = settings
    this.#context = context
    context.signal.addEventListener('abort', () => this.#wake())
  }

  async run(intake: Intake, { once }: { once: boolean }): Promise<void> {
    const { clock, signal } = this.#context
    const log = await ChangeLog.open(this.#settings, once)
    this.#followed = once ? undefined : log
    try {
      while (!signal.aborted) {
        await this.#replay(intake, log)
        const sinks = [...this.#open.values()].map(({ sink }) => sink)
        if (once) {
          if ((await Promise.all(sinks.map((sink) => sink.drain()))).every(Boolean)) return
          continue
        }
        for (const sink of sinks) sink.caughtUp()
        await clock.sleep(POLL_MS, signal).catch(() => {})
        await this.#refresh(log)
      }
    } finally {
      await Promise.all([...this.#open.values()].map(({ sink }) => sink.close()))
    }
  }

  async #refresh(log: ChangeLog): Promise<void> {
    if (await log.refresh()) for (const { sink } of this.#open.values()) sink.recheck()
    for (const topic of await log.topics()) {
      for (const range of await log.ranges(topic)) this.#context.events.emit('logRange', { topic, ...range })
    }
  }

  async #own(intake: Intake, log: ChangeLog, name: string): Promise<RecordSink> {
    const ranges = await log.ranges(name)
    const partitions = ranges.map(({ partition }) => partition)
    const open = this.#open.get(name)
    if (open?.partitions.join() === partitions.join()) return open.sink
    const sink = intake.openTopic({
      name,
      partitions,
      named: true,
      log,
      verify: (bookmarks) => verifyBookmarks(log, name, bookmarks),
      acknowledge: async () => {},
      wake: () => this.#wake(),
    })
    this.#open.set(name, { sink, partitions })
    return sink
  }

  /**
   * Always reads the earliest block that a partition with room needs. So a file in the order of time is read once for
   * all its topics and partitions, and one that is sorted by partition is read at several places side by side.
   */
  async #replay(intake: Intake, log: ChangeLog): Promise<void> {
    let blocks: { cursor: LineCursor; runs: TopicRun[] }[] = []
    for (let cursor; (cursor = await this.#earliestNeeded(intake, log));) {
      const block = blocks.find((each) => each.cursor === cursor) ?? { cursor, runs: await log.blockAt(cursor) }
      // Partitions pass from one block to the next one at a time.
      if (block !== blocks[0]) blocks = [block, ...blocks.slice(0, 1)]
      for (const { topic, run } of block.runs) {
        const { sink } = this.#open.get(topic) ?? {}
        const bookmark = sink && (await this.#whenWanted(sink))?.get(run.partition)
        if (!bookmark || !sink.hasRoomFor(run.partition)) continue
        if (log.cursorAt(topic, run.partition, bookmark.next ?? 0) !== cursor) continue
        await this.#tellEnds(log, topic, sink)
        sink.accept(sliceRun(run, bookmark.next))
      }
    }
  }

  async #earliestNeeded(intake: Intake, log: ChangeLog): Promise<LineCursor | undefined> {
    let earliest: LineCursor | undefined
    // All are opened before any is waited for, so that their checkpoints are read side by side.
    const sinks = new Map<string, RecordSink>()
    for (const topic of await log.topics()) sinks.set(topic, await this.#own(intake, log, topic))
    for (const [topic, sink] of sinks) {
      for (let isSettled = false; !isSettled;) {
        if (await this.#whenWanted(sink)) await this.#tellEnds(log, topic, sink)
        isSettled = sink.isOver || this.#context.signal.aborted || sink.wanted() !== undefined
      }
      for (const [partition, { next = 0 }] of sink.wanted() ?? []) {
        const cursor = sink.hasRoomFor(partition) ? log.cursorAt(topic, partition, next) : undefined
        if (cursor && (!earliest || cursor.byte < earliest.byte)) earliest = cursor
      }
    }
    return this.#context.signal.aborted ? undefined : earliest
  }

  async #tellEnds(log: ChangeLog, topic: string, sink: RecordSink): Promise<void> {
    for (const { partition, end } of await log.ranges(topic)) sink.sawEnd(partition, end, Infinity)
  }

  /** Undefined if it never will be. */
  async #whenWanted(sink: RecordSink): Promise<ReadonlyMap<number, Bookmark> | undefined> {
    while (!sink.isOver && !this.#context.signal.aborted) {
      const wanted = sink.wanted()
      if (wanted) return wanted
      const woken = new Promise<'woken'>((resolve) => (this.#wake = () => resolve('woken')))
      if (!this.#followed) await woken
      // Lag goes on rising while a table takes nothing.
      else if (!(await Promise.race([woken, this.#context.clock.sleep(POLL_MS)]))) await this.#refresh(this.#followed)
    }
    return undefined
  }
}
