import { nameList, type SqlSession } from '../../core/sql.js'
import type { Action } from '../../delta/actions.js'
import { writeChangeFile } from '../../delta/data-file.js'
import type { DeltaWriter } from '../../delta/delta-writer.js'
import { FILE_AND_ROW } from '../../delta/placed-rows.js'

interface Change {
  /** Queries for the rows that a commit takes out and those that it writes. A row that was changed in place has its PLACE in both. */
  before: string
  after: string
  /** The columns that tell which row a new one replaces, if any do. */
  identity: string[]
}

/** Writes a commit's entries in the change data feed. A row that goes and one that takes its place are an update. */
export async function writeChangeData(
  session: SqlSession,
  writer: DeltaWriter,
  { before, after, identity }: Change,
): Promise<Action[]> {
  const same = identity.length ? nameList(identity) : FILE_AND_ROW
  const count = (side: string): string => `count(*) FILTER (${side} _sync_is_new) OVER (PARTITION BY ${same})`
  const rows = `SELECT * EXCLUDE (${FILE_AND_ROW}, _sync_is_new),
      CASE WHEN ${count('')} = 1 AND ${count('NOT')} = 1 THEN if(_sync_is_new, 'update_postimage', 'update_preimage')
        ELSE if(_sync_is_new, 'insert', 'delete') END AS _change_type
    FROM (SELECT *, FALSE AS _sync_is_new FROM (${before}) UNION ALL SELECT *, TRUE FROM (${after}))`
  return [{ cdc: await writeChangeFile(session, rows, writer) }]
}
