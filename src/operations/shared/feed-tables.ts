import type { FeedSourceSettings } from '../../config/feed.js'
import type { Access } from '../../connector/access.js'
import { supplierOf } from '../../connector/feeds.js'
import type { TableState } from '../../core/checkpoint.js'
import type { Lake } from '../../core/lake.js'
import type { TableSettings } from '../../core/table.js'
import { FeedFolder } from '../../feeds/feed-folder.js'
import { inputsOf } from '../../feeds/feed-source.js'
import { feedTable } from '../../feeds/feed-tables.js'
import { endedPeriods } from '../../feeds/http/exports.js'
import { Receipts } from '../../feeds/receipts.js'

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
  const tables = (await inputsOf(connector, supplier)).map((input) => feedTable(connector, input))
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
