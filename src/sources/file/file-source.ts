import type { FileSourceSettings } from '../../config/file-source.js'
import type { Context } from '../../core/context.js'
import { type RecordRun, sliceRun } from '../../core/records.js'
import type { Bookmark, Intake, RecordSink, Source } from '../../core/source.js'
import { verifyBookmarks } from '../positions.js'
import { ChangeLog } from './change-log.js'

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
        for (const topic of await log.topics()) await this.#own(intake, log, topic)
        await this.#replay(log)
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

  async #own(intake: Intake, log: ChangeLog, name: string): Promise<void> {
    const ranges = await log.ranges(name)
    const partitions = ranges.map(({ partition }) => partition)
    if (this.#open.get(name)?.partitions.join() === partitions.join()) return
    const sink = intake.openTopic({
      name,
      partitions,
      partitionCount: Math.max(...partitions) + 1,
      named: true,
      verify: (bookmarks) => verifyBookmarks(log, name, bookmarks),
      acknowledge: async () => {},
      wake: () => this.#wake(),
    })
    this.#open.set(name, { sink, partitions })
  }

  /** One pass over the file serves all its topics. A sink that went back to its checkpoint needs another. */
  async #replay(log: ChangeLog): Promise<void> {
    while (!this.#context.signal.aborted) {
      const cursors = []
      /** By partition and topic: all before this offset is behind this pass. */
      const reached = new Map<string, number>()
      for (const [topic, { sink }] of this.#open) {
        for (const [partition, { next = 0 }] of (await this.#whenWanted(sink)) ?? []) {
          cursors.push(log.cursorAt(topic, partition, next))
          reached.set(`${partition} ${topic}`, next)
        }
      }
      if (!cursors.some(Boolean)) return
      for await (const { topic, run } of log.read(cursors)) {
        const id = `${run.partition} ${topic}`
        if (this.#context.signal.aborted) return
        if (!reached.has(id) || run.next <= reached.get(id)!) continue
        await this.#deliver(this.#open.get(topic)!.sink, run, reached.get(id)!)
        reached.set(id, run.next)
      }
    }
  }

  async #deliver(sink: RecordSink, run: RecordRun, reached: number): Promise<void> {
    for (;;) {
      const bookmark = (await this.#whenWanted(sink))?.get(run.partition)
      const next = bookmark?.next ?? 0
      if (!bookmark || next < reached || next >= run.next || sink.accept(sliceRun(run, bookmark.next))) return
    }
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
