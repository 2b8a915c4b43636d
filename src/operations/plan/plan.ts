import { syncTables } from '../../config/sync-tables.js'
import { tableSettings } from '../../config/table-settings.js'
import type { Services } from '../../connector/services.js'
import { type InputBatch, rowsOf } from '../../core/batch.js'
import type { TableState } from '../../core/checkpoint.js'
import { foldName, isOwnColumn } from '../../core/column-names.js'
import { ColumnRules } from '../../core/column-rules.js'
import { describeType } from '../../core/column-types.js'
import { asSyncError } from '../../core/errors.js'
import { type Mode, qualifiedName, type TableSettings } from '../../core/table.js'
import { checkNames, staleValuesWarning } from '../../shaping/applied-shaping.js'
import { labelOf } from '../../shaping/shared-table.js'
import { dryRunFeed } from '../dry-run/feeds.js'
import { firstBatch, topicsToLoad } from '../dry-run/topics.js'
import { SettingsGuard } from '../run/settings-guard.js'
import { findTables } from '../shared/named-tables.js'
import { mapSideBySide, withResources } from '../shared/resources.js'
import type { Resources } from '../shared/topic-table.js'

const SAMPLE_RECORDS = 100

/** What one input becomes. Null stands for what no record has settled yet. */
export interface TablePlan {
  input: string
  table: string
  mode: Mode | null
  key: string[] | null
  columns: { name: string; type: string }[]
  /** The names under `exclude`. With `included`, every column that is not listed there is left out too. */
  excluded: string[]
  included: string[] | null
  hashed: string[]
  where: string | null
  /** Why a run would not load it, such as another input that fills the same table. */
  problem: string | null
  warning: string | null
}

interface Sample {
  settings: TableSettings
  state?: TableState
  batch?: InputBatch
  error?: unknown
}

async function planOf({ settings, state = {}, batch, error }: Sample, guard: SettingsGuard): Promise<TablePlan> {
  const rows = batch && rowsOf(batch)
  const { owner } = state.checkpoint ?? {}
  const mode = rows?.mode ?? owner?.mode ?? settings.mode
  const key = rows?.key.length ? rows.key : (owner?.key ?? (mode === 'append' ? [] : settings.key))
  const added = Object.keys(settings.addColumns)
  const rules = new ColumnRules(settings)
  const found = [...(state.columns ?? []), ...(rows?.columns ?? [])].filter(
    ({ name }) => !isOwnColumn(name) && !rules.isColumnLeftOut(name),
  )
  const types = new Map([
    ...added.map((name) => [name, 'text'] as const),
    ...found.map(({ name, type }) => [name, describeType(type)] as const),
  ])
  const checkSettings = async (): Promise<void> =>
    batch && guard.confirm(settings, await checkNames(state, settings, batch))
  const failure = error ?? (await checkSettings().catch(asSyncError))
  const letter = !rows?.rows && !state.checkpoint ? batch?.deadLetters[0] : undefined
  return {
    input: settings.input,
    table: qualifiedName(settings.table),
    mode: mode ?? null,
    key: key?.length ? [...key, ...added] : (key ?? null),
    columns: [...types].map(([name, type]) => ({ name, type })),
    excluded: settings.exclude,
    included: settings.include ?? null,
    hashed: settings.hash,
    where: settings.where ?? null,
    problem: failure ? asSyncError(failure).message : null,
    warning:
      staleValuesWarning(state, settings) ?? (letter ? `Its first record cannot be read: ${letter.reason}.` : null),
  }
}

async function sampleTopics(resources: Resources): Promise<Sample[]> {
  if (!resources.log) return []
  const samples = await mapSideBySide(await topicsToLoad(resources), async (topic): Promise<Sample[]> => {
    const settings = { ...tableSettings(resources.connector, topic), maxRecords: SAMPLE_RECORDS }
    try {
      const { isTable, ...sample } = await firstBatch(resources, settings)
      return isTable ? [sample] : []
    } catch (error) {
      return [{ settings, error }]
    }
  })
  return samples.flat()
}

async function sampleFeed(resources: Resources): Promise<Sample[]> {
  const { services, connector, destination } = resources
  if (connector.source?.type !== 'feed') return []
  const samples: Sample[] = []
  const tables = await findTables(resources, [])
  await dryRunFeed(services, connector.source, destination, {
    planned: (load) => samples.push(load),
    wouldStop: (input, error) =>
      samples.push({ settings: tables.find(({ settings }) => settings.input === input)!.settings, error }),
  })
  return samples
}

/** Reads a few records of each input, and each table's checkpoint. It changes nothing. */
export function planTables(services: Services): Promise<TablePlan[]> {
  return withResources(services, async (resources) => {
    const { connector, context, destination } = resources
    const synced = syncTables(connector)
    const states = synced.length ? await destination.inspectTables(synced) : []
    const samples = [
      ...(await sampleTopics(resources)),
      ...(await sampleFeed(resources)),
      ...synced.map((settings, index) => ({ settings, state: states[index] })),
    ]
    context.signal.throwIfAborted()
    const guard = new SettingsGuard(services, destination)
    const plans = await Promise.all(samples.map((sample) => planOf(sample, guard)))
    const clash = (a: TableSettings, b: TableSettings): boolean => {
      const [one, other] = [a, b].map((each) => foldName(qualifiedName(each.table)))
      const areApart = labelOf(a) !== labelOf(b) && [a, b].every(({ addColumns }) => Object.keys(addColumns).length)
      return a.input !== b.input && one === other && !areApart
    }
    for (const [index, plan] of plans.entries()) {
      const rivals = samples
        .filter(({ settings }) => clash(samples[index]!.settings, settings))
        .map(({ settings }) => settings.input)
      if (rivals.length)
        plan.problem = `It clashes with ${rivals.join(' and ')}, which would fill ${plan.table} too. Give each a name of its own, or keep their keys apart with addColumns.`
    }
    return plans.sort((a, b) => a.table.localeCompare(b.table, 'en') || a.input.localeCompare(b.input, 'en'))
  })
}
