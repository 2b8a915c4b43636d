import { isDeepStrictEqual } from 'node:util'
import type { LimitFunction } from 'p-limit'
import type { Batch } from '../core/batch.js'
import { advance, type Checkpoint, firstCheckpoint, type Ledger, type Owner, type Span } from '../core/checkpoint.js'
import { describeType } from '../core/column-types.js'
import type { Context } from '../core/context.js'
import type { Destination, StagedBatch, TableState, TableStore } from '../core/destination.js'
import { asSyncError, messageOf, SyncError } from '../core/errors.js'
import { ABANDONED_AFTER_MS, newLoadId } from '../core/load-id.js'
import { retry } from '../core/retry.js'
import type { TableWriter } from '../core/source.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { type Entry, Journal, markerFor, type Verdict } from './dead-letters.js'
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

/** What a commit changes in the checkpoint. */
export interface Revision {
  owner: Owner
  spans: readonly Span[]
  ledger?: Ledger
}

/** A reset or a replay: a commit that does not continue the input, and so brings a fence of its own. */
export interface Amendment {
  batch: Batch
  verdicts?: Verdict[]
  /** Asked before every attempt, with the checkpoint that it will compare. Undefined gives the amendment up. */
  revise(state: TableState, id: string, atMicros: number): Promise<Revision | undefined>
}

type Outcome = 'applied' | 'fenced'

/** One batch on its way, over however many attempts it takes. */
interface Load {
  id: string
  batch: Batch
  amendment?: Amendment
  staged?: { batch: StagedBatch; atMs: number }
  /** Whether it has an entry in the journal, once that is known. */
  hasEntry?: boolean
}

