import type { FeedSourceSettings } from '../../config/feed.js'
import type { Access } from '../../connector/access.js'
import { supplierOf, timetable } from '../../connector/feeds.js'
import type { Check } from '../../core/checks.js'
import { SyncError } from '../../core/errors.js'
import { connectorFolder } from '../../core/lake.js'
import { newLoadId } from '../../core/load-id.js'
import { FeedFolder } from '../../feeds/feed-folder.js'
import { inputsOf } from '../../feeds/feed-source.js'
import { type FeedTable, feedTable, listedInputs } from '../../feeds/feed-tables.js'
import { endedPeriods, NOT_READY, periodUrl } from '../../feeds/http/exports.js'
import { fetchPage } from '../../feeds/http/page-reader.js'
import { Vendor } from '../../feeds/http/vendor.js'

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
    const inputs = await inputsOf(connector, await supplier())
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
