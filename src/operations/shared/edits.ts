// How a command changes a table's rows beside running instances, and how verify and replay learn of it.
import { copyFile } from 'node:fs/promises'
import { CONTROL, type Revision, type TableRows, type Verdict } from '../../core/batch.js'
import { type Checkpoint, type KeyEdit, type Ledger, offsetsOf, type TableState } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import { type Column, columnsNamed, namesOf } from '../../core/column-types.js'
import { SyncError } from '../../core/errors.js'
import { connectorFolder } from '../../core/lake.js'
import { newLoadId } from '../../core/load-id.js'
import { retry } from '../../core/retry.js'
import type { OffsetSpan, PartitionRange } from '../../core/source.js'
import { nameList, quoteText, timestampLiteral } from '../../core/sql.js'
import { StoredFormat } from '../../core/stored-format.js'
import { keyText } from '../../duckdb/key-text.js'
import { parquetFile } from '../../duckdb/parquet.js'
import { RULES } from '../../modes/rules.js'
import { keysTouchedBy } from '../verify/touched-keys.js'
import { readBatches, type Baseline } from './refold.js'
import { countOf, offsetOfPartition, type RowSet, sameIn, ScratchFolder, saveQuery } from './scratch-sql.js'
import { rangesOf, spansBetween } from './topic-scan.js'
import type { TopicTable } from './topic-table.js'

const EDITED_KEYS = new StoredFormat('list of edited keys')
const MAX_PLANS = 20

/** What a command has planned against one checkpoint. */
export interface Edit {
  rows: TableRows
  /**
   * The keys that it decides against what the topic says, as a relation with the key's columns and `_sync_removed`.
   * They are remembered for verify and replay, and the edit is planned again if a load changes one of them first.
   */
  decided?: { keys: string; asOfMicros: number }
  /** In place of `decided`: whether records that were loaded since the plan spoil it. */
  collides?(since: OffsetSpan[]): Promise<boolean>
  verdicts?: Verdict[]
  owner?: Checkpoint['owner']
  /** Its changes to the ledger of the checkpoint that it will follow. Undefined plans it again. */
  ledger?(checkpoint: Checkpoint): Ledger | undefined
}

export const keyColumnsOf = ({ checkpoint, columns = [] }: Baseline): Column[] =>
  columnsNamed(columns, checkpoint.owner.key ?? [])

/** Whether these records change any of the keys in a relation. */
export async function touchesKeys(
  target: TopicTable,
  baseline: Baseline,
  folder: ScratchFolder,
  { keys, columns = keyColumnsOf(baseline) }: { keys: string; columns?: Column[] },
  since: OffsetSpan[],
): Promise<boolean> {
  const key = baseline.checkpoint.owner.key!
  const touched = await keysTouchedBy(readBatches(target, baseline, { spans: since }), folder, key)
  const both = `${keys} AS k SEMI JOIN ${touched.relation(columns)} AS n ON ${sameIn(key, 'k', 'n')}`
  return touched.truncations.length > 0 || (await countOf(both)) > 0
}

const digestOf = (file: string, key: Column[]): string => `md5(${quoteText(file)} || ${keyText(key)})`

async function storeKeys(target: TopicTable, baseline: Baseline, folder: ScratchFolder, keys: string): Promise<string> {
  const { connector, context, destination } = target
  const file = `${connectorFolder(connector.name)}/edits/${newLoadId(context.clock.nowMs())}.parquet`
  const local = folder.newPath()
  const rows = `SELECT ${digestOf(file, keyColumnsOf(baseline))} AS digest, ${CONTROL.removed.name} AS removed FROM ${keys}`
  await saveQuery(async () => rows, local)
  await retry(context, () => destination.lake.publish(file, (draft) => copyFile(local, draft)))
  return file
}

/** An edit matters while the topic holds a record from before it. */
const stillMatters = ({ positions }: KeyEdit, ranges: PartitionRange[]): boolean =>
  ranges.some(({ partition, start }) => (positions[partition] ?? 0) > start)

/** One fenced commit. False if the table has changed in a way that calls for another plan. */
export async function commitEdit(
  target: TopicTable,
  baseline: Baseline,
  folder: ScratchFolder,
  { rows, decided, collides, verdicts, owner, ledger }: Edit,
): Promise<boolean> {
  const { context, destination, loader } = target
  const planned = baseline.checkpoint
  const isSpoiled = collides ?? (decided && ((since) => touchesKeys(target, baseline, folder, decided, since)))
  const file = decided && (await storeKeys(target, baseline, folder, decided.keys))
  let [checked, lapsed] = [planned, [] as KeyEdit[]]

  async function revise({ checkpoint }: TableState, _id: string, atMicros: number): Promise<Revision | undefined> {
    // Another command may have dealt with the same rows.
    if (!checkpoint || checkpoint.ledger?.amendment !== planned.ledger?.amendment) return undefined
    if (checkpoint.owner.mode !== planned.owner.mode) return undefined
    const ranges = await rangesOf(target)
    if (checkpoint.version !== checked.version && (await isSpoiled?.(spansBetween(checked, checkpoint, ranges))))
      return undefined
    checked = checkpoint
    const changes = ledger ? ledger(checkpoint) : {}
    if (changes && file) {
      const edits = checkpoint.ledger?.edits ?? []
      const positions = Object.fromEntries(offsetsOf(checkpoint))
      lapsed = edits.filter((edit) => !stillMatters(edit, ranges))
      const edit = { format: EDITED_KEYS.number, file, positions, atMicros, asOfMicros: decided.asOfMicros }
      changes.edits = [...edits.filter((each) => !lapsed.includes(each)), edit]
    }
    return changes && { owner, ledger: changes }
  }

  const isApplied = (await loader.amend({ ...rows, verdicts, revise })) === 'applied'
  // An attempt whose reply was lost may have committed, before another command's commit hid that.
  const isNamed = isApplied || loader.state.checkpoint?.ledger?.edits?.some((edit) => edit.file === file)
  for (const unused of isNamed ? (isApplied ? lapsed : []) : file ? [{ file }] : [])
    await retry(context, () => destination.lake.remove(unused.file))
  return isApplied
}

