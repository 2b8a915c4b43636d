import { posix } from 'node:path'
import type { Span } from '../core/checkpoint.js'
import { SyncError } from '../core/errors.js'
import { retry } from '../core/retry.js'
import type { LoadOutcome } from '../core/source.js'
import { qualifiedName } from '../core/table.js'
import { isDataFile, passedOver } from './file-names.js'
import { BadFile, UnfinishedFile } from './files/feed-file.js'
import { type KeptFile, loadKept, type TargetTable, noRows, type TableRun, withKeptBatch } from './loading.js'
import { contentHash, dataFiles, hashed, type HashedFile, hashOfAll } from './manifest.js'
import { inTimeOrder } from './period-names.js'
import { type Receipt, Receipts } from './receipts.js'
import { changesTypes, mistypedColumns, narrowable, narrowColumns } from './retyping.js'

/** A period as its supplier has it now. */
export interface AvailablePeriod {
  period: string
  /** See `Receipt`. Absent where only fetching tells. */
  stamp?: string
  /** When it last changed, if it may still be being written. */
  modifiedMs?: number
  /**
   * Puts the period in `KeptFiles`, unless it is as `loaded` says or is not there. Throws `UnfinishedFile` if it is not
   * whole.
   */
  keep(loaded: Receipt | undefined): Promise<Delivery | undefined>
}

export interface Delivery extends Receipt {
  /** Of its data files. */
  names: string[]
}

interface FailedPeriod {
  stamp: string | undefined
  error: unknown
  loadedPeriods: number
  untilMs: number
}

/** Before files that have not changed are read again, after a failure that is the table's and not theirs. */
const PAUSE_MS = 60_000
const SHOWN_ERRORS = 10
/** After this, a file that stops short is no longer taken to be on its way. */
const UPLOAD_PATIENCE_MS = 3_600_000

export const deliveryOf = (files: HashedFile[], stamp: string | undefined): Delivery => ({
  stamp: stamp ?? hashOfAll(files),
  hash: contentHash(files),
  names: dataFiles(files).map(({ name }) => name),
})

/** Loads one table's periods: each once, and again in place of itself when it has changed. */
export class PeriodLoader {
  readonly #run: TableRun
  /** By period, so that a file that cannot be loaded is not read again until it changes. */
  readonly #refused = new Map<string, FailedPeriod>()
  /** All the periods on offer, whose names may show how each other's dates are written. */
  #offered: string[] = []
  readonly #receipts = new WeakMap<object, Receipts>()

  constructor(run: TableRun) {
    this.#run = run
  }

  /** The periods that the parent and all its children have. */
  async loaded(): Promise<Set<string>> {
    const all = await this.#allReceipts()
    return new Set(all[0]!.periods.filter((period) => all.every((receipts) => receipts.get(period))))
  }

