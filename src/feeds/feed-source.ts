import type { Connector } from '../config/connector.js'
import { ownOptions } from '../config/table-settings.js'
import { type Context, reportStop } from '../core/context.js'
import { asSyncError, SyncError } from '../core/errors.js'
import type { Lake } from '../core/lake.js'
import { sleepUntil } from '../core/schedule.js'
import { retry } from '../core/retry.js'
import { protectsValues } from '../core/shaping.js'
import type { Intake, Source } from '../core/source.js'
import { qualifiedName } from '../core/table.js'
import { FeedFolder } from './feed-folder.js'
import { checkKeepIn, type FeedTable, feedTable, listedInputs } from './feed-tables.js'
import { BadFile } from './files/feed-file.js'
import { availableExports } from './http/exports.js'
import { PageLoader } from './http/pages.js'
import type { Vendor } from './http/vendor.js'
import { KeptFiles } from './kept-files.js'
import type { TableRun } from './loading.js'
import { PeriodLoader } from './periods.js'
import type { Failure } from './webhook.js'

interface FeedDependencies {
  connector: Connector
  supplier: FeedFolder | Vendor
  keepLake: Lake
  /** Of a `keepIn` on this machine. */
  restrictedFolder: string | undefined
  destinationLake: Lake
  /** When the next run is due, if ever. */
  nextRunMs(nowMs: number): number | undefined
  isScheduled: boolean
  onFailure(failures: Failure[]): Promise<void>
  context: Context
}

type TableIntake = Pick<Intake, 'openTable'>

interface OpenTable {
  run: TableRun
  periods: PeriodLoader
  isOpen: boolean
}

export const inputsOf = async (connector: Connector, supplier: FeedFolder | Vendor): Promise<string[]> =>
  supplier instanceof FeedFolder ? supplier.inputs() : listedInputs(connector)

/** Once only, so that a feed with nothing new lets the warehouse sleep. */
async function readCheckpoints(table: OpenTable): Promise<void> {
  if (!table.isOpen) for (const { writer } of table.run.targets) await writer.open()
  table.isOpen = true
}

/** Loads what a vendor has, table by table, now and then again at each due time. */
export class FeedSource implements Source {
  readonly #deps: FeedDependencies
  readonly #tables = new Map<string, OpenTable>()
  /** By input: why its last run failed. With no schedule, runs are too many to report each. */
  readonly #failing = new Map<string, string>()

  constructor(deps: FeedDependencies) {
    this.#deps = deps
  }

  async run(intake: Intake, { once }: { once: boolean }): Promise<void> {
    const { context, nextRunMs } = this.#deps
    const { clock, signal } = context
    try {
      for (let isFirst = true; ; isFirst = false) {
        await this.#runOnce(intake, isFirst)
        if (once) return
        await sleepUntil(context, nextRunMs(clock.nowMs()) ?? Infinity)
      }
    } catch (error) {
      if (signal.aborted) return
      await this.#deps.onFailure([{ error: asSyncError(error) }])
      throw error
    }
  }

  /** Loads one table and its children while `wantsMore`. A failure is thrown, and not reported. */
  loadTable(intake: TableIntake, input: string, wantsMore: () => boolean): Promise<void> {
    return this.#load(this.#open(intake, feedTable(this.#deps.connector, input), wantsMore))
  }

  inputs(): Promise<string[]> {
    return inputsOf(this.#deps.connector, this.#deps.supplier)
  }

  async #runOnce(intake: Intake, isFirst: boolean): Promise<void> {
    const { connector, context, onFailure, supplier } = this.#deps
    const inputs = await this.inputs()
    for (const input of isFirst ? listedInputs(connector) : [])
      if (!inputs.includes(input)) context.log.warn({}, `The feed has no folder ${input} yet, though tables names it.`)
    const failures: Failure[] = []
    const loose = supplier instanceof FeedFolder ? await supplier.looseFiles(connector.tableDefaults) : []
    for (const input of [...inputs, ...loose]) {
      const failure = await this.#runTable(intake, input, loose.includes(input))
      if (failure) failures.push(failure)
    }
    if (failures.length) await onFailure(failures)
  }

  /** A table that failed is tried again by every later run, since a vendor's fault mends without a restart. */
  async #runTable(intake: Intake, input: string, isLooseFile: boolean): Promise<Failure | undefined> {
    const { connector, context } = this.#deps
    let table = this.#tables.get(input)
    try {
      if (isLooseFile)
        throw new BadFile(
          input,
          "it is in no table's folder. Move it into one, or list it under ignore in tableDefaults.",
        )
      table ??= this.#open(intake, feedTable(connector, input))
      await this.#load(table)
      // A writer that has stopped stays so.
      if (this.#failing.has(input)) await readCheckpoints(this.#open(intake, feedTable(connector, input)))
      this.#failing.delete(input)
      return undefined
    } catch (cause) {
      context.signal.throwIfAborted()
      const error = asSyncError(cause)
      if (error.code === 'PAUSED') return void context.log.warn({ code: error.code }, error.message)
      if (this.#failing.get(input) === error.message && !this.#deps.isScheduled) return undefined
      const name = table ? qualifiedName(table.run.parent.settings.table) : input
      if (table && !this.#failing.has(input)) table.run.parent.stop(error)
      else reportStop(context, name, error)
      this.#failing.set(input, error.message)
      return { table: name, error }
    }
  }

  #open(intake: TableIntake, { settings, options, children }: FeedTable, wantsMore = (): boolean => true): OpenTable {
    const { connector, context, destinationLake, keepLake, restrictedFolder } = this.#deps
    checkKeepIn(connector, settings)
    const parent = intake.openTable(settings)
    const run: TableRun = {
      connector: connector.name,
      parent,
      targets: [
        { writer: parent },
        ...children.map((child) => ({ writer: intake.openTable(child.settings), column: child.column })),
      ],
      options,
      named: ownOptions(connector, settings.input),
      kept: new KeptFiles(
        keepLake,
        connector.name,
        settings.input,
        protectsValues(settings) ? restrictedFolder : undefined,
      ),
      destinationLake,
      maxDeadLettersInARow: connector.deadLetters.maxInARow,
      wantsMore,
      context,
    }
    const table = { run, periods: new PeriodLoader(run), isOpen: false }
    this.#tables.set(settings.input, table)
    return table
  }

  /** Files from before `keepIn` was set still have the originals, and corrections need them. */
  async #checkFormerCopies({ connector, context, destinationLake, kept, parent }: TableRun): Promise<void> {
    const { supplier } = this.#deps
    const { input } = parent.settings
    const former = new KeptFiles(destinationLake, connector, input)
    const inUse = [kept.location, supplier instanceof FeedFolder && supplier.locate(input)]
    if (!protectsValues(parent.settings) || inUse.includes(former.location)) return
    if (await retry(context, () => former.isEmpty())) return
    throw new SyncError(
      'USAGE',
      `${former.location} still has files of ${input} as they came, with the values that it now leaves out or hashes. Move what is in it to ${kept.location}.`,
    )
  }

  async #load(table: OpenTable): Promise<void> {
    const { supplier } = this.#deps
    const { run, periods } = table
    if (!table.isOpen) await this.#checkFormerCopies(run)
    await readCheckpoints(table)
    if (supplier instanceof FeedFolder)
      await periods.load(await supplier.offers({ ...run, input: run.parent.settings.input }))
    else if (run.options.pages) await new PageLoader(run, supplier, run.options.pages).load()
    else await periods.load(availableExports(run, supplier, run.options.export!, await periods.loaded()))
  }
}
