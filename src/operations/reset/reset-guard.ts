import type { TableState } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import { columnsNamed, namesOf } from '../../core/column-types.js'
import { messageOf, SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { quoteText } from '../../core/sql.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { hasOtherRows, isFormerRow } from '../shared/former-topic.js'
import { HeldOffsets } from '../shared/held-offsets.js'
import { loaderFor, type Resources, type TopicTable } from '../shared/topic-table.js'
import { copyTable } from '../shared/table-rows.js'
import { rangesOf, scan, spansFrom } from '../shared/topic-scan.js'
import { compareWithTopic } from '../verify/verify.js'
import { countOf, shapedAs, ScratchFolder } from '../shared/scratch-sql.js'

const TRACKING = [OWN.partition, OWN.offset, OWN.period, OWN.loadedAt]

/** Only our own columns say where a row came from. Of an adopted table that has none, any column gives the count. */
async function copyTracking(
  resources: Resources,
  loader: TableLoader,
  { columns = [] }: TableState,
  folder: ScratchFolder,
): Promise<string> {
  const tracking = columnsNamed(columns, namesOf(TRACKING))
  const any = columns.filter(({ type }) => type.kind !== 'other').slice(0, 1)
  return shapedAs(await copyTable(resources, loader.settings, tracking.length ? tracking : any, folder), TRACKING)
}

function refusal(table: string, loss: string, otherWay = ''): SyncError {
  return new SyncError(
    'FAILED',
    `${table} was not reset: ${loss}. Add --discard-rows to reset it all the same${otherWay}.`,
  )
}

const rowsOf = (count: number): string => `${count} of its rows`

/** By partition. The topic has these records only as they were before a user corrected them. */
function correctedOffsets({ context, loader }: TopicTable, { checkpoint }: TableState): Promise<Set<number>[]> {
  return retry(context, async () => {
    const offsets: Set<number>[] = []
    for await (const { isCorrected, partition, offset } of checkpoint ? loader.deadLetters(checkpoint) : [])
      if (isCorrected) (offsets[partition] ??= new Set()).add(offset)
    return offsets
  })
}

/** Throws if emptying the table and reading on from `starts` would lose something for good. */
export async function guardTopicRows(
  target: TopicTable,
  state: TableState,
  starts: Map<number, number>,
  isSameTopic: boolean,
): Promise<void> {
  const { loader, topic } = target
  const { checkpoint } = state
  const isWhole = await ScratchFolder.use(async (folder) => {
    const rows = await copyTracking(target, loader, state, folder)
    const ranges = isSameTopic ? await rangesOf(target) : []
    const spans = spansFrom(ranges, (partition) => starts.get(partition))
    const hasGap = ranges.some(({ partition, start }) => Number(checkpoint?.positions[partition]?.at ?? start) < start)
    const accept = isSameTopic ? hasGap && '--accept-gap' : '--accept-gap --from start'
    const otherWay = accept ? `, or ${accept} to keep the rows and read on` : ''
    const [held, corrected] = [new HeldOffsets(folder), await correctedOffsets(target, state)]
    for await (const run of scan(target, spans))
      for (let index = 0; index < run.count; index++)
        if (!corrected[run.partition]?.has(run.offsets[index]!)) held.add(run.partition, run.offsets[index]!)
    const former = checkpoint ? isFormerRow(checkpoint, 't') : 'FALSE'
    const lost = await countOf(`${held.marked(rows)} AS t WHERE NOT t._sync_read OR ${former}`)
    if (lost)
      throw refusal(loader.name, `${rowsOf(lost)} came from records that ${topic} would not supply again`, otherWay)
    return (
      !(await countOf(rows)) ||
      (!hasOtherRows(loader.settings, checkpoint) && held.count === ranges.reduce((sum, { end }) => sum + end, 0))
    )
  })
  if (isWhole || !checkpoint?.owner.key?.length) return

  // Each row's last record is there, but TOAST values and deleted rows draw on earlier ones.
  const asLoaded = loaderFor(target, { ...loader.settings, key: loader.settings.key && checkpoint.owner.key })
  const found = await compareWithTopic({ ...target, loader: asLoaded }, starts).catch((error: unknown) => {
    throw refusal(loader.name, `it is not certain that ${topic} would supply its values again (${messageOf(error)})`)
  })
  const lost = found ? found.rows.partly + found.rows.uncovered : 0
  if (lost) throw refusal(loader.name, `in ${rowsOf(lost)} are values that ${topic} would not supply again`)
}

/** Throws if the table has rows outside the periods that its source still has, or any rows if that is not known. */
export function guardPeriods(
  resources: Resources,
  loader: TableLoader,
  state: TableState,
  periods: string[] | undefined,
): Promise<void> {
  return ScratchFolder.use(async (folder) => {
    const rows = await copyTracking(resources, loader, state, folder)
    const isKept = `coalesce(list_contains([${(periods ?? []).map(quoteText).join(', ')}]::VARCHAR[], _period), FALSE)`
    const lost = await countOf(`${rows} WHERE NOT ${isKept}`)
    if (!lost) return
    if (periods) throw refusal(loader.name, `${rowsOf(lost)} came from periods that the feed no longer has`)
    throw refusal(loader.name, `its source cannot tell whether it would supply ${rowsOf(lost)} again`)
  })
}
