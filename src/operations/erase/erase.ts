import { randomBytes } from 'node:crypto'
import { Services } from '../../connector/services.js'
import { CONTROL, formerKeyColumn, type TableRows } from '../../core/batch.js'
import type { Checkpoint, ErasedKeys, Ledger } from '../../core/checkpoint.js'
import { SyncError } from '../../core/errors.js'
import { retry } from '../../core/retry.js'
import { quoteName, quoteText } from '../../core/sql.js'
import type { TableSettings } from '../../core/table.js'
import { withSession } from '../../duckdb/engine.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { checkShaping } from '../../shaping/applied-shaping.js'
import { digestIn, erasedCount } from '../../shaping/erased-keys.js'
import { HashKey } from '../../shaping/hash-key.js'
import { editKeptCopies } from '../shared/kept-copies.js'
import { findTables } from '../shared/named-tables.js'
import type { Baseline } from '../shared/refold.js'
import { withResources } from '../shared/resources.js'
import { countOf, ScratchFolder } from '../shared/scratch-sql.js'
import { copyTable } from '../shared/table-rows.js'
import { loaderFor, type Resources, topicTableOf } from '../shared/topic-table.js'
import { withoutKey } from './erase-letters.js'
import { columnFor, type ErasedKey, erasedKey, type KeyValues } from './erased-key.js'

/** They are in the checkpoint, which each load writes. */
const MOST_ERASED_KEYS = 50_000

export interface Erasure {
  table: string
  rows: number
  deadLetters: number
  /** Archived and staged files that were written anew. */
  files: number
}

async function remember(held: ErasedKeys | undefined, key: ErasedKey, settings: TableSettings): Promise<ErasedKeys> {
  const secret = held ? undefined : await settings.readHashKey?.()
  const erased = held ?? {
    salt: randomBytes(12).toString('hex'),
    hashKeyId: secret && new HashKey(secret).id,
    keys: [],
  }
  const [row] = await withSession(async (session) =>
    session.query(`SELECT ${(await digestIn(session, erased, settings))(key.columns)} AS digest FROM ${key.relation}`),
  )
  const columns = key.columns.map(({ name }) => name)
  const same = erased.keys.find((each) => String(each.columns) === String(columns))
  const digests = [...new Set([...(same?.digests ?? []), row!.digest!])].sort()
  return { ...erased, keys: [...erased.keys.filter((each) => each !== same), { columns, digests }] }
}

/** A delete that waits for the other half of its key change has its key in the checkpoint. */
function withoutHeldDelete({ owner, ledger }: Checkpoint, { texts }: ErasedKey): Ledger {
  const held = ledger?.keyChange?.heldDeletes ?? []
  const heldDeletes = held.filter(({ key }) => key.some((text, part) => text !== texts[owner.key![part]!]))
  return heldDeletes.length < held.length ? { keyChange: { ...ledger!.keyChange!, heldDeletes } } : {}
}

/** Deletes the key's rows and remembers it, in one commit. From then on no load can bring it back. */
async function commit(loader: TableLoader, key: ErasedKey): Promise<void> {
  const outcome = await loader.amend({
    // Whatever the table's mode, this removes every row that has the key.
    mode: 'upsert',
    key: key.columns.map(({ name }) => name),
    columns: key.columns,
    rows: async () => `SELECT *, TRUE AS ${CONTROL.removed.name} FROM ${key.relation}`,
    async revise(state) {
      loader.checkOwner(state)
      const { checkpoint } = state
      if (erasedCount(checkpoint) >= MOST_ERASED_KEYS)
        throw new SyncError(
          'UNSUPPORTED',
          `${loader.name} remembers ${MOST_ERASED_KEYS} erased keys, which is the most. Once its source no longer holds them, run onelake-sync reset FILE ${loader.name} --forget-erased.`,
        )
      if (!checkpoint) return undefined
      const erased = await remember(checkpoint.ledger?.erased, key, loader.settings)
      return { ledger: { erased, ...withoutHeldDelete(checkpoint, key) } }
    },
  })
  if (outcome === 'fenced')
    throw new SyncError('FAILED', `${loader.name} changed its columns meanwhile, and nothing was erased. Try again.`)
}

