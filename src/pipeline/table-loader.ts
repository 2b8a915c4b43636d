import { isDeepStrictEqual } from 'node:util'
import pLimit from 'p-limit'
import type { ReadDocuments } from '../changes/mongo/document-updates.js'
import { type Amendment, type Batch, type InputBatch, NO_TABLE_ROWS, rowsOf } from '../core/batch.js'
import type { Checkpoint, TableState } from '../core/checkpoint.js'
import { describeType } from '../core/column-types.js'
import { type Context, reportStop } from '../core/context.js'
import type { Destination, StagedBatch, TableStore } from '../core/destination.js'
import { asSyncError, messageOf, SyncError } from '../core/errors.js'
import { ABANDONED_AFTER_MS, newLoadId } from '../core/load-id.js'
import { retry } from '../core/retry.js'
import type { LoadOutcome, TableWriter } from '../core/source.js'
import type { TableSettings } from '../core/table.js'
import { checkNames, staleValuesWarning } from '../shaping/applied-shaping.js'
import { erasedCount, erasureKey, withoutErased } from '../shaping/erased-keys.js'
import { labelOf } from '../shaping/shared-table.js'
import { Journal, markerFor, type StoredLetter } from './dead-letters.js'
import { continuesFrom, wasApplied } from './fence.js'
import { forgetStoredTables } from './former-names.js'
import { restartsJournal, storeEntry } from './journal-entry.js'
import { reportLoad } from './load-report.js'
import { nextCheckpoint, withLedger } from './next-checkpoint.js'
import { checkLoadable, checkMode, checkNotPaused, checkOwnership } from './ownership.js'
import { storedDocuments } from './stored-documents.js'

/** Checkpoint, table, added columns and widenings are a step each; more than this is going in circles. */
const MAX_PREPARATIONS = 10

export interface LoaderDependencies {
  connector: string
  destination: Destination
  /** Bounds how many tables use the destination at once. A table holds no slot while it waits to retry. */
  slots<T>(step: () => Promise<T>): Promise<T>
  context: Context
  /** Awaited before a table's rows are written. `unseen` are names in its shaping that only another table can have had. */
  confirmSettings?: (settings: TableSettings, unseen: string[]) => Promise<void>
}

/** One batch on its way, over however many attempts it takes. */
interface Load {
  id: string
  batch: Batch
  staged?: { batch: StagedBatch; atMs: number }
  /** Whether it has an entry in the journal, once that is known. */
  hasEntry?: boolean
  /** How many erased keys the checkpoint had when its files were written. */
  erased?: number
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
  readonly #deps: LoaderDependencies
  readonly #store: TableStore
  readonly #inTurn = pLimit(1)
  #isCurrent = false
  /** The latest reset that the caller knows of. */
  #reset: string | undefined
  #unsuitedTo: TableState | undefined
  #confirmed: string | undefined

  constructor(settings: TableSettings, deps: LoaderDependencies) {
    this.settings = settings
    this.name = labelOf(settings)
    this.#deps = deps
    this.#store = deps.destination.table(settings)
  }

  get forbiddenInNames(): RegExp | undefined {
    return this.#deps.destination.forbiddenInNames
  }

  async open(): Promise<TableState> {
    await this.#persist(() => this.#readAndConfirm({ asOwner: true }))
    this.#reset = this.state.checkpoint?.ledger?.reset
    const stale = staleValuesWarning(this.state, this.settings)
    if (stale) this.#deps.context.log.warn({ table: this.name }, stale)
    this.#deps.context.events.emit('opened', { table: this.name })
    await this.#store.followUp?.()
    return this.state
  }

  /** Reads the table's state, whoever owns it, and changes nothing. */
  inspect(): Promise<TableState> {
    return this.#persist(() => this.#store.inspect())
  }

  /** As `inspect`, for a command that may go on only if this connector loads the table as the settings say. */
  async inspectOwn(): Promise<TableState> {
    const state = await this.inspect()
    this.checkOwner(state)
    checkMode(state, this.settings)
    return state
  }

