import { EventEmitter } from 'node:events'
import type { Context } from '../../core/context.js'
import { messageOf } from '../../core/errors.js'
import type { SyncEvents } from '../../core/events.js'
import type { Lake } from '../../core/lake.js'
import { onceItWorks } from '../../core/once.js'
import { redact } from '../../core/redaction.js'
import { retry } from '../../core/retry.js'
import type { Pipeline } from '../../pipeline/pipeline.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { progressOf, removeStopNote, type StopNote, writeStopNote } from '../shared/stop-notes.js'

function noteOf({ failure, hasState, state }: TableLoader, stoppedAtMs: number): StopNote {
  const { code, message } = failure!
  return { code, message: redact(message), stoppedAtMs, progress: hasState ? progressOf(state.checkpoint) : undefined }
}

/** Keeps the lake's notes in step with the tables that this process stops and opens. No load waits for it. */
export class StopRecorder {
  readonly #connector: string
  readonly #pipeline: Pipeline
  readonly #openLake: () => Promise<Lake>
  readonly #context: Context
  readonly #ending = new AbortController()
  readonly #opened = new WeakSet<TableLoader>()
  readonly #stopped = new Map<string, { loader: TableLoader; atMs: number }>()
  /** The last change to each table's note. They run in order, so a clearing never overtakes a stop. */
  readonly #changes = new Map<string, Promise<void>>()

  constructor(connector: string, pipeline: Pipeline, openLake: () => Promise<Lake>, context: Context) {
    this.#connector = connector
    this.#pipeline = pipeline
    this.#openLake = onceItWorks(openLake)
    this.#context = context
    context.events.on('opened', ({ table }) => this.#clear(table))
    context.events.on('resumed', ({ table }) => {
      for (const loader of this.#owned(table)) this.#opened.delete(loader)
    })
    context.events.on('stopped', ({ table }) => {
      const loader = this.#owned(table).find(({ failure }) => failure)
      if (loader) this.#stopped.set(table, { loader, atMs: context.clock.nowMs() })
      this.#record(table)
    })
    // Batches that were cut before a stop still load, which would make its note look out of date.
    context.events.on('loaded', ({ table }) => this.#record(table))
  }

  /** Waits for the changes under way, which are no longer retried. */
  async close(): Promise<void> {
    this.#ending.abort()
    await Promise.all(this.#changes.values())
  }

  #owned(table: string): TableLoader[] {
    return this.#pipeline.loaders.filter(({ name }) => name === table)
  }

  #record(table: string): void {
    const stopped = this.#stopped.get(table)
    if (!stopped?.loader.failure) return
    const note = noteOf(stopped.loader, stopped.atMs)
    this.#change(table, (lake) => writeStopNote(lake, this.#connector, table, note))
  }

  /** A table that opens is being tried again. If the cause is still there, it stops and is noted anew. */
  #clear(table: string): void {
    const owned = this.#owned(table)
    const fresh = owned.find((loader) => !this.#opened.has(loader))
    if (!fresh || owned.some(({ failure }) => failure)) return
    this.#opened.add(fresh)
    this.#stopped.delete(table)
    this.#change(table, (lake) => removeStopNote(lake, this.#connector, table))
  }

  #change(table: string, work: (lake: Lake) => Promise<void>): void {
    const attempt = async (): Promise<void> => work(await this.#openLake())
    // Its own events: a note that cannot be written is no outage of the loads.
    const context = { ...this.#context, events: new EventEmitter<SyncEvents>(), signal: this.#ending.signal }
    const change = Promise.resolve(this.#changes.get(table))
      .then(() => retry(context, attempt, table))
      .catch((error: unknown) =>
        this.#context.log.warn({ table }, `status may be wrong about whether ${table} is stopped: ${messageOf(error)}`),
      )
    this.#changes.set(table, change)
  }
}
