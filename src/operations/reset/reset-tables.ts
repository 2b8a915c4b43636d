import type { Services } from '../../connector/services.js'
import { SyncError } from '../../core/errors.js'
import { familiesOf, findTables } from '../shared/named-tables.js'
import { withResources } from '../shared/resources.js'
import { type PlannedReset, planFedReset, planTopicReset, type ResetRequest, type ResetResult } from './reset.js'

/** Resets the named tables, or with no names all of them. Each is checked before any is changed. */
export function resetTables(
  services: Services,
  names: string[],
  request: ResetRequest,
  onReset: (result: ResetResult) => unknown = () => {},
): Promise<ResetResult[]> {
  return withResources(services, async (resources) => {
    const found = familiesOf(await findTables(resources, names))
    // Only a topic has a gap or a place.
    const tables = names.length || !request.acceptGap ? found : found.filter(({ family }) => !family)
    const planned: PlannedReset[] = []
    const refusals: SyncError[] = []
    for (const { settings, family } of tables) {
      const planning = family
        ? planFedReset(resources, family, request)
        : planTopicReset(resources, settings.input, request, { isAlone: tables.length === 1 })
      await planning.then(
        (plan) => plan && planned.push(plan),
        (error: unknown) => (error instanceof SyncError ? refusals.push(error) : Promise.reject(error)),
      )
      resources.context.signal.throwIfAborted()
    }
    if (refusals.length && tables.length === 1) throw refusals[0]
    if (refusals.length)
      throw new SyncError('FAILED', ['No table was reset.', ...refusals.map(({ message }) => message)].join('\n'))
    for (const { results, commit } of planned) {
      if (!request.dryRun) await commit()
      for (const result of results) await onReset(result)
    }
    return planned.flatMap(({ results }) => results)
  })
}
