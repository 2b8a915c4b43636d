import { posix } from 'node:path'
import { SyncError } from '../core/errors.js'
import type { Lake } from '../core/lake.js'
import { describeColumns, type SqlSession } from '../core/sql.js'
import { withSession } from '../duckdb/engine.js'
import { parquetFile } from '../duckdb/parquet.js'
import { type Action, type AddFile, parseAction, parseActions } from './actions.js'
import { checkpointPath, lakePath, lastCheckpointPath, logFolder } from './log-paths.js'

export interface CheckpointFiles {
  version: number
  paths: string[]
}

const KINDS = ['protocol', 'metaData', 'add', 'remove', 'txn', 'sidecar']
const CHECKPOINT_NAME = /^(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})|\.[\da-f-]{36})?\.(?:parquet|json)$/i

/** The checkpoint that `_last_checkpoint` points to. It is only a hint: it may be stale, or name files that are gone. */
export async function hintedCheckpoint(lake: Lake, table: string): Promise<CheckpointFiles | undefined> {
  const hint = await lake.read(lastCheckpointPath(table))
  if (!hint) return undefined
  const { version, parts, v2Checkpoint } = JSON.parse(hint.toString()) as {
    version: number
    parts?: number
    v2Checkpoint?: { path: string }
  }
  if (v2Checkpoint) return { version, paths: [`${logFolder(table)}/${posix.basename(v2Checkpoint.path)}`] }
  if (!parts) return { version, paths: [checkpointPath(table, version)] }
  const part = (_: unknown, index: number): string => checkpointPath(table, version, { number: index + 1, of: parts })
  return { version, paths: Array.from({ length: parts }, part) }
}

/** The latest checkpoint among a log's files that has all of its parts. */
export function latestCheckpoint(paths: string[]): CheckpointFiles | undefined {
  const partial = new Map<string, string[]>()
  let latest: CheckpointFiles | undefined
  for (const path of paths) {
    const [, version, parts] = CHECKPOINT_NAME.exec(posix.basename(path)) ?? []
    if (!version) continue
    const group = parts ? `${version} ${parts}` : path
    const found = [...(partial.get(group) ?? []), path]
    partial.set(group, found)
    if (found.length === Number(parts ?? 1) && Number(version) > (latest?.version ?? -1))
      latest = { version: Number(version), paths: found }
  }
  return latest
}

/** Drops the typed copies that a checkpoint may hold beside the text, whose long numbers JSON has rounded. */
function withoutTypedCopies(action: Action): Action {
  if (!action.add) return action
  const { stats_parsed: _, partitionValues_parsed: __, ...add } = action.add as AddFile & Record<string, unknown>
  return { add }
}

async function parquetActions(session: SqlSession, file: string): Promise<Action[]> {
  const relation = parquetFile(file)
  const columns = await describeColumns(session, relation)
  const selects = columns
    .filter(({ name }) => KINDS.includes(name))
    .map(({ name: kind, type }) => {
      const stats = kind === 'add' && type.includes('stats_parsed') ? 'to_json(t.add.stats_parsed)' : 'NULL'
      return `SELECT json_object('${kind}', t."${kind}") AS action, ${stats} AS stats FROM ${relation} AS t WHERE t."${kind}" IS NOT NULL`
    })
  const rows = await session.query(selects.join(' UNION ALL '))
  return rows.map((row) => {
    const action = withoutTypedCopies(parseAction(row.action!))
    if (action.add && row.stats) action.add.stats ??= row.stats
    return action
  })
}

async function fileActions(lake: Lake, path: string): Promise<Action[]> {
  function damaged(cause: unknown): never {
    const message = `The Delta checkpoint ${lake.locate(path)} is missing or damaged. Restore it.`
    throw new SyncError('FAILED', message, { cause })
  }
  if (!path.endsWith('.json'))
    return lake.withLocalFiles([path], ([file]) =>
      withSession((session) => parquetActions(session, file!)).catch(damaged),
    )
  const content = await lake.read(path)
  return parseActions(content ?? damaged(undefined), lake.locate(path))
}

/** All that a checkpoint holds, in its own files and in the sidecars that they name. */
export async function readCheckpoint(lake: Lake, table: string, { paths }: CheckpointFiles): Promise<Action[]> {
  const files: Action[][] = []
  for (const path of paths) files.push(await fileActions(lake, path))
  for (const { sidecar } of files.flat())
    if (sidecar) files.push(await fileActions(lake, lakePath(lake, `${logFolder(table)}/_sidecars`, sidecar.path)))
  return files.flat()
}
