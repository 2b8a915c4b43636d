import type { Services } from '../../connector/services.js'
import { hasPositions, type Ledger } from '../../core/checkpoint.js'
import { SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { type Mode, qualifiedName, type TableSettings } from '../../core/table.js'
import { formerTable } from '../../pipeline/former-names.js'
import { checkOwnership } from '../../pipeline/ownership.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { partsOf } from '../../shaping/shared-table.js'
import { removeOriginals } from '../shared/kept-copies.js'
import { updateWatermark } from '../shared/watermarks.js'
import { findTables } from '../shared/named-tables.js'
import { announceReset } from '../shared/reset-notices.js'
import { withResources } from '../shared/resources.js'
import { loaderFor, type Resources } from '../shared/topic-table.js'
import { checkChildren } from './child-tables.js'
import { differencesOf, type StoredState } from './differences.js'
import { foreignColumns } from './other-mode.js'
import { type Alteration, checkRewrite, rewrite } from './rewrite.js'

export interface Altered {
  table: string
  formerName?: string
  modes?: [from: Mode, to: Mode]
  removed: string[]
  protected: string[]
  /** An earlier `alter` had been cut short. */
  wasUnfinished?: boolean
}

const hasLoaded = ({ checkpoint, columns }: Partial<StoredState>): boolean =>
  columns !== undefined && hasPositions(checkpoint)

const needsRewrite = ({ from, to, differences: { becomes, removed, protected: hidden } }: Alteration): boolean =>
  from !== to || becomes !== undefined || removed.length + hidden.length > 0

/** Undefined if nothing has been loaded from the input. */
async function plan(resources: Resources, settings: TableSettings): Promise<Alteration | undefined> {
  const { connector, context, destination } = resources
  const to = loaderFor(resources, settings)
  const held = await to.inspect()
  const former = hasLoaded(held)
    ? undefined
    : await retry(context, () => formerTable(destination, connector.name, settings))
  checkOwnership(held, { ...settings, adopt: settings.adopt && !former }, connector.name)
  const from = former ? loaderFor(resources, { ...settings, table: former.table }) : to
  const found = former ? await from.inspect() : held
  if (!hasLoaded(found)) return undefined
  const state = found as StoredState
  return { from, to, state, differences: await differencesOf(state, settings, connector.name) }
}

async function amendLedger(
  resources: Resources,
  loader: TableLoader,
  change: (ledger: Ledger, atMicros: number) => Ledger,
): Promise<void> {
  await loader.amend({
    revise: async ({ checkpoint }, _id, atMicros) =>
      checkpoint && { ledger: change(checkpoint.ledger ?? {}, atMicros) },
  })
  await announceReset(resources, loader.settings.input)
}

const paused = ({ altering, pausedAtMicros }: Ledger, atMicros: number): Ledger => ({
  pausedAtMicros: pausedAtMicros ?? atMicros,
  altering: altering ?? { columns: [], removed: [], keepsPause: pausedAtMicros !== undefined },
})

const resumed = ({ altering, pausedAtMicros }: Ledger): Ledger => ({
  pausedAtMicros: altering?.keepsPause ? pausedAtMicros : undefined,
  altering: undefined,
})

/** Drops the table that this one was made from, once every input that it had has left it. */
async function dropFormer(
  resources: Resources,
  loader: TableLoader,
  inputs: string[],
  { formerNames }: Ledger,
): Promise<void> {
  const { connector, context, destination } = resources
  const { table } = formerNames?.at(-1) ?? loader.settings
  if (qualifiedName(table) === qualifiedName(loader.settings.table)) return
  const former = loaderFor(resources, { ...loader.settings, table })
  const whole = await loaderFor(resources, { ...former.settings, addColumns: {} }).inspect()
  const parts = partsOf(whole.checkpoint).map(({ checkpoint }) => checkpoint)
  // By now the name may be that of another table.
  if (
    parts.some(
      ({ owner, ledger }) => owner.connector !== connector.name || !inputs.includes(owner.input) || !ledger?.altering,
    )
  )
    return
  await retry(context, () => former.journal().remove())
  await updateWatermark(resources, former.settings, { isGone: true })
  if (parts.length) await retry(context, () => destination.dropTable(table))
}

/** What follows the rows' commit. Each step can be taken again. */
async function finish(resources: Resources, loader: TableLoader, inputs: string[]): Promise<void> {
  const { context, destination } = resources
  const { settings } = loader
  const { checkpoint, columns = [] } = await loader.inspect()
  const ledger = checkpoint?.ledger
  if (!checkpoint || !ledger?.altering) return
  const { columns: hidden, removed, isRewritten } = ledger.altering
  const unused = isRewritten && checkpoint.owner.mode ? [...removed, ...foreignColumns(checkpoint.owner.mode)] : []
  const dropped = columns.map(({ name }) => name).filter((name) => unused.includes(name))
  if (dropped.length) await retry(context, () => destination.dropColumns(settings.table, dropped))
  await dropFormer(resources, loader, inputs, ledger)
  if (hidden.length) await removeOriginals(resources, settings, checkpoint, hidden)
  await amendLedger(resources, loader, resumed)
  await updateWatermark(resources, settings)
}

function describe({ from, to, state, differences: { becomes, ...columns } }: Alteration): Altered {
  const { ledger, owner } = state.checkpoint
  return {
    table: to.name,
    ...(from !== to && { formerName: from.name }),
    ...(becomes && { modes: [owner.mode!, becomes.mode] }),
    ...columns,
    ...(ledger?.altering && { wasUnfinished: true }),
  }
}

/**
 * Brings a stored table in line with the connector file: its name, its mode, and what is newly left out or hashed.
 * The table is paused meanwhile. After a crash it stays so, and the same command finishes the work.
 */
export function alter(services: Services, name: string, { dryRun = false } = {}): Promise<Altered[]> {
  return withResources(services, async (resources) => {
    const named = await findTables(resources, [name])
    // Columns are dropped for all of a shared table's inputs, whichever was named.
    const tables = await findTables(resources, [qualifiedName(named[0]!.settings.table)])
    const inputs = new Map(
      tables.flatMap((table) => table.family ?? [table]).map(({ settings }) => [settings.input, settings]),
    )
    const planned: Alteration[] = []
    for (const settings of inputs.values()) {
      const alteration = await plan(resources, settings)
      if (alteration) planned.push(alteration)
    }
    if (!planned.length)
      throw new SyncError('FAILED', `Nothing has been loaded into ${name}, under this name or another.`)
    const changing = planned.filter(needsRewrite)
    for (const alteration of changing) {
      checkChildren(resources, alteration)
      await checkRewrite(resources, alteration)
    }
    if (dryRun) return planned.map(describe)

    for (const { from } of changing) await amendLedger(resources, from, paused)
    for (const { to } of changing) {
      // Loads may have come before the pause.
      const alteration = await plan(resources, to.settings)
      if (!alteration || !(await rewrite(resources, alteration)))
        throw new SyncError(
          'FAILED',
          `Another command changed ${to.name} meanwhile. It is paused: run onelake-sync alter again.`,
        )
    }
    for (const { to } of planned) await finish(resources, to, [...inputs.keys()])
    return planned.map(describe)
  })
}