  /** Oldest first. A bad period does not hold up the others; it is thrown at the end. */
  async load(offers: AvailablePeriod[]): Promise<void> {
    const { clock, events, log, signal } = this.#run.context
    const errors: BadFile[] = []
    const byPeriod = new Map(offers.map((offer) => [offer.period, offer]))
    this.#offered = [...byPeriod.keys()]
    await this.#finishNarrowing()
    for (const period of inTimeOrder([...byPeriod.keys()], this.#run.options)) {
      const offer = byPeriod.get(period)!
      signal.throwIfAborted()
      if (!this.#run.wantsMore()) break
      const known = this.#refused.get(offer.period)?.error
      const error = await this.#refusal(offer)
      const isOnItsWay = error instanceof UnfinishedFile && clock.nowMs() - (offer.modifiedMs ?? 0) < UPLOAD_PATIENCE_MS
      if (error && !isOnItsWay) errors.push(error)
      else if (error && error !== known) {
        log.warn({ period }, `${error.message} It waits for the rest.`)
        events.emit('heldBack', { table: qualifiedName(this.#run.parent.settings.table), period })
      }
    }
    const shown = errors.slice(0, SHOWN_ERRORS).map(({ message }) => message)
    if (errors.length) throw new SyncError('FAILED', shown.join('\n'))
  }

  async #refusal(offer: AvailablePeriod): Promise<BadFile | undefined> {
    const { clock } = this.#run.context
    const { period, stamp } = offer
    // Another period may settle what this one left ambiguous.
    const loadedPeriods = (await this.#receiptsOf(this.#run.targets[0]!)).count
    let refusal = this.#refused.get(period)
    if (
      !stamp ||
      refusal?.stamp !== stamp ||
      refusal.loadedPeriods !== loadedPeriods ||
      refusal.untilMs <= clock.nowMs()
    ) {
      refusal = await this.#loadPeriod(offer).then(
        () => undefined,
        (error: unknown) => ({
          stamp,
          error,
          loadedPeriods,
          untilMs: error instanceof BadFile ? Infinity : clock.nowMs() + PAUSE_MS,
        }),
      )
    }
    if (!refusal) return void this.#refused.delete(period)
    this.#refused.set(period, refusal)
    if (refusal.error instanceof BadFile) return refusal.error
    throw refusal.error
  }

  async #loadPeriod({ period, stamp, keep }: AvailablePeriod): Promise<void> {
    const [first, ...others] = (await this.#allReceipts()).map((receipts) => receipts.get(period))
    const loaded = others.every((receipt) => receipt?.stamp === first?.stamp) ? first : undefined
    const delivery = stamp && loaded?.stamp === stamp ? undefined : await keep(loaded)
    if (!delivery) return
    // A child that a crash left behind lacks the receipt, and catches up from here on the next run.
    for (const target of this.#run.targets) while ((await this.#loadInto(target, period, delivery)) === 'fenced');
    await this.#finishNarrowing()
  }

  async #finishNarrowing(): Promise<void> {
    for (let receipts; (receipts = await this.#receiptsOf(this.#run.targets[0]!)).narrowing.length;)
      await narrowColumns(this.#run, receipts)
  }

  async #loadInto(target: TargetTable, period: string, { names, stamp, hash }: Delivery): Promise<LoadOutcome> {
    const { connector, context, destinationLake } = this.#run
    const { writer } = target
    await this.#finishNarrowing()
    const receipts = await this.#receiptsOf(target)
    const before = receipts.get(period)
    if (before?.stamp === stamp) return 'applied'
    let obsolete: string | undefined
    const move = async (types?: Parameters<Receipts['adding']>[3]): Promise<Span> => {
      const owner = { connector, input: writer.settings.input }
      const entry: Parameters<Receipts['adding']>[0] = [period, { stamp, hash }]
      const added = await retry(context, () => receipts.adding(entry, owner, context.clock.nowMs(), types))
      obsolete = added.obsolete
      return added.span
    }
    const load = async (): Promise<LoadOutcome> => {
      const own = this.#inOrder(names, `${writer.settings.input}/${period}`).map((name) => ({ period, name }))
      const reload = before && target.column === undefined && (await this.#reloadFor(receipts, period, own))
      const { files, newerPeriods } = reload
        ? { ...reload, newerPeriods: undefined }
        : await this.#withOtherPeriods(target, receipts, period, own)
      const replaced = reload ? undefined : period
      const { conventions, typedBy } = receipts
      return loadKept(
        this.#run,
        target,
        { files, period: replaced, conventions, retyped: reload ? reload.retyped : [] },
        async ({ columns, inferred }) => {
          const types = {
            ...(changesTypes(writer.state, columns) && { typedBy: [...new Set([...typedBy, period])] }),
            ...(reload && {
              narrowing: narrowable(columns, inferred).filter(({ name }) => reload.retyped.includes(name)),
            }),
          }
          return { kind: 'period', spans: [await move(types)], period: replaced, newerPeriods }
        },
      )
    }
    const outcome = await (before?.hash === hash ? writer.load(noRows(await move())) : load())
    if (outcome === 'applied' && obsolete) await retry(context, () => destinationLake.remove(obsolete!))
    return outcome
  }

  #inOrder(names: string[], label: string): string[] {
    const { options, parent } = this.#run
    return inTimeOrder(names, options, parent.settings.mode === 'upsert' ? label : undefined)
  }

  /** The loaded periods before this one, and after it. */
  #around(receipts: Receipts, period: string): [older: string[], newer: string[]] {
    const all = this.#inOrder([...new Set([...receipts.periods, ...this.#offered])], this.#run.parent.settings.input)
    const loaded = all.filter((each) => each === period || receipts.get(each))
    const index = loaded.indexOf(period)
    return [loaded.slice(0, index), loaded.slice(index + 1)]
  }

  /** A period's files, among those of other periods that may have a claim on its keys. */
  async #withOtherPeriods(
    { writer, column }: TargetTable,
    receipts: Receipts,
    period: string,
    own: KeptFile[],
  ): Promise<{ files: KeptFile[]; newerPeriods?: string[] }> {
    if (writer.settings.mode !== 'upsert') return { files: own }
    const [older, newer] = this.#around(receipts, period)
    // A key that a correction leaves out goes back to its row from an older period.
    const fallbacks = receipts.get(period) ? older : []
    // A child table has no row to show that a newer period emptied a key's cell, nor any table that `where` removed its key.
    const later = await this.#keptFiles(receipts, column === undefined && !writer.settings.where ? [] : newer)
    const files = [...(await this.#keptFiles(receipts, fallbacks)), ...own, ...later]
    return { files, newerPeriods: newer.length || fallbacks.length ? newer : undefined }
  }

  /** Every period's files, if a correction shows that its period gave columns a wrong type, and all are still kept. */
  async #reloadFor(
    receipts: Receipts,
    period: string,
    own: KeptFile[],
  ): Promise<{ files: KeptFile[]; retyped: string[] } | undefined> {
    const run = this.#run
    const mayBeMistyped = receipts.typedBy.includes(period) && !run.parent.settings.adopt
    if (!mayBeMistyped || !(await mistypedColumns(run, receipts, own)).length) return undefined
    // Read once as any correction is, so that what is no delivery is refused.
    await withKeptBatch(run, run.targets[0]!, { files: own, period, conventions: receipts.conventions }, async () => {})
    const [older, newer] = this.#around(receipts, period)
    const files: KeptFile[] = []
    for (const each of [...older, period, ...newer]) {
      const kept = each === period ? own : await this.#keptFiles(receipts, [each])
      if (each !== period && (await this.#hashOf(kept)) !== receipts.get(each)!.hash) return undefined
      files.push(...kept)
    }
    const retyped = await mistypedColumns(run, receipts, files)
    return retyped.length ? { files, retyped } : undefined
  }

  #hashOf(files: KeptFile[]): Promise<string> {
    const { context, kept } = this.#run
    const hashAll = (locals: string[]): Promise<HashedFile[]> =>
      Promise.all(files.map(({ name }, index) => hashed({ name, local: locals[index]! })))
    return retry(context, async () => contentHash(await kept.withLocalFiles(files, hashAll)))
  }

  async #keptFiles(receipts: Receipts, periods: string[]): Promise<KeptFile[]> {
    const { context, kept, options } = this.#run
    const isPassedOver = passedOver(options)
    const files: KeptFile[] = []
    for (const period of periods) {
      const names = await retry(context, () => kept.names(period, receipts.get(period)!.hash))
      const data = names.filter((name) => isDataFile(name) && !isPassedOver(posix.basename(name)))
      files.push(...inTimeOrder(data, options).map((name) => ({ period, name })))
    }
    return files
  }

  #allReceipts(): Promise<Receipts[]> {
    return Promise.all(this.#run.targets.map((target) => this.#receiptsOf(target)))
  }

  async #receiptsOf({ writer: { state } }: TargetTable): Promise<Receipts> {
    const { context, destinationLake } = this.#run
    if (!this.#receipts.has(state))
      this.#receipts.set(state, await retry(context, () => Receipts.of(state, destinationLake)))
    return this.#receipts.get(state)!
  }
}