  /** Throws unless the table is this connector's and this input's, in whatever mode. */
  checkOwner(state: TableState): void {
    checkOwnership(state, this.settings, this.#deps.connector)
  }

  readonly readDocuments: ReadDocuments = (columns, ids) =>
    this.#persist(async () => storedDocuments(this.#store, columns, ids))

  /** The dead letters that `connector` kept for this table. */
  journal(connector = this.#deps.connector): Journal {
    return new Journal(this.#deps.destination.lake, connector, this.name)
  }

  /** The letters as of a checkpoint, settled ones too. */
  deadLetters({ owner, ledger }: Checkpoint): AsyncGenerator<StoredLetter> {
    return this.journal(owner.connector).letters(ledger?.letters)
  }

  async load(batch: InputBatch): Promise<LoadOutcome> {
    const unseen = await checkNames(this.state, this.settings, batch)
    await this.#deps.confirmSettings?.(this.settings, unseen)
    const outcome = await this.#inTurn(() => this.#commit(batch))
    if (outcome === 'fenced') this.#noteFenced(batch)
    else {
      reportLoad(this.#deps.context, this, batch)
      // It may wait for an hour and retries by itself, so it holds no slot.
      await this.#store.followUp?.()
    }
    return outcome
  }

  /** Runs `work` between two loads. */
  holdingLoads(work: () => Promise<void>): Promise<void> {
    return this.#inTurn(work)
  }

  /** Without rows, it changes only the checkpoint. */
  amend(amendment: Partial<Amendment> & Pick<Amendment, 'revise'>): Promise<LoadOutcome> {
    this.#isCurrent = false
    return this.#commit({ ...NO_TABLE_ROWS, ...amendment, kind: 'amendment' })
  }

  stop(cause: unknown): void {
    if (this.failure) return
    const { context } = this.#deps
    const error = (this.failure = asSyncError(cause))
    if (error.code === 'PAUSED') context.log.warn({ table: this.name, code: error.code }, error.message)
    else reportStop(context, this.name, error)
  }

  /** After a reset, for a source that makes its own batches. One that it planned before is still fenced. */
  async restart(): Promise<void> {
    await this.#persist(() => this.#readAndConfirm({ asOwner: true }))
    if (this.failure) this.#deps.context.events.emit('resumed', { table: this.name })
    this.failure = undefined
  }

  #noteFenced(batch: InputBatch): void {
    const isUnsuited = continuesFrom(this.state, batch, this.#reset)
    this.#reset = this.state.checkpoint?.ledger?.reset
    // Planning again from the same state would only make the same batch, for ever.
    if (isUnsuited && isDeepStrictEqual(this.#unsuitedTo, this.state)) {
      const types = rowsOf(batch)
        .columns.map(({ name, type }) => `${name} ${describeType(type)}`)
        .join(', ')
      throw new SyncError(
        'TYPE_CONFLICT',
        `The columns of ${this.name} cannot become these: ${types}. Rename or drop those that differ.`,
      )
    }
    this.#unsuitedTo = isUnsuited ? this.state : undefined
  }

  #persist<T>(step: () => Promise<T>): Promise<T> {
    const { context, slots } = this.#deps
    const unlessStopping = (): Promise<T> => {
      context.signal.throwIfAborted()
      return step()
    }
    return retry(context, () => slots(unlessStopping), this.name)
  }

  async #commit(batch: Batch): Promise<LoadOutcome> {
    const { clock, log } = this.#deps.context
    const load: Load = { id: newLoadId(clock.nowMs()), batch }
    let outcome: LoadOutcome | undefined
    try {
      outcome = await this.#persist(() => this.#attempt(load))
      return outcome
    } finally {
      await load.staged?.batch.discard(outcome === 'applied')
      if (outcome === 'applied') await this.#store.afterCommit()
      if (outcome === 'fenced' && load.hasEntry) {
        const abandoned = this.journal().abandon(load.id)
        await abandoned.catch((error: unknown) => log.debug({}, `Left an unused file: ${messageOf(error)}`))
      }
    }
  }

  /** The commit path: fence, dead letters, stage, apply. */
  async #attempt(load: Load): Promise<LoadOutcome> {
    const { batch, id } = load
    const { connector, context } = this.#deps
    for (let preparations = 0; preparations < MAX_PREPARATIONS; preparations++) {
      if (!this.#isCurrent) await this.#readAndConfirm({ asOwner: batch.kind !== 'amendment' })
      const { settings, state } = this
      if (wasApplied(state, batch, id)) return 'applied'
      const allowed = await nextCheckpoint(state, load, {
        connector,
        settings,
        reset: this.#reset,
        nowMs: context.clock.nowMs(),
      })
      // What it has written may hold a key that has been erased since.
      if (!allowed || (load.erased ??= erasedCount(state.checkpoint)) !== erasedCount(state.checkpoint)) return 'fenced'
      const next = await this.#storeDeadLetters(load, allowed)
      const staged = await this.#stage(load)
      // Whatever happens short of a plain success, the checkpoint is read again and the fence applied again.
      this.#isCurrent = false
      const outcome = await staged.apply(state, next)
      if (outcome === 'outrun')
        throw new SyncError('WRITE_CONFLICT', `Another instance committed to ${this.name} first.`)
      if (outcome === 'committed') {
        this.state = { ...state, checkpoint: next }
        await this.#confirmDeadLetters()
        return 'applied'
      }
    }
    throw new SyncError(
      'FAILED',
      `Changes to the columns of ${this.name} do not show. Check that this identity may view its definition.`,
    )
  }

  /** Dead letters go first: once the checkpoint has passed a record, nothing reads it again. Returns `next`, naming them. */
  async #storeDeadLetters(load: Load, next: Checkpoint): Promise<Checkpoint> {
    const { batch, id } = load
    const journal = this.journal()
    load.hasEntry ??= await storeEntry(journal, load, this)
    const restarts = await restartsJournal(journal, batch, this.state, this.#deps.connector)
    return load.hasEntry || restarts
      ? withLedger(next, { letters: markerFor(id, next.loadedAtMicros, restarts) })
      : next
  }

  /** Writes the marker that the checkpoint names. Only then may anyone commit over it, so only then is `state` current. */
  async #confirmDeadLetters(): Promise<void> {
    const { checkpoint } = this.state
    const marker = checkpoint?.ledger?.letters
    if (marker && marker !== this.#confirmed) await this.journal(checkpoint.owner.connector).confirm(marker)
    this.#confirmed = marker
    this.#isCurrent = true
  }

  /** Staged once, so that a conflict repeats only the short transaction; again only if a sweep could soon take it. */
  async #stage(load: Load): Promise<StagedBatch> {
    const nowMs = this.#deps.context.clock.nowMs()
    if (load.staged && nowMs - load.staged.atMs < ABANDONED_AFTER_MS / 2) return load.staged.batch
    await load.staged?.batch.discard(false)
    load.staged = {
      batch: await this.#store.stage(withoutErased(load.batch, this.state.checkpoint, this.settings), newLoadId(nowMs)),
      atMs: nowMs,
    }
    return load.staged.batch
  }

  async #readAndConfirm({ asOwner }: { asOwner: boolean }): Promise<void> {
    this.#isCurrent = false
    const hadCheckpoint = this.state.checkpoint !== undefined
    this.state = await this.#store.inspect()
    if (hadCheckpoint && !this.state.checkpoint) forgetStoredTables(this.#deps.destination)
    this.hasState = true
    if (asOwner) {
      const { connector, destination } = this.#deps
      checkNotPaused(this.state, this.settings)
      await checkLoadable(destination, connector, this.settings, this.state)
      await erasureKey(this.state.checkpoint?.ledger?.erased ?? {}, this.settings)
    }
    await this.#confirmDeadLetters()
  }
}
