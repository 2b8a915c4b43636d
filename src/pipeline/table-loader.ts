import type { LimitFunction } from 'p-limit'
import type { Batch } from '../core/batch.js'
import { advance, firstCheckpoint } from '../core/checkpoint.js'
import type { Context } from '../core/context.js'
import type { Destination, StagedBatch, TableState, TableStore } from '../core/destination.js'
import { asSyncError, SyncError } from '../core/errors.js'
import { ABANDONED_AFTER_MS, newLoadId } from '../core/load-id.js'
import { retry } from '../core/retry.js'
import type { TableWriter } from '../core/source.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { storeDeadLetters } from './dead-letters.js'
import { checkOwnership, continuesFrom, ownerAfter, suits, wasApplied } from './fence.js'

/** Checkpoint, table, added columns and widenings are a step each; more than this is going in circles. */
const MAX_PREPARATIONS = 10

export interface LoaderParts {
  connector: string
  destination: Destination
  /** Bounds how many tables use the destination at once. A table holds no slot while it waits to retry. */
  slots: LimitFunction
  context: Context
}

/** One batch on its way, over however many attempts it takes. */
interface Load {
  id: string
  batch: Batch
  staged?: { batch: StagedBatch; atMs: number }
  lettersStored: boolean
}

/** The commit protocol for one table. */
export class TableLoader implements TableWriter {
  readonly settings: TableSettings
  readonly name: string
  state: TableState = {}
  /** Why the table stopped. */
  failure: SyncError | undefined
  readonly #parts: LoaderParts
  readonly #store: TableStore
  #isCurrent = false

  constructor(settings: TableSettings, parts: LoaderParts) {
    this.settings = settings
    this.name = qualifiedName(settings.table)
    this.#parts = parts
    this.#store = parts.destination.table(settings)
  }

  get forbiddenInNames(): RegExp | undefined {
    return this.#parts.destination.forbiddenInNames
  }

  async open(): Promise<TableState> {
    if (this.settings.mode) this.#parts.destination.checkMode?.(this.settings.mode, this.settings)
    await this.#persist(() => this.#refresh())
    return this.state
  }

  async load(batch: Batch): Promise<'applied' | 'fenced'> {
    if (batch.mode) this.#parts.destination.checkMode?.(batch.mode, this.settings)
    const load: Load = { id: newLoadId(this.#parts.context.clock.nowMs()), batch, lettersStored: false }
    let outcome: 'applied' | 'fenced' | undefined
    try {
      outcome = await this.#persist(() => this.#attempt(load))
      if (outcome === 'applied') this.#report(batch)
      return outcome
    } finally {
      await load.staged?.batch.discard(outcome === 'applied')
    }
  }

  stop(cause: unknown): void {
    if (this.failure) return
    const { events, log } = this.#parts.context
    const error = (this.failure = asSyncError(cause))
    log.error({ table: this.name, code: error.code }, `Stopped ${this.name}. ${error.message}`)
    events.emit('stopped', { table: this.name, error })
  }

  #persist<T>(step: () => Promise<T>): Promise<T> {
    const { context, slots } = this.#parts
    const unlessStopping = (): Promise<T> => {
      context.signal.throwIfAborted()
      return step()
    }
    return retry(context, () => slots(unlessStopping), this.name)
  }

  async #attempt(load: Load): Promise<'applied' | 'fenced'> {
    const { batch } = load
    const { connector, context } = this.#parts
    for (let preparations = 0; preparations < MAX_PREPARATIONS; preparations++) {
      if (!this.#isCurrent) await this.#refresh()
      const { state } = this
      if (wasApplied(state, batch, load.id)) return 'applied'
      if (!continuesFrom(state, batch) || !suits(state, batch)) return 'fenced'

      const staged = await this.#stage(load)
      const owner = ownerAfter(state, batch, connector, this.settings.input)
      const spans = batch.spans.map((span) => ({ ...span, to: span.to && { ...span.to, load: load.id } }))
      const next = advance(state.checkpoint ?? firstCheckpoint(owner), owner, spans, context.clock.nowMs())
      // Whatever happens short of a plain success, the checkpoint is read again and the fence applied again.
      this.#isCurrent = false
      const outcome = await staged.apply(state, next)
      if (outcome === 'outrun')
        throw new SyncError('WRITE_CONFLICT', `Another instance committed to ${this.name} first.`)
      if (outcome === 'committed') {
        this.state = { ...state, checkpoint: next }
        this.#isCurrent = true
        return 'applied'
      }
    }
    throw new SyncError(
      'FAILED',
      `Changes to the columns of ${this.name} do not show. Check that this identity may view its definition.`,
    )
  }

  /** Staged once, so that a conflict repeats only the short transaction; again only if a sweep could soon take it. */
  async #stage(load: Load): Promise<StagedBatch> {
    const { connector, context, destination } = this.#parts
    const nowMs = context.clock.nowMs()
    if (load.staged && nowMs - load.staged.atMs < ABANDONED_AFTER_MS / 2) return load.staged.batch
    await load.staged?.batch.discard(false)
    // Dead letters go first: once the checkpoint has passed a record, nothing reads it again.
    if (!load.lettersStored)
      await storeDeadLetters(destination.lake, connector, this.name, load.id, load.batch.deadLetters)
    load.lettersStored = true
    load.staged = { batch: await this.#store.stage(load.batch, newLoadId(nowMs)), atMs: nowMs }
    return load.staged.batch
  }

  async #refresh(): Promise<void> {
    this.state = await this.#store.inspect()
    checkOwnership(this.state, this.settings, this.#parts.connector)
    this.#isCurrent = true
  }

  #report({ tally }: Batch): void {
    const { clock, events, log } = this.#parts.context
    const { applied, skipped, deadLetters, rescued } = tally
    const table = this.name
    log.info({ table, applied, skipped, deadLetters }, `Loaded ${applied} records into ${table}`)
    if (deadLetters)
      log.warn(
        { table, deadLetters },
        `Kept ${deadLetters} records as dead letters. See onelake-sync dead-letters list.`,
      )
    if (rescued.size)
      log.warn(
        { table, rescued: Object.fromEntries(rescued) },
        'Some values did not fit their columns, and are in _rescued.',
      )
    events.emit('loaded', { table, tally, loadedAtMs: clock.nowMs() })
  }
}
