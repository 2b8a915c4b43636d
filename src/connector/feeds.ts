import { stat } from 'node:fs/promises'
import { posix } from 'node:path'
import { Cron } from 'croner'
import type { FeedSourceSettings } from '../config/feed.js'
import type { TableState } from '../core/checkpoint.js'
import { messageOf, SyncError } from '../core/errors.js'
import { connectorFolder, type Lake } from '../core/lake.js'
import { newLoadId } from '../core/load-id.js'
import { nextTickMs } from '../core/schedule.js'
import type { TableSettings } from '../core/table.js'
import { FeedFolder } from '../feeds/feed-folder.js'
import { FeedSource, inputsOf } from '../feeds/feed-source.js'
import { checkKeepIn, type FeedTable, feedTable, listedInputs } from '../feeds/feed-tables.js'
import { RequestLimiter } from '../feeds/http/request-limiter.js'
import { endedPeriods, NOT_READY, periodUrl } from '../feeds/http/exports.js'
import { fetchPage } from '../feeds/http/page-reader.js'
import { Vendor } from '../feeds/http/vendor.js'
import { Receipts } from '../feeds/receipts.js'
import { reportFailures } from '../feeds/webhook.js'
import type { Access } from './access.js'
import type { Check } from '../core/checks.js'

/** Between runs with no schedule. A local folder costs nothing to look at. */
const DEFAULT_EVERY_MS = { local: 1000, remote: 300_000 }

function checkTables({ connector }: Access, { url }: FeedSourceSettings): void {
  const tables = listedInputs(connector).map((input) => feedTable(connector, input))
  if (url && !tables.length) throw new SyncError('USAGE', 'A feed with a url needs tables, each with export or pages.')
  for (const { settings, options } of tables) {
    checkKeepIn(connector, settings)
    if ([options.export, options.pages].filter(Boolean).length === (url ? 1 : 0)) continue
    const rule = url
      ? 'needs either export or pages, since the feed has a url'
      : 'has export or pages, which need a feed with a url'
    throw new SyncError('USAGE', `Table ${settings.input} ${rule}.`)
  }
}

async function supplierOf(
  access: Access,
  settings: FeedSourceSettings,
  destinationLake: Lake,
): Promise<FeedFolder | Vendor> {
  const { connector, context, readSecret } = access
  checkTables(access, settings)
  if (settings.url) {
    // A run must end, to be reported, even in a connector that waits out its destination for ever.
    const bounded = { ...context, patienceMs: Math.min(context.patienceMs, connector.giveUpAfter) }
    return new Vendor(
      settings,
      readSecret,
      new RequestLimiter(settings.limits, destinationLake, connector.name, bounded),
      bounded,
    )
  }
  const steps = (settings.folder ?? '').split('/').filter(Boolean)
  const root = posix.join(settings.path || steps[0] === 'Files' ? '' : 'Files', ...steps).replace(/^\.$/, '')
  const folder = new FeedFolder(await access.lake(settings), root, settings.settle, context)
  if (settings.path && !(await stat(folder.location).catch(() => undefined))?.isDirectory())
    throw new SyncError('USAGE', `The feed's folder ${folder.location} does not exist. Check the source's path.`)
  return folder
}

function timetable(
  { connector }: Access,
  { schedule, timezone, path }: FeedSourceSettings,
): (nowMs: number) => number | undefined {
  const everyMs = connector.batch.every ?? DEFAULT_EVERY_MS[path && connector.destination.path ? 'local' : 'remote']
  if (!schedule) return (nowMs) => nextTickMs(everyMs, nowMs)
  try {
    const cron = new Cron(schedule, { timezone })
    if (!cron.nextRun()) throw new Error('it is never due')
    return (nowMs) => cron.nextRun(new Date(nowMs))?.getTime()
  } catch (error) {
    throw new SyncError('USAGE', `The feed's schedule or timezone is wrong: ${messageOf(error)}`, { cause: error })
  }
}

/** `through` stands between the feed and the lakes that it writes to. Requests to a vendor are counted all the same. */
export async function openFeedSource(
  access: Access,
  settings: FeedSourceSettings,
  destinationLake: Lake,
  through = (lake: Lake): Lake => lake,
): Promise<FeedSource> {
  const { connector, context } = access
  const { keepIn, onFailure: webhook } = settings
  return new FeedSource({
    connector,
    isScheduled: settings.schedule !== undefined,
    nextRunMs: timetable(access, settings),
    supplier: await supplierOf(access, settings, destinationLake),
    restrictedFolder: keepIn?.path,
    keepLake: through(keepIn ? await access.lake(keepIn) : destinationLake),
    destinationLake: through(destinationLake),
    onFailure: async (failures) => {
      if (webhook) await reportFailures(() => access.readSecret(webhook), connector.name, failures, context)
    },
    context,
  })
}

