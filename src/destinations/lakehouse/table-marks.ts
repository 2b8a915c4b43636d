import type { Amendment } from '../../core/batch.js'
import { advance, firstCheckpoint, positionOf, type Span } from '../../core/checkpoint.js'
import type { Clock } from '../../core/clock.js'
import type { Column } from '../../core/column-types.js'
import type { TableStore } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import { newLoadId } from '../../core/load-id.js'
import { quoteText } from '../../core/sql.js'
import type { TableMark } from '../../core/table-marks.js'

const OWNER = { connector: 'onelake-sync', input: 'table marks' }
const COLUMNS: Column[] = [
  { name: 'name', type: { kind: 'text' } },
  { name: 'loaded_at', type: { kind: 'timestamp' } },
  { name: 'complete_through', type: { kind: 'timestamp' } },
]
const MAX_ATTEMPTS = 10

const isNewer = (mark: TableMark, held: TableMark): boolean =>
  (mark.loadedAtMicros - held.loadedAtMicros || (mark.completeThroughMicros ?? 0) - (held.completeThroughMicros ?? 0)) >
  0

/** A table that several inputs fill is complete as far as all of them are. */
function rowsOf(marks: TableMark[]): Amendment {
  const values = marks
    .filter(({ isGone }) => !isGone)
    .map(
      (mark) =>
        `(${quoteText(mark.name)}, ${mark.loadedAtMicros}::BIGINT, ${mark.completeThroughMicros ?? 'NULL'}::BIGINT)`,
    )
  const query = `SELECT name, make_timestamp(max(loaded)) AS loaded_at,
    make_timestamp(CASE WHEN count(complete) = count(*) THEN min(complete) END) AS complete_through
    FROM (VALUES ${values.join(', ')}) AS marks(name, loaded, complete) GROUP BY name`
  const rows = values.length ? async (): Promise<string> => query : undefined
  return {
    kind: 'amendment',
    mode: 'append',
    key: [],
    columns: COLUMNS,
    rows,
    emptiesTable: true,
    revise: async () => undefined,
  }
}

/** Writes the small table anew. Its checkpoint keeps each input's latest mark, so rivals lose none of each other's. */
export async function storeMarks(store: TableStore, marks: TableMark[], clock: Clock): Promise<void> {
  for (let attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
    const state = await store.inspect()
    const previous = state.checkpoint ?? firstCheckpoint(OWNER)
    const spans = marks.flatMap((mark): Span[] => {
      const stream = JSON.stringify([mark.name, mark.input])
      const held = positionOf(previous.positions, stream)?.note as TableMark | undefined
      return !held || isNewer(mark, held) ? [{ stream, from: undefined, to: { at: '', note: { ...mark } } }] : []
    })
    if (!spans.length) return
    const next = advance(previous, OWNER, spans, clock.nowMs())
    const all = Object.values(next.positions).map(({ note }) => note as unknown as TableMark)
    const staged = await store.stage(rowsOf(all), newLoadId(clock.nowMs()))
    if ((await staged.apply(state, next)) === 'committed') return store.afterCommit()
  }
  throw new SyncError('WRITE_CONFLICT', 'Other instances kept writing the list of tables first.')
}
