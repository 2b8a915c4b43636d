import { isDeepStrictEqual } from 'node:util'
import pLimit from 'p-limit'
import { withConstants } from '../changes/staging/staged-rows.js'
import { type Batch, replacedBy, rowsOf } from '../core/batch.js'
import {
  type Checkpoint,
  firstCheckpoint,
  hasPositions,
  type Ledger,
  type Owner,
  type TableState,
} from '../core/checkpoint.js'
import { foldName } from '../core/column-names.js'
import type { Column } from '../core/column-types.js'
import type { ApplyOutcome, StagedBatch, TableStore, TextFilter } from '../core/destination.js'
import { SyncError } from '../core/errors.js'
import { getOrAdd } from '../core/once.js'
import type { Scope } from '../core/shaping.js'
import { qualifiedName, type TableSettings } from '../core/table.js'

/** Owns a shared table's checkpoint. No topic has spaces in its name. */
const SEVERAL = 'several inputs, with addColumns'

/** One input's rows in a shared table, and its checkpoint. */
type InputPart = NonNullable<Ledger['parts']>[number]

export const hasAddedColumns = ({ addColumns }: TableSettings): boolean => Object.keys(addColumns).length > 0

/** Names a table in logs, metrics and commands; or one input's part of it, as in `dbo.orders@north`. */
export const labelOf = ({ table, addColumns }: TableSettings): string =>
  [qualifiedName(table), ...Object.values(addColumns)].join('@')

/** Every input's checkpoint in a table's: its own, unless the table is shared. */
export function partsOf(whole: Checkpoint | undefined): InputPart[] {
  if (whole?.owner.input === SEVERAL) return whole.ledger?.parts ?? []
  return whole ? [{ scope: {}, checkpoint: whole }] : []
}

/** Any other that has the input's constants or its name is returned too, so that the fence stops the input. */
function findPart(whole: Checkpoint | undefined, { input, addColumns }: TableSettings): InputPart | undefined {
  const parts = partsOf(whole)
  return (
    parts.find(({ scope }) => isDeepStrictEqual(scope, addColumns)) ??
    parts.find(({ scope, checkpoint }) => checkpoint.owner.input === input || !Object.keys(scope).length)
  )
}

/** What a ledger says of the table's columns, which all inputs must know. */
function aboutColumns({ largeIntegers, spelledAs }: Ledger = {}): Ledger {
  return { ...(largeIntegers && { largeIntegers }), ...(spelledAs && { spelledAs }) }
}

/** A table as one input sees it. A shared one looks as if it had only that input's rows, and no added columns. */
export function stateFor(whole: TableState, settings: TableSettings): TableState {
  if (!hasAddedColumns(settings)) return whole
  const { checkpoint: stored } = whole
  const columns = whole.columns?.filter(({ name }) => !Object.hasOwn(settings.addColumns, name))
  if (!stored) return { ...whole, columns }
  const own =
    findPart(stored, settings)?.checkpoint ??
    firstCheckpoint({ connector: stored.owner.connector, input: settings.input })
  const ledger = { ...own.ledger, ...aboutColumns(stored.ledger) }
  return { ...whole, columns, checkpoint: Object.keys(ledger).length ? { ...own, ledger } : own }
}

/** The table itself. Its inputs in this process take turns, since each commit moves the one checkpoint. */
interface Whole {
  store: TableStore
  inTurn: ReturnType<typeof pLimit>
  /** Undefined when it must be read again. */
  state?: TableState
}

/** One input's part of a shared table. */
class TablePart implements TableStore {
  readonly followUp: TableStore['followUp']
  readonly warnings: TableStore['warnings']
  readonly purge: TableStore['purge']
  readonly #whole: Whole
  readonly #settings: TableSettings

  constructor(whole: Whole, settings: TableSettings) {
    const { store } = whole
    this.#whole = whole
    this.#settings = settings
    this.followUp = store.followUp?.bind(store)
    this.warnings = store.warnings?.bind(store)
    this.purge = store.purge?.bind(store)
  }