interface FeedTableFacts {
  settings: TableSettings
  /** The periods that the feed could load now. Absent for a paged API, which does not tell. */
  periods?(): Promise<string[]>
  /** How many of them are new or changed, given the table's checkpoint. */
  pending?(state: TableState): Promise<number>
}

/** Every table of the feed, child tables included. Nothing is loaded, and nothing is asked of a vendor's API. */
export async function feedTables(
  access: Access,
  settings: FeedSourceSettings,
  destinationLake: Lake,
): Promise<FeedTableFacts[]> {
  const { connector, context } = access
  const supplier = await supplierOf(access, settings, destinationLake)
  const tables = (await inputsOf({ connector, supplier })).map((input) => feedTable(connector, input))
  return tables.flatMap((table) => {
    const offered = async (): Promise<{ period: string; stamp?: string }[]> =>
      supplier instanceof FeedFolder
        ? supplier.listings({ input: table.settings.input, options: table.options })
        : endedPeriods(table.options.export!, context.clock.nowMs()).map(({ name }) => ({ period: name }))
    const facts = {
      periods: async () => (await offered()).map(({ period }) => period),
      async pending(state: TableState) {
        const receipts = await Receipts.of(state, destinationLake)
        const isLoaded = ({ period, stamp }: { period: string; stamp?: string }): boolean =>
          stamp ? receipts.get(period)?.stamp === stamp : receipts.get(period) !== undefined
        return (await offered()).filter((offer) => !isLoaded(offer)).length
      },
    }
    return [table, ...table.children].map((each) => ({ settings: each.settings, ...(!table.options.pages && facts) }))
  })
}

async function tryRequest(vendor: Vendor, { options }: FeedTable, nowMs: number): Promise<string> {
  if (options.pages)
    return `the first page has ${(await fetchPage(vendor, options.pages, options.records, {}))!.hashes.length} records`
  const latest = endedPeriods(options.export!, nowMs).at(-1)
  if (!latest) return 'no period has ended yet'
  const status = await vendor.get(periodUrl(vendor, options.export!.path, latest), async (answer) => answer.status, {
    expected: [204, ...NOT_READY],
  })
  return `${latest.name} ${NOT_READY.includes(status) ? `is not there (${status})` : 'is there'}`
}

export async function feedChecks(access: Access, settings: FeedSourceSettings): Promise<Check[]> {
  const { connector, context } = access
  const { keepIn, onFailure, schedule, url } = settings
  const supplier = async (): Promise<FeedFolder | Vendor> =>
    supplierOf(access, settings, await access.lake(connector.destination))
  const checks: Check[] = []
  const add = (name: string, run: Check['run']): void => void checks.push({ name, run })
  add('Feed', async () => {
    const inputs = await inputsOf({ connector, supplier: await supplier() })
    const found = `tables: ${inputs.join(', ') || 'none yet'}`
    // The folder of a misspelt table would load without its key or types.
    const absent = listedInputs(connector).filter((input) => !inputs.includes(input))
    return absent.length ? { warning: `${found}; no folder for ${absent.join(', ')}, which tables names` } : found
  })
  for (const input of url ? listedInputs(connector) : [])
    add(`Feed table ${input}`, async () =>
      tryRequest((await supplier()) as Vendor, feedTable(connector, input), context.clock.nowMs()),
    )
  if (keepIn)
    add("Feed's keepIn", async () => {
      const lake = await access.lake(keepIn)
      const probe = `${connectorFolder(connector.name)}/check-${newLoadId(context.clock.nowMs())}`
      await lake.write(probe, Buffer.from('check'))
      await lake.remove(probe)
      return `can write to ${lake.locate('Files')}`
    })
  if (schedule)
    add(
      "Feed's schedule",
      async () => `next run at ${new Date(timetable(access, settings)(context.clock.nowMs())!).toISOString()}`,
    )
  if (onFailure)
    add("Feed's onFailure", async () => {
      if (!/^https?:\/\//.test(await access.readSecret(onFailure)))
        throw new SyncError('USAGE', 'onFailure is not an http or https URL.')
      return 'is a URL; it was not called'
    })
  return checks
}
