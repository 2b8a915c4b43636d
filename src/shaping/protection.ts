import duckdb from '@duckdb/node-bindings'
import type { TableLayout } from '../changes/columns/table-layout.js'
import { bufferedRowsOf } from '../changes/staging/staged-rows.js'
import { type Fill, formerKeyColumn, type TableRows } from '../core/batch.js'
import { isOwnColumn } from '../core/column-names.js'
import type { FieldRules } from '../core/column-rules.js'
import { isPattern } from '../core/name-patterns.js'
import type { Shaping } from '../core/shaping.js'
import { quoteName, type SqlSession } from '../core/sql.js'
import { withSession } from '../duckdb/engine.js'
import { withinMemory } from '../duckdb/memory.js'
import { HashKey } from './hash-key.js'
import { hashInPlace } from './hashed-buffers.js'
import { shapeNestedText } from './nested-values.js'

/** How much nested text passes through JavaScript at a time. */
const PAGE_BYTES = 4 * 2 ** 20
const ROW_OVERHEAD_BYTES = 64

export async function hashKeyOf({ hash, readHashKey }: Shaping): Promise<HashKey | undefined> {
  return hash.length ? new HashKey(await readHashKey!()) : undefined
}

/** Rewrites one column of `temp.shaped_rows`. */
async function shapeColumn(session: SqlSession, name: string, shape: (text: string) => string | null): Promise<void> {
  const values = `(SELECT _sync_row AS n, ${quoteName(name)} AS text FROM temp.shaped_rows WHERE ${quoteName(name)} IS NOT NULL)`
  const pages = await session.query(`SELECT min(n) AS first, max(n) AS last
    FROM (SELECT n, sum(bytes) OVER (ORDER BY n) // ${PAGE_BYTES} AS page
      FROM (SELECT n, strlen(text) + ${ROW_OVERHEAD_BYTES} AS bytes FROM ${values})) GROUP BY page`)
  await session.run('CREATE OR REPLACE TEMP TABLE shaped_values (_sync_row BIGINT, _sync_text VARCHAR)')
  for (const { first, last } of pages) {
    const page = await session.query(`FROM ${values} WHERE n BETWEEN ${first} AND ${last}`)
    const appender = duckdb.appender_create_ext(session.connection, 'temp', 'main', 'shaped_values')
    for (const { n, text } of page) {
      const shaped = shape(text!)
      duckdb.append_int64(appender, BigInt(n!))
      if (shaped === null) duckdb.append_null(appender)
      else duckdb.append_varchar(appender, shaped)
      duckdb.appender_end_row(appender)
    }
    duckdb.appender_close_sync(appender)
  }
  await session.run(`CREATE OR REPLACE TEMP TABLE shaped_rows AS SELECT r.* REPLACE (v._sync_text AS ${quoteName(name)})
    FROM temp.shaped_rows AS r LEFT JOIN temp.shaped_values AS v USING (_sync_row)`)
}

/** The rows with their values hashed, and the fields that are left out taken from their nested values. */
export async function protect<T extends TableRows & { fills?: Fill[] }>(
  batch: T,
  layout: Pick<TableLayout, 'ruleOf' | 'rules'>,
  shaping: Shaping,
): Promise<T> {
  const hashed: string[] = []
  const nested = new Map<string, FieldRules>()
  for (const { name, type } of batch.columns) {
    const rule = isOwnColumn(name) ? undefined : layout.ruleOf(name)
    if (rule?.action === 'hashed') hashed.push(name)
    else if (rule?.inner && type.kind === 'text') nested.set(name, rule.inner)
  }
  if (!hashed.length && !nested.size) return batch
  const key = await hashKeyOf(shaping)
  const fills = batch.fills?.flatMap(({ name, text }) => {
    const rules = nested.get(name)
    const shaped = hashed.includes(name) ? key!.hash(text) : rules ? shapeNestedText(text, rules, key) : text
    return shaped === null ? [] : [{ name, text: shaped }]
  })
  const { rows, formerKey = [] } = batch
  if (!rows) return { ...batch, fills }
  for (const [part, name] of formerKey.entries())
    if (hashed.includes(name)) hashed.push(formerKeyColumn({ name, type: { kind: 'text' } }, part).name)

  const buffered = bufferedRowsOf(rows)
  if (
    buffered &&
    !nested.size &&
    hashed.every((name) => buffered.rows.buffers.get(name)?.column.type.kind === 'text')
  ) {
    await hashInPlace(buffered, hashed, key!)
    return { ...batch, fills }
  }

  async function protectedRows(session: SqlSession): Promise<string> {
    let query = await rows!(session)
    if (nested.size) {
      const asText = [...nested.keys()].map((name) => `${quoteName(name)}::VARCHAR AS ${quoteName(name)}`)
      await session.run(`CREATE OR REPLACE TEMP TABLE shaped_rows AS
        SELECT * REPLACE (${asText.join(', ')}), row_number() OVER () AS _sync_row FROM (${query})`)
      for (const [name, rules] of nested) await shapeColumn(session, name, (text) => shapeNestedText(text, rules, key))
      query = 'SELECT * EXCLUDE (_sync_row) FROM temp.shaped_rows'
    }
    if (!hashed.length) return query
    const hash = await key!.inSql(session)
    return `SELECT * REPLACE (${hashed.map((name) => `${hash(quoteName(name))} AS ${quoteName(name)}`).join(', ')}) FROM (${query})`
  }

  // Only the values show whether a path is spelt right, and that must be known before anything is written.
  const paths = [...nested.values()].flatMap(({ paths: { include = [], exclude, hash } }) => [
    ...include,
    ...exclude,
    ...hash,
  ])
  if (paths.some(({ written }) => !isPattern(written) && !layout.rules.seen.has(written)))
    await withinMemory(() => withSession(protectedRows))
  return { ...batch, fills, rows: protectedRows }
}
