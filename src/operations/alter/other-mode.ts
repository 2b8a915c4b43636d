// A table's rows in another mode. Every keyed mode is a view of the versions that `history` keeps.
import type { Checkpoint } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import { UNAVAILABLE_JSON } from '../../core/rescued.js'
import { nameList, quoteText } from '../../core/sql.js'
import { type Mode, MODES } from '../../core/table.js'
import { RULES } from '../../modes/rules.js'
import { countOf, type RowSet, shapedAs, unionOf } from '../shared/scratch-sql.js'

const MODE_COLUMNS = MODES.flatMap((mode) => RULES[mode].columns)
const CHANGED_AT = 'coalesce(_source_ts, _loaded_at)'

/** The columns of the other modes. */
export const foreignColumns = (mode: Mode): string[] =>
  MODE_COLUMNS.filter((column) => !RULES[mode].columns.includes(column)).map(({ name }) => name)

/** Each gives its rows with `_valid_from` and `_valid_to` filled. */
const AS_VERSIONS: Record<Mode, (rows: string, key: string) => string> = {
  history: (rows) => `FROM ${rows}`,
  upsert: (rows) => `SELECT * REPLACE (${CHANGED_AT} AS _valid_from, NULL::TIMESTAMP AS _valid_to) FROM ${rows}`,
  // A deleted row bears the place and time of its delete. When its values were written is not known.
  'soft-delete': (
    rows,
  ) => `SELECT * REPLACE (${CHANGED_AT} AS _valid_from, CASE WHEN _deleted THEN ${CHANGED_AT} END AS _valid_to,
    CASE WHEN _deleted IS NOT TRUE THEN _offset END AS _offset) FROM ${rows}`,
  // Offsets give the order within a partition, and times never run backwards there.
  append: (rows, key) => `FROM (SELECT * EXCLUDE (_sync_at) REPLACE (_sync_at AS _valid_from,
      lead(_sync_at) OVER (PARTITION BY ${key} ORDER BY _sync_at, _partition, _offset NULLS FIRST) AS _valid_to)
    FROM (SELECT *, max(${CHANGED_AT}) OVER (PARTITION BY ${key}, _partition ORDER BY _offset NULLS FIRST) AS _sync_at FROM ${rows}))
    WHERE _op IS DISTINCT FROM 'd'`,
}

const FROM_VERSIONS: Record<Mode, (versions: string, key: string) => string> = {
  history: (versions) => `FROM ${versions}`,
  upsert: (versions) => `FROM ${versions} WHERE _valid_to IS NULL`,
  'soft-delete': (
    versions,
    key,
  ) => `SELECT * REPLACE (_valid_to IS NOT NULL AS _deleted, coalesce(_valid_to, _source_ts) AS _source_ts) FROM ${versions}
    QUALIFY row_number() OVER (PARTITION BY ${key} ORDER BY _valid_to DESC NULLS FIRST, _valid_from DESC, _offset DESC) = 1`,
  // As a snapshot would have sent them.
  append: (versions) =>
    `SELECT * REPLACE ('r' AS _op, NULL::BIGINT AS _offset) FROM ${versions} WHERE _valid_to IS NULL`,
}

const withOwnColumns = (table: RowSet): string =>
  shapedAs(table, unionOf([...MODE_COLUMNS, OWN.partition, OWN.offset, OWN.sourceTime, OWN.rescued], table.columns))

/** Why appended events cannot be folded by key without the topic, if they cannot. */
export async function whyUnfoldable(table: RowSet, key: string[]): Promise<string | undefined> {
  const obstacles = {
    'It holds a truncate': "_op = 't'",
    'It holds updates that left out unchanged values': `contains(_rescued, ${quoteText(UNAVAILABLE_JSON)})`,
    'It holds events with no key': key.map((name) => `${nameList([name])} IS NULL`).join(' AND '),
    'Its older rows have no _source_ts to put them in order': '_source_ts IS NULL',
  }
  for (const [cause, test] of Object.entries(obstacles))
    if (await countOf(`${withOwnColumns(table)} WHERE ${test}`)) return cause
  return undefined
}

export function inMode(table: RowSet, { owner }: Checkpoint, { mode, key }: { mode: Mode; key: string[] }): RowSet {
  const names = nameList(key.length ? key : owner.key!)
  const versions = `(${AS_VERSIONS[owner.mode!](withOwnColumns(table), names)})`
  const columns = unionOf(table.columns, RULES[mode].columns).filter(({ name }) => !foreignColumns(mode).includes(name))
  return { relation: `(${FROM_VERSIONS[mode](versions, names)})`, columns }
}
