import { SyncError } from '../core/errors.js'
import { retry } from '../core/retry.js'
import { isDataFile, naturalOrder } from './file-names.js'
import { BadFile, UnfinishedFile } from './files/text-part.js'
import { type KeptFile, loadKept, type Member, noRows, type TableRun } from './loading.js'
import { contentHash, dataFiles, type HashedFile, hashOfAll } from './manifest.js'
import { type Receipt, Receipts } from './receipts.js'

/** A period as its supplier has it now. */
export interface Offer {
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

interface Refusal {
  stamp: string | undefined
  error: unknown
  loadedPeriods: number
  untilMs: number
}

/** Before files that have not changed are read again, after a failure that is the table's and not theirs. */
const PAUSE_MS = 60_000
/** After this, a file that stops short is no longer taken to be on its way. */
const ABANDONED_AFTER_MS = 3_600_000

export const deliveryOf = (files: HashedFile[], stamp: string | undefined): Delivery => ({
  stamp: stamp ?? hashOfAll(files),
  hash: contentHash(files),
  names: dataFiles(files).map(({ name }) => name),
})

/** Loads one table's periods: each once, and again in place of itself when it has changed. */
export class PeriodLoader {
  readonly #run: TableRun
  /** By period, so that a file that cannot be loaded is not read again until it changes. */
  readonly #refused = new Map<string, Refusal>()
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
  async load(offers: Offer[]): Promise<void> {
    const { clock, log, signal } = this.#run.context
    const errors: BadFile[] = []
    for (const offer of offers.toSorted((a, b) => naturalOrder(a.period, b.period))) {
      signal.throwIfAborted()
      if (!this.#run.wantsMore()) break
      const known = this.#refused.get(offer.period)?.error
      const error = await this.#refusal(offer)
      const isOnItsWay = error instanceof UnfinishedFile && clock.nowMs() - (offer.modifiedMs ?? 0) < ABANDONED_AFTER_MS
      if (error && !isOnItsWay) errors.push(error)
      else if (error && error !== known) log.warn({ period: offer.period }, `${error.message} It waits for the rest.`)
    }
    if (errors.length)
      throw new SyncError(
        'FAILED',
        errors
          .slice(0, 10)
          .map(({ message }) => message)
          .join('\n'),
      )
  }

  async #refusal(offer: Offer): Promise<BadFile | undefined> {
    const { clock } = this.#run.context
    const { period, stamp } = offer
    // Another period may settle what this one left ambiguous.
    const loadedPeriods = (await this.#receiptsOf(this.#run.members[0]!)).count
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

  async #loadPeriod({ period, stamp, keep }: Offer): Promise<void> {
    const [first, ...others] = (await this.#allReceipts()).map((receipts) => receipts.get(period))
    const loaded = others.every((receipt) => receipt?.stamp === first?.stamp) ? first : undefined
    const delivery = stamp && loaded?.stamp === stamp ? undefined : await keep(loaded)
    if (!delivery) return
    // A child that a crash left behind lacks the receipt, and catches up from here on the next run.
    for (const member of this.#run.members) while ((await this.#loadInto(member, period, delivery)) === 'fenced');
  }

  async #loadInto(member: Member, period: string, { names, stamp, hash }: Delivery): Promise<'applied' | 'fenced'> {
    const { connector, context, destinationLake } = this.#run
    const { writer } = member
    const receipts = await this.#receiptsOf(member)
    const before = receipts.get(period)
    if (before?.stamp === stamp) return 'applied'
    let added: Awaited<ReturnType<Receipts['adding']>> | undefined
    const move = async (): Promise<NonNullable<typeof added>['span']> => {
      const owner = { connector, input: writer.settings.input }
      added = await retry(context, () => receipts.adding([period, { stamp, hash }], owner, context.clock.nowMs()))
      return added.span
    }
    const others = writer.settings.mode === 'upsert' ? receipts.periods.sort(naturalOrder) : []
    const older = others.filter((each) => naturalOrder(each, period) < 0)
    const newer = others.filter((each) => naturalOrder(each, period) > 0)
    const isOutOfTurn = newer.length > 0 || (before !== undefined && older.length > 0)
    const load = async (): Promise<'applied' | 'fenced'> => {
      const files = [
        // A key that a correction leaves out goes back to its row from an older period.
        ...(await this.#keptFiles(receipts, before ? older : [])),
        ...names.map((name) => ({ period, name })),
        // A child table has no row to show that a newer period emptied a key's cell.
        ...(await this.#keptFiles(receipts, member.column === undefined ? [] : newer)),
      ]
      return loadKept(
        this.#run,
        member,
        { files, period, conventions: receipts.conventions, isCorrection: before !== undefined },
        async () => ({
          kind: 'period',
          spans: [await move()],
          period,
          ...(isOutOfTurn && { newerPeriods: newer }),
        }),
      )
    }
    const outcome = await (before?.hash === hash ? writer.load(noRows(await move())) : load())
    const obsolete = outcome === 'applied' && added?.obsolete
    if (obsolete) await retry(context, () => destinationLake.remove(obsolete))
    return outcome
  }

  async #keptFiles(receipts: Receipts, periods: string[]): Promise<KeptFile[]> {
    const { context, kept } = this.#run
    const files: KeptFile[] = []
    for (const period of periods) {
      const names = await retry(context, () => kept.names(period, receipts.get(period)!.hash))
      files.push(
        ...names
          .filter(isDataFile)
          .sort(naturalOrder)
          .map((name) => ({ period, name })),
      )
    }
    return files
  }

  #allReceipts(): Promise<Receipts[]> {
    return Promise.all(this.#run.members.map((member) => this.#receiptsOf(member)))
  }

  async #receiptsOf({ writer: { state } }: Member): Promise<Receipts> {
    const { context, destinationLake } = this.#run
    if (!this.#receipts.has(state))
      this.#receipts.set(state, await retry(context, () => Receipts.of(state, destinationLake)))
    return this.#receipts.get(state)!
  }
}