/** A shared table's files have the rows of all its inputs. A row whose key has changed also has its former one. */
async function withoutRowsOf(
  key: ErasedKey,
  tableKey: string[],
  { addColumns }: TableSettings,
  file: TableRows,
): Promise<TableRows | undefined> {
  const has = (name: string): boolean => file.columns.some((column) => column.name === name)
  if (!key.columns.every(({ name }) => has(name))) return undefined
  const constants = Object.entries(addColumns).flatMap(([name, value]) =>
    has(name) ? `${quoteName(name)} = ${quoteText(value)}` : [],
  )
  const meets = (test: string): string => `(${[`TRY(${test})`, ...constants].join(' AND ')}) IS TRUE`
  const former = key.columns.map((column) => formerKeyColumn(column, tableKey.indexOf(column.name)))
  const hasFormer = former.every(({ name }) => has(name))
  const [isOfKey, wasOfKey] = [meets(key.matches), hasFormer ? meets(key.matchesIn(former)) : 'FALSE']
  const query = await withSession(file.rows!)
  if (!(await countOf(`(${query}) WHERE ${isOfKey} OR ${wasOfKey}`))) return undefined
  const emptied = former.map(({ name }) => `CASE WHEN NOT (${wasOfKey}) THEN ${name} END AS ${name}`)
  const values = hasFormer ? `* REPLACE (${emptied.join(', ')})` : '*'
  return { ...file, rows: async () => `SELECT ${values} FROM (${query}) WHERE NOT (${isOfKey})` }
}

async function eraseFrom(
  resources: Resources,
  loader: TableLoader,
  baseline: Baseline,
  given: KeyValues,
  dryRun: boolean,
): Promise<Erasure> {
  const { context, destination } = resources
  const { settings, name: table } = loader
  const key = await erasedKey(given, baseline, settings)
  const rows = await ScratchFolder.use(async (folder) =>
    countOf(`${(await copyTable(resources, settings, key.columns, folder)).relation} WHERE ${key.matches}`),
  )
  if (!dryRun) await commit(loader, key)
  const target =
    resources.log && !settings.input.startsWith('sync:') ? topicTableOf(resources, settings.input) : undefined
  const copies = await editKeptCopies(resources, settings, baseline.checkpoint, {
    dryRun,
    letters: (letters) => withoutKey(letters, { target, baseline, key, given }),
    rows: (file) => withoutRowsOf(key, baseline.checkpoint.owner.key ?? [], settings, file),
  })
  if (!dryRun) await retry(context, async () => destination.table(settings).purge?.(), table)
  return { table, rows, ...copies }
}

/** Removes every trace of a key from a table and, in a feed, from its child tables. It can be run again after a crash. */
export function erase(
  services: Services,
  name: string,
  values: KeyValues,
  { dryRun = false } = {},
): Promise<Erasure[]> {
  const { connector, context } = services
  // The command's own staged file holds the key.
  const destination = { ...connector.destination, archive: false }
  return withResources(new Services({ ...connector, destination }, context), async (resources) => {
    const inputs = await findTables(resources, [name])
    const constants = Object.keys(inputs[0]!.settings.addColumns)
    const lacking = constants.find((constant) => !values.some(([column]) => column === constant))
    if (lacking && inputs.length > 1)
      throw new SyncError('USAGE', `Several inputs share ${name}, each with its own keys. Add --key ${lacking}=VALUE.`)
    const given = values.filter(([column]) => !constants.includes(column))
    if (!given.length)
      throw new SyncError('USAGE', `${constants.join(', ')} alone is no key. Add --key for the key's own columns.`)
    const isOfInput = ({ addColumns }: TableSettings): boolean =>
      values.every(([column, value]) => !constants.includes(column) || addColumns[column] === value)
    const erasures: Erasure[] = []
    for (const table of inputs.filter(({ settings }) => isOfInput(settings))) {
      for (const { settings } of table.family ?? [table]) {
        const loader = loaderFor(resources, settings)
        const state = await loader.inspect()
        loader.checkOwner(state)
        // A value that is hashed here and plain there would not be found.
        await checkShaping(state, settings)
        const { checkpoint, columns } = state
        const isNamed = settings.input === table.settings.input
        if (checkpoint && (isNamed || given.every(([column]) => columnFor(column, state, settings))))
          erasures.push(await eraseFrom(resources, loader, { checkpoint, columns }, given, dryRun))
      }
    }
    if (erasures.length) return erasures
    throw new SyncError(
      'FAILED',
      `Nothing has been loaded into ${name} for this key, so its types are not known. Erase it after the first load.`,
    )
  })
}