/**
 * Plans and commits until a plan holds, and returns that plan's result. A plan with no `edit` changes nothing.
 * Undefined if nothing has been loaded into the table.
 */
export async function editTable<Result>(
  target: TopicTable,
  plan: (baseline: Baseline, folder: ScratchFolder) => Promise<{ result?: Result; edit?: Edit }>,
  { dryRun = false } = {},
): Promise<Result | undefined> {
  const { loader } = target
  for (let plans = 0; plans < MAX_PLANS; plans++) {
    const { checkpoint, columns } = await loader.inspectOwn()
    if (!checkpoint?.owner.mode) return undefined
    const done = await ScratchFolder.use(async (folder) => {
      const { result, edit } = await plan({ checkpoint, columns }, folder)
      return (!edit || dryRun || (await commitEdit(target, { checkpoint, columns }, folder, edit))) && { result }
    })
    if (done) return done.result
  }
  const remedy = `Try again when it is quieter, or after onelake-sync pause FILE ${loader.name}.`
  throw new SyncError('FAILED', `The rows of ${loader.name} that this command concerns kept changing. ${remedy}`)
}

/** SQL that is true of a row whose place in the topic the table had passed when the edit `x` of `editedKeys` was made. */
export function isBeforeEdit({ ledger }: Checkpoint, alias: string): string {
  const cases = (ledger?.edits ?? []).map(
    ({ positions }, number) => `WHEN ${number} THEN ${offsetOfPartition(alias, Object.entries(positions))}`,
  )
  return cases.length ? `coalesce(${alias}._offset < CASE x._sync_edit ${cases.join(' ')} END, FALSE)` : 'FALSE'
}

/**
 * Those of the keys in `rows` that a command has decided, each once, with its latest edit: `_sync_edit` (its number),
 * `_sync_removed`, `_sync_at` and `_sync_as_of`. Undefined if there are no edits.
 */
export async function editedKeys(
  { context, destination, loader }: TopicTable,
  checkpoint: Checkpoint,
  folder: ScratchFolder,
  { rows, key }: { rows: string; key: Column[] },
): Promise<string | undefined> {
  const edits = checkpoint.ledger?.edits ?? []
  if (!edits.length || !key.length) return undefined
  const names = nameList(namesOf(key))
  const found: string[] = []
  for (const [number, { format, file, atMicros, asOfMicros }] of edits.entries()) {
    EDITED_KEYS.check(format)
    const keysIn = ([local]: string[]): Promise<string> =>
      folder.save(`SELECT ${names}, ${number} AS _sync_edit, _sync_removed,
          ${atMicros}::BIGINT AS _sync_at, ${asOfMicros}::BIGINT AS _sync_as_of
        FROM (SELECT ${names} FROM ${rows}) JOIN (FROM ${parquetFile(local!)} AS f(_sync_digest, _sync_removed))
          ON _sync_digest = ${digestOf(file, key)}`)
    found.push(`FROM ${await retry(context, () => destination.lake.withLocalFiles([file], keysIn), loader.name)}`)
  }
  return folder.save(
    `FROM (${found.join(' UNION ALL ')}) QUALIFY row_number() OVER (PARTITION BY ${names} ORDER BY _sync_edit DESC) = 1`,
  )
}

/** Rows for an edit that writes or deletes keys in the table's mode, as if the source had sent them at that time. */
export function asChanges(
  { checkpoint }: Baseline,
  { relation, columns }: RowSet,
  { isDelete, atMicros }: { isDelete: string; atMicros: number },
): TableRows {
  const { mode, key } = checkpoint.owner
  const time = timestampLiteral(atMicros)
  const query = `SELECT ${nameList(namesOf(columns))}, ${isDelete} AS ${CONTROL.removed.name}, ${isDelete} AS _deleted,
    ${time} AS _source_ts, ${time} AS _valid_from, NULL::TIMESTAMP AS _valid_to,
    TRUE AS ${CONTROL.first.name}, (row_number() OVER ())::INTEGER AS ${CONTROL.keyId.name} FROM ${relation}`
  return { mode, key: key!, columns: [...columns, OWN.sourceTime, ...RULES[mode!].columns], rows: async () => query }
}
