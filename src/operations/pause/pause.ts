import type { Services } from '../../connector/services.js'
import { NO_TABLE_ROWS } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import { checkOwnership } from '../../pipeline/fence.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { familiesOf, findTables } from '../shared/named-tables.js'
import { announceReset } from '../shared/reset-notices.js'
import { withResources } from '../shared/resources.js'
import { loaderFor, type Resources } from '../shared/topic-table.js'

export interface PauseResult {
  table: string
  /** False if it was so already. */
  isChanged: boolean
}

/** The mark is in the checkpoint, so once this returns no instance can commit a load to a paused table. */
async function setPaused(resources: Resources, loader: TableLoader, isPaused: boolean): Promise<boolean> {
  const { connector } = resources
  const { input } = loader.settings
  const outcome = await loader.amend({
    ...NO_TABLE_ROWS,
    kind: 'amendment',
    columns: [OWN.rescued],
    async revise(state, _id, atMicros) {
      const { checkpoint } = state
      // A table is paused in order to change its mode, too.
      checkOwnership(state, { ...loader.settings, mode: undefined }, connector.name)
      if ((checkpoint?.ledger?.pausedAtMicros !== undefined) === isPaused) return undefined
      const owner = checkpoint?.owner ?? { connector: connector.name, input }
      return { owner, spans: [], ledger: { pausedAtMicros: isPaused ? atMicros : undefined } }
    },
  })
  // Also when nothing changed, since an earlier command may have died before it told the instances.
  await announceReset(resources, input)
  return outcome === 'applied'
}

/** Pauses or resumes the named tables, or with no names all of them. */
export function pauseTables(services: Services, names: string[], isPaused: boolean): Promise<PauseResult[]> {
  return withResources(services, async (resources) => {
    const results: PauseResult[] = []
    for (const table of familiesOf(await findTables(services, resources, names))) {
      for (const { settings } of table.family ?? [table]) {
        const loader = loaderFor(resources, settings)
        results.push({ table: loader.name, isChanged: await setPaused(resources, loader, isPaused) })
      }
    }
    return results
  })
}