/** The commit protocol for one table. */
export class TableLoader implements TableWriter {
  readonly settings: TableSettings
  readonly name: string
  state: TableState = {}
  /** Whether `state` has been read at all. */
  hasState = false
  /** Why the table stopped. */
  failure: SyncError | undefined
  readonly #parts: LoaderParts
  readonly #store: TableStore
  #isCurrent = false
  /** The latest reset that the caller knows of. */
  #reset: string | undefined
  #unsuitedTo: TableState | undefined
  #confirmed: string | undefined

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
    this.#reset = this.state.checkpoint?.ledger?.reset
    this.#parts.context.events.emit('opened', { table: this.name })
    await this.#store.followUp?.()
    return this.state
  }

  /** Reads the table's state, whoever owns it, and changes nothing. */
  inspect(): Promise<TableState> {
    return this.#persist(() => this.#store.inspect())
  }

  /** The dead letters that `connector` kept for this table. */
  journal(connector = this.#parts.connector): Journal {
    return new Journal(this.#parts.destination.lake, connector, this.name)
  }

  async load(batch: Batch): Promise<Outcome> {
    if (batch.mode) this.#parts.destination.checkMode?.(batch.mode, this.settings)
    const outcome = await this.#commit(batch)
    if (outcome === 'fenced') this.#noteFenced(batch)
    else {
      this.#report(batch)
      // It may wait for an hour and retries by itself, so it holds no slot.
      await this.#store.followUp?.()
    }
    return outcome
  }

  amend(amendment: Amendment): Promise<Outcome> {
    this.#isCurrent = false
    return this.#commit(amendment.batch, amendment)
  }

  stop(cause: unknown): void {
    if (this.failure) return
    const { events, log } = this.#parts.context
    const error = (this.failure = asSyncError(cause))
    log.error({ table: this.name, code: error.code }, `Stopped ${this.name}. ${error.message}`)
    events.emit('stopped', { table: this.name, error })
  }

  /** After a reset, for a source that makes its own batches. One that it planned before is still fenced. */
  async restart(): Promise<void> {
    await this.#persist(() => this.#refresh())
    if (this.failure) this.#parts.context.events.emit('resumed', { table: this.name })
    this.failure = undefined
  }

  #noteFenced(batch: Batch): void {
    const isUnsuited = continuesFrom(this.state, batch, this.#reset)
    this.#reset = this.state.checkpoint?.ledger?.reset
    // Planning again from the same state would only make the same batch, for ever.
    if (isUnsuited && isDeepStrictEqual(this.#unsuitedTo, this.state)) {
      const types = batch.columns.map(({ name, type }) => `${name} ${describeType(type)}`).join(', ')
      throw new SyncError(
        'TYPE_CONFLICT',
        `The columns of ${this.name} cannot become these: ${types}. Rename or drop those that differ.`,
      )
    }
    this.#unsuitedTo = isUnsuited ? this.state : undefined
  }

  #persist<T>(step: () => Promise<T>): Promise<T> {
    const { context, slots } = this.#parts
    const unlessStopping = (): Promise<T> => {
      context.signal.throwIfAborted()
      return step()
    }
    return retry(context, () => slots(unlessStopping), this.name)
  }

  async #commit(batch: Batch, amendment?: Amendment): Promise<Outcome> {
    const { clock, log } = this.#parts.context
    const load: Load = { id: newLoadId(clock.nowMs()), batch, amendment }
    let outcome: Outcome | undefined
    try {
      outcome = await this.#persist(() => this.#attempt(load))
      return outcome
    } finally {
      await load.staged?.batch.discard(outcome === 'applied')
      if (outcome === 'fenced' && load.hasEntry) {
        const abandoned = this.journal().abandon(load.id)
        await abandoned.catch((error: unknown) => log.debug({}, `Left an unused file: ${messageOf(error)}`))
      }
    }
  }

  async #attempt(load: Load): Promise<Outcome> {
    for (let preparations = 0; preparations < MAX_PREPARATIONS; preparations++) {
      if (!this.#isCurrent) await this.#refresh(load.amendment)
      const { state } = this
      if (wasApplied(state, load.batch, load.id)) return 'applied'
      const next = await this.#checkpointAfter(load, state)
      if (!next) return 'fenced'

      const staged = await this.#stage(load)
      // Whatever happens short of a plain success, the checkpoint is read again and the fence applied again.
      this.#isCurrent = false
      const outcome = await staged.apply(state, next)
      if (outcome === 'outrun')
        throw new SyncError('WRITE_CONFLICT', `Another instance committed to ${this.name} first.`)
      if (outcome === 'committed') {
        this.state = { ...state, checkpoint: next }
        await this.#confirmLetters()
        this.#isCurrent = true
        return 'applied'
      }
    }
    throw new SyncError(
      'FAILED',
      `Changes to the columns of ${this.name} do not show. Check that this identity may view its definition.`,
    )
  }

  /** Undefined if the load is fenced. */
  async #checkpointAfter(load: Load, state: TableState): Promise<Checkpoint | undefined> {
    const { amendment, batch, id } = load
    const { connector, context } = this.#parts
    const previous = state.checkpoint ?? firstCheckpoint({ connector, input: this.settings.input })
    const decidedAtMs = context.clock.nowMs()
    const revision = amendment
      ? await amendment.revise(state, id, advance(previous, previous.owner, [], decidedAtMs).loadedAtMicros)
      : this.#continuation(state, batch)
    // An amendment's mode and key say how its own rows are written, not what the table is.
    if (!revision || !suits(state, amendment ? { ...batch, mode: undefined } : batch)) return undefined
    const spans = revision.spans.map((span) => ({ ...span, to: span.to && { ...span.to, load: id } }))
    const next = advance(previous, revision.owner, spans, decidedAtMs)
    const ledger: Ledger = { ...next.ledger, ...revision.ledger, ...(amendment && { amendment: id }) }
    if (batch.largeIntegers?.length)
      ledger.largeIntegers = [...new Set([...(ledger.largeIntegers ?? []), ...batch.largeIntegers])]
    // Letters can outlive a table that was dropped together with its checkpoint, or that another connector had.
    const isNew =
      previous.owner.connector !== connector || (!previous.ledger && !Object.keys(previous.positions).length)
    const restarts = (isNew || batch.replaces === 'all') && !(await this.journal().isEmpty())
    if ((await this.#storeEntry(load)) || restarts) ledger.letters = markerFor(id, next.loadedAtMicros, restarts)
    return Object.keys(ledger).length ? { ...next, ledger } : next
  }

  #continuation(state: TableState, batch: Batch): Revision | undefined {
    if (!continuesFrom(state, batch, this.#reset)) return undefined
    return { owner: ownerAfter(state, batch, this.#parts.connector, this.settings.input), spans: batch.spans }
  }

  /** Dead letters go first: once the checkpoint has passed a record, nothing reads it again. */
  async #storeEntry(load: Load): Promise<boolean> {
    if (load.hasEntry !== undefined) return load.hasEntry
    const { deadLetters, replaces } = load.batch
    const journal = this.journal()
    const entry: Entry = { letters: deadLetters, verdicts: load.amendment?.verdicts }
    if (typeof replaces === 'object' && !(await journal.isEmpty())) entry.replacedPeriod = replaces.period
    const hasEntry = Boolean(entry.letters.length || entry.verdicts?.length || entry.replacedPeriod)
    if (hasEntry) await journal.store(load.id, entry)
    return (load.hasEntry = hasEntry)
  }

  async #confirmLetters(): Promise<void> {
    const { checkpoint } = this.state
    const marker = checkpoint?.ledger?.letters
    if (!marker || marker === this.#confirmed) return
    await this.journal(checkpoint.owner.connector).confirm(marker)
    this.#confirmed = marker
  }

  /** Staged once, so that a conflict repeats only the short transaction; again only if a sweep could soon take it. */
  async #stage(load: Load): Promise<StagedBatch> {
    const nowMs = this.#parts.context.clock.nowMs()
    if (load.staged && nowMs - load.staged.atMs < ABANDONED_AFTER_MS / 2) return load.staged.batch
    await load.staged?.batch.discard(false)
    load.staged = { batch: await this.#store.stage(load.batch, newLoadId(nowMs)), atMs: nowMs }
    return load.staged.batch
  }

  async #refresh(amendment?: Amendment): Promise<void> {
    this.#isCurrent = false
    this.state = await this.#store.inspect()
    this.hasState = true
    if (!amendment) checkOwnership(this.state, this.settings, this.#parts.connector)
    await this.#confirmLetters()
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
