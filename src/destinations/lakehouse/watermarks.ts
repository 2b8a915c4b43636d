import type { Amendment } from '../../core/batch.js'
import { advance, firstCheckpoint, positionOf, type Span } from '../../core/checkpoint.js'
import type { Clock } from '../../core/clock.js'
import type { Column } from '../../core/column-types.js'
import type { TableStore } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import { newLoadId } from '../../core/load-id.js'
import { quoteText } from '../../core/sql.js'
import type { Watermark } from '../../core/watermark.js'

const OWNER = { connector: 'onelake-sync', input: 'table marks' }
const COLUMNS: Column[] = [
  { name: 'name', type: { kind: 'text' } },
  { name: 'loaded_at', type: { kind: 'timestamp' } },
  { name: 'complete_through', type: { kind: 'timestamp' } },
]
const MAX_ATTEMPTS = 10

const isNewer = (watermark: Watermark, held: Watermark): boolean =>
  (watermark.loadedAtMicros - held.loadedAtMicros ||
    (watermark.completeThroughMicros ?? 0) - (held.completeThroughMicros ?? 0)) > 0

/** A table that several inputs fill is complete as far as all of them are. */
function rowsOf(watermarks: Watermark[]): Amendment {
  const values = watermarks
    .filter(({ isGone }) => !isGone)
    .map(
      (watermark) =>
        `(${quoteText(watermark.name)}, ${watermark.loadedAtMicros}::BIGINT, ${watermark.completeThroughMicros ?? 'NULL'}::BIGINT)`,
    )
  const query = `SELECT name, make_timestamp(max(loaded)) AS loaded_at,
    make_timestamp(CASE WHEN count(complete) = count(*) THEN min(complete) END) AS complete_through
    FROM (VALUES ${values.join(', ')}) AS watermarks(name, loaded, complete) GROUP BY name`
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

/** Writes the small table anew. Its checkpoint keeps each input's latest watermark, so rivals lose none of each other's. */
export async function storeWatermarks(store: TableStore, watermarks: Watermark[], clock: Clock): Promise<void> {
  for (let attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
    const state = await store.inspect()
    const previous = state.checkpoint ?? firstCheckpoint(OWNER)
    const spans = watermarks.flatMap((watermark): Span[] => {
      const stream = JSON.stringify([watermark.name, watermark.input])
      const held = positionOf(previous.positions, stream)?.note as Watermark | undefined
      return !held || isNewer(watermark, held)
        ? [{ stream, from: undefined, to: { at: '', note: { ...watermark } } }]
        : []
    })
    if (!spans.length) return
    const next = advance(previous, OWNER, spans, clock.nowMs())
    const all = Object.values(next.positions).map(({ note }) => note as unknown as Watermark)
    const staged = await store.stage(rowsOf(all), newLoadId(clock.nowMs()))
    if ((await staged.apply(state, next)) === 'committed') return store.afterCommit()
  }
  throw new SyncError('WRITE_CONFLICT', 'Other instances kept writing the list of tables first.')
}
