import { stat } from 'node:fs/promises'
import { posix } from 'node:path'
import { Cron } from 'croner'
import type { FeedSourceSettings } from '../config/feed.js'
import { withPatience } from '../core/context.js'
import { messageOf, SyncError } from '../core/errors.js'
import type { Lake } from '../core/lake.js'
import { nextTickMs } from '../core/schedule.js'
import { FeedFolder } from '../feeds/feed-folder.js'
import { FeedSource } from '../feeds/feed-source.js'
import { checkKeepIn, feedTable, listedInputs } from '../feeds/feed-tables.js'
import { RequestLimiter } from '../feeds/http/request-limiter.js'
import { Vendor } from '../feeds/http/vendor.js'
import { reportFailures } from '../feeds/webhook.js'
import type { Access } from './access.js'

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

export async function supplierOf(
  access: Access,
  settings: FeedSourceSettings,
  destinationLake: Lake,
): Promise<FeedFolder | Vendor> {
  const { connector, context, readSecret } = access
  checkTables(access, settings)
  if (settings.url) {
    // A run must end, to be reported, even in a connector that waits out its destination for ever.
    const bounded = withPatience(context, connector.giveUpAfter)
    const limiter = new RequestLimiter(settings.limits, destinationLake, connector.name, bounded)
    return new Vendor(settings, readSecret, limiter, bounded)
  }
  const steps = (settings.folder ?? '').split('/').filter(Boolean)
  const root = posix.join(settings.path || steps[0] === 'Files' ? '' : 'Files', ...steps).replace(/^\.$/, '')
  const folder = new FeedFolder(await access.lake(settings), root, settings.settle, context)
  if (settings.path && !(await stat(folder.location).catch(() => undefined))?.isDirectory())
    throw new SyncError('USAGE', `The feed's folder ${folder.location} does not exist. Check the source's path.`)
  return folder
}

export function timetable(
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
