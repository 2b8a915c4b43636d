import type { Services } from '../../connector/services.js'
import { OWN } from '../../core/column-names.js'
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
  const outcome = await loader.amend({
    columns: [OWN.rescued],
    async revise(state, _id, atMicros) {
      loader.checkOwner(state)
      if ((state.checkpoint?.ledger?.pausedAtMicros !== undefined) === isPaused) return undefined
      return { ledger: { pausedAtMicros: isPaused ? atMicros : undefined } }
    },
  })
  // Also when nothing changed, since an earlier command may have died before it told the instances.
  await announceReset(resources, loader.settings.input)
  return outcome === 'applied'
}

/** Pauses or resumes the named tables, or with no names all of them. */
export function pauseTables(services: Services, names: string[], isPaused: boolean): Promise<PauseResult[]> {
  return withResources(services, async (resources) => {
    const results: PauseResult[] = []
    for (const table of familiesOf(await findTables(resources, names))) {
      for (const { settings } of table.family ?? [table]) {
        const loader = loaderFor(resources, settings)
        results.push({ table: loader.name, isChanged: await setPaused(resources, loader, isPaused) })
      }
    }
    return results
  })
}