  inspect(): Promise<TableState> {
    const whole = this.#whole
    return whole.inTurn(async () => stateFor((whole.state = await whole.store.inspect()), this.#settings))
  }

  async stage(batch: Batch, loadId: string): Promise<StagedBatch> {
    const whole = this.#whole
    const scoped = this.#scoped(batch, await whole.inTurn(() => this.#wholeState()))
    const staged = await whole.store.stage(scoped, loadId)
    const apply = async (seen: TableState, next: Checkpoint): Promise<ApplyOutcome> => {
      const state = await this.#wholeState()
      const now = stateFor(state, this.#settings)
      if (seen.checkpoint && now.checkpoint?.version !== seen.checkpoint.version) return 'outrun'
      const facts = ({ checkpoint, columns }: TableState): unknown => [
        !checkpoint,
        columns,
        aboutColumns(checkpoint?.ledger),
      ]
      // Another input has changed the columns, so the batch must pass the fence again.
      if (!isDeepStrictEqual(facts(now), facts(seen))) return 'prepared'
      const checkpoint = this.#wholeAfter(state, next, batch)
      whole.state = undefined
      const outcome = await staged.apply(state, checkpoint)
      if (outcome === 'committed') whole.state = { ...state, checkpoint }
      return outcome
    }
    return { ...staged, apply: (seen, next) => whole.inTurn(() => apply(seen, next)) }
  }

  async explain(batch: Batch, _state: TableState, next: Checkpoint): Promise<string[]> {
    const state = await this.#wholeState()
    return this.#whole.store.explain(this.#scoped(batch, state), state, this.#wholeAfter(state, next, batch))
  }

  async exportRows(columns: Column[], localFile: string, only?: TextFilter): Promise<void> {
    return this.#whole.store.exportRows(columns, localFile, {
      ...only,
      ...this.#scopeIn(await this.#whole.inTurn(() => this.#wholeState())),
    })
  }

  afterCommit(): Promise<void> {
    return this.#whole.inTurn(() => this.#whole.store.afterCommit())
  }

  async #wholeState(): Promise<TableState> {
    return (this.#whole.state ??= await this.#whole.store.inspect())
  }

  /** The rows that the input has loaded so far, which a reset must find even if its constants have changed. */
  #scopeIn({ checkpoint }: TableState): Scope {
    return findPart(checkpoint, this.#settings)?.scope ?? this.#settings.addColumns
  }

  #scoped(batch: Batch, state: TableState): Batch {
    const { addColumns, input } = this.#settings
    const names = Object.keys(addColumns)
    const { columns, key, rows } = rowsOf(batch)
    const clash = columns.find(({ name }) => names.map(foldName).includes(foldName(name)))
    if (clash)
      throw new SyncError(
        'USAGE',
        `${input} has a column ${clash.name} of its own, and addColumns has one too. Rename one of them.`,
      )
    if (batch.kind === 'positions') return batch
    return {
      ...batch,
      scope: this.#scopeIn(state),
      columns: [...names.map((name): Column => ({ name, type: { kind: 'text' } })), ...columns],
      key: key.length ? [...key, ...names] : key,
      rows: rows && withConstants(rows, addColumns),
    }
  }

  #wholeAfter({ checkpoint: before }: TableState, next: Checkpoint, batch: Batch): Checkpoint {
    const own = findPart(before, this.#settings)
    const others = partsOf(before).filter(({ checkpoint }) => checkpoint !== own?.checkpoint)
    const isAnew = !own || replacedBy(batch) === 'all' || !hasPositions(own.checkpoint)
    const scope = isAnew ? this.#settings.addColumns : own.scope
    if (!Object.keys(scope).length) return next
    // `alter` changes the mode of one input after another.
    for (const other of next.ledger?.altering ? [] : others) this.#checkAlike(other, { scope, checkpoint: next })
    const { mode, key } =
      [...others.map(({ checkpoint }) => checkpoint.owner), next.owner].find((each) => each.mode) ?? {}
    const owner: Owner = {
      connector: next.owner.connector,
      input: SEVERAL,
      mode,
      key: key?.length ? [...key, ...Object.keys(scope)] : key,
    }
    const version = (before?.version ?? 0) + 1
    const loadedAtMicros = Math.max(next.loadedAtMicros, (before?.loadedAtMicros ?? 0) + 1)
    const parts = [...others, { scope, checkpoint: { ...next, loadedAtMicros } }]
    return { version, loadedAtMicros, owner, positions: {}, ledger: { ...aboutColumns(next.ledger), parts } }
  }

  #checkAlike(other: InputPart, own: InputPart): void {
    const describe = ({ scope, checkpoint: { owner } }: InputPart): string =>
      `mode ${owner.mode} and key (${[...owner.key!.toSorted(), ...Object.keys(scope).toSorted()].join(', ')})`
    const [a, b] = [other.checkpoint.owner, own.checkpoint.owner]
    if (!a.mode || !b.mode || describe(other) === describe(own)) return
    const table = qualifiedName(this.#settings.table)
    throw new SyncError(
      'KEY_CHANGED',
      `${a.input} fills ${table} with ${describe(other)}, but ${b.input} would with ${describe(own)}. Set the same mode, key and addColumns for both, or give one another name.`,
    )
  }
}

/** Lets inputs with `addColumns` share tables. Each loads, verifies and resets as if the table were its own. */
export class SharedTables {
  readonly #wholes = new Map<string, Whole>()

  storeFor(settings: TableSettings, open: () => TableStore): TableStore {
    if (!hasAddedColumns(settings)) return open()
    const whole = getOrAdd(this.#wholes, qualifiedName(settings.table), () => ({ store: open(), inTurn: pLimit(1) }))
    return new TablePart(whole, settings)
  }
}
