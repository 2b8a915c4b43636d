import type { Owner } from '../../core/checkpoint.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { rescuedEntry, UNAVAILABLE_JSON } from '../../core/rescued.js'
import { nameList, quoteName, quoteText, timestampLiteral } from '../../core/sql.js'
import { entriesIn } from '../shared/rescued-sql.js'
import { comparable, sortedEntries, type Spool } from './spool.js'

type Batches = Pick<Spool, 'truncations' | 'kept'>

/** Gives each row the first truncate of its source table after its batch, as `_sync_cut`. */
function withTruncates(rows: string, { truncations }: Batches, key: string[]): string {
  const type = 'STRUCT(batch INTEGER, part INTEGER, place BIGINT, time TIMESTAMP)'
  if (!truncations.length) return `(SELECT *, NULL::${type} AS _sync_cut FROM ${rows})`
  const columns = [...new Map(truncations.map(({ only }) => [only?.column.name, only?.column])).values()]
  const joins = columns.map((column, index) => {
    const cuts = truncations
      .filter(({ only }) => only?.column.name === column?.name)
      .map(({ batch, partition, offset, atMicros, only }) => {
        const mark = only?.value ? comparable(only.column, key, quoteText(only.value)) : "''"
        return `(${batch}, ${partition}, ${offset}, ${timestampLiteral(atMicros)}, ${mark})`
      })
    const isOwn = column ? `coalesce(r.${quoteName(column.name)}, '') = t${index}.mark AND ` : ''
    return `ASOF LEFT JOIN (VALUES ${cuts.join(', ')}) AS t${index}(batch, part, place, time, mark) ON ${isOwn}r._sync_batch < t${index}.batch`
  })
  const cuts = columns
    .map((_, index) => `t${index}`)
    .map((t) => `CASE WHEN ${t}.batch IS NOT NULL THEN (${t}.batch, ${t}.part, ${t}.place, ${t}.time)::${type} END`)
  return `(SELECT r.*, list_min([${cuts.join(', ')}]) AS _sync_cut FROM ${rows} AS r ${joins.join(' ')})`
}

/** Fills each value that the source left out, and its entry in `_rescued`, from the key's live row before. */
function withKeptValues(rows: string, window: string, { kept }: Batches, { mode }: Owner): string {
  if (!kept.length) return rows
  const isLive = { 'soft-delete': 'NOT _deleted', history: '(_valid_to IS NULL OR _sync_batch = _sync_next)' }
  const carries = `NOT _sync_removed AND NOT _sync_is_cut AND ${isLive[mode as keyof typeof isLive] ?? 'TRUE'}`
  const isKept = (index: number): string => `_sync_kept[${index + 1}] = '1'`
  const latest = kept.map((name, index) => {
    const own = `list_filter(${entriesIn('_rescued')}, lambda entry: starts_with(entry, ${quoteText(rescuedEntry(name, ''))}))[1]`
    return `last_value(CASE WHEN NOT ${isKept(index)} THEN { value: ${quoteName(name)}, entry: ${own} }
      WHEN _sync_follows IS NOT TRUE THEN { value: NULL, entry: ${quoteText(rescuedEntry(name, UNAVAILABLE_JSON))} }
      END IGNORE NULLS) OVER w AS _sync_kept_${index}`
  })
  const values = kept.map((name, index) => `_sync_kept_${index}.value AS ${quoteName(name)}`)
  const inherited = kept.map((_, index) => `CASE WHEN ${isKept(index)} THEN _sync_kept_${index}.entry END`)
  const entries = `list_concat(${entriesIn('_rescued')}, [${inherited.join(', ')}])`
  return `(SELECT * REPLACE (${values.join(', ')}, ${sortedEntries(entries)} AS _rescued)
    FROM (SELECT *, ${latest.join(', ')} FROM (SELECT *, lag(${carries}) OVER w AS _sync_follows FROM ${rows} ${window}) ${window}))`
}

/**
 * The rows that a spool's batches leave in an empty table. `rows` is any part of it that has all the rows of its keys.
 * Merging the batches in turn would scan the table for each; this sorts each key's rows once, and shares no SQL with
 * the merge that it checks.
 */
export function expectedRows(rows: string, batches: Batches, owner: Owner, columns: Column[]): string {
  const { key = [], mode } = owner
  if (!key.length) return rows
  const byKey = `PARTITION BY ${nameList(key)} ORDER BY _sync_batch, _sync_row`
  const window = `WINDOW w AS (${byKey} ROWS UNBOUNDED PRECEDING)`
  // What ends a row is a truncate or the key's next row, whichever is first.
  const ending = (field: string, { name }: Column): string =>
    `CASE WHEN _sync_is_cut THEN _sync_cut.${field} ELSE lead(${name}) OVER w END AS _sync_end_${field}`
  const facts = {
    'soft-delete': [
      ending('part', OWN.partition),
      ending('place', OWN.offset),
      ending('time', OWN.sourceTime),
      `max(CASE WHEN NOT _sync_removed THEN _sync_batch END) OVER (${byKey} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS _sync_written`,
    ],
    history: [ending('time', OWN.validFrom)],
  }[mode as string]
  const ended = `(SELECT *, lead(_sync_batch) OVER w AS _sync_next,
      coalesce(_sync_cut.batch <= coalesce(_sync_next, _sync_cut.batch), FALSE) AS _sync_is_cut, ${facts?.join(', ') ?? ''}
    FROM ${withTruncates(rows, batches, key)} ${window})`
  const written = `(FROM ${withKeptValues(ended, window, batches, owner)} WHERE NOT _sync_removed)`
  const select = (from: string, computed: Record<string, string> = {}): string => {
    const valueOf = (name: string): string => (Object.hasOwn(computed, name) ? computed[name]! : quoteName(name))
    return `(SELECT ${columns.map(({ name }) => `${valueOf(name)} AS ${quoteName(name)}`).join(', ')} FROM ${from})`
  }

  if (mode === 'soft-delete') {
    const isEnded = 'NOT _deleted AND _sync_end_place IS NOT NULL'
    return select(`${written} WHERE _sync_batch = _sync_written`, {
      _partition: `CASE WHEN ${isEnded} THEN _sync_end_part ELSE _partition END`,
      _offset: `CASE WHEN ${isEnded} THEN _sync_end_place ELSE _offset END`,
      _source_ts: `CASE WHEN ${isEnded} THEN _sync_end_time ELSE _source_ts END`,
      _deleted: '_deleted OR _sync_end_place IS NOT NULL',
    })
  }
  if (mode !== 'history') return select(`${written} WHERE _sync_next IS NULL AND NOT _sync_is_cut`)
  // Times never run backwards within a key.
  const timed = `(SELECT *, coalesce(_valid_to, _sync_end_time) AS _sync_to, greatest(_valid_from,
      max(greatest(_valid_from, _valid_to, CASE WHEN _valid_to IS NULL THEN _sync_end_time END))
        OVER (${byKey} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) AS _sync_from FROM ${written})`
  return select(timed, {
    _valid_from: '_sync_from',
    _valid_to: 'CASE WHEN _sync_to IS NOT NULL THEN greatest(_sync_to, _sync_from) END',
  })
}
