import type { Services } from '../../connector/services.js'
import { SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { letterIdOf, type StoredLetter } from '../../pipeline/dead-letters.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { findTables } from '../shared/named-tables.js'
import { withResources } from '../shared/resources.js'
import { loaderFor, type Resources } from '../shared/topic-table.js'

/** Only a replay, a reset or another discard calls for another. */
const MAX_PLANS = 5

/** Without `partition`, `offset` or `file` it takes all of a table's letters. */
export interface DiscardRequest extends Partial<Pick<StoredLetter, 'partition' | 'offset' | 'file'>> {
  dryRun?: boolean
}

export type Discarded = Omit<StoredLetter, 'key' | 'value' | 'headers'>

async function chosen(loader: TableLoader, latest: string | undefined, request: DiscardRequest): Promise<Discarded[]> {
  const asked = (['partition', 'offset', 'file'] as const).filter((name) => request[name] !== undefined)
  const letters: Discarded[] = []
  for await (const { key: _key, value: _value, headers: _headers, ...letter } of loader.journal().letters(latest))
    if (!letter.settled && asked.every((name) => letter[name] === request[name])) letters.push(letter)
  if (asked.length && !letters.length) {
    const place = asked.map((name) => `${name} ${request[name]}`).join(', ')
    throw new SyncError(
      'FAILED',
      `${loader.name} has no dead letter with ${place}. See onelake-sync dead-letters list.`,
    )
  }
  for (const name of request.offset === undefined ? [] : (['file', 'partition'] as const)) {
    if (letters.some((letter) => letter[name] !== letters[0]![name]))
      throw new SyncError(
        'USAGE',
        `${loader.name} has dead letters at offset ${request.offset} of several ${name}s. Add --${name}.`,
      )
  }
  return letters
}

/** Takes letters off the list for good. It is a commit, so that a replay in flight cannot apply them after all. */
export async function discardLetters(
  { context }: Resources,
  loader: TableLoader,
  request: DiscardRequest,
): Promise<Discarded[]> {
  for (let plans = 0; plans < MAX_PLANS; plans++) {
    const { ledger } = (await loader.inspectOwn()).checkpoint ?? {}
    const letters = await retry(context, () => chosen(loader, ledger?.letters, request))
    if (request.dryRun || !letters.length) return letters
    const outcome = await loader.amend({
      verdicts: letters.map((letter) => ({ of: letterIdOf(letter), settled: 'discarded' })),
      async revise(now) {
        loader.checkOwner(now)
        if (!now.checkpoint)
          throw new SyncError(
            'FAILED',
            `${loader.name} is gone with its checkpoint. Its next load clears its dead letters.`,
          )
        return now.checkpoint.ledger?.amendment === ledger?.amendment ? {} : undefined
      },
    })
    if (outcome === 'applied') return letters
  }
  throw new SyncError(
    'FAILED',
    `The dead letters of ${loader.name} kept changing. Try again when no replay is running.`,
  )
}

export function discard(
  services: Services,
  name: string,
  request: DiscardRequest,
): Promise<{ table: string; letters: Discarded[] }> {
  return withResources(services, async (resources) => {
    const [table] = await findTables(resources, [name])
    const loader = loaderFor(resources, table!.settings)
    return { table: loader.name, letters: await discardLetters(resources, loader, request) }
  })
}
