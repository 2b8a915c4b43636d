import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inBuckets } from '#src/operations/shared/buckets.js'
import { query } from '#src/duckdb/memory.js'
import { ScratchFolder } from '#src/operations/shared/scratch-sql.js'

/** Each part as the keys of each relation. */
function keysByBucket(queries, rows, bucketRows) {
  return ScratchFolder.use(async (bench) => {
    const relations = await Promise.all(queries.map((sql) => bench.save(sql)))
    const keysOf = async (relation) => (await query(`SELECT k FROM ${relation}`)).map(({ k }) => Number(k))
    const buckets = []
    for await (const bucket of inBuckets(bench, relations, rows, { by: 'k', bucketRows }))
      buckets.push(await Promise.all(bucket.map(keysOf)))
    return buckets
  })
}

test('every row is in one part with all others of its key, and no part is large, over several passes', async () => {
  const queries = ['FROM range(2000) AS t(k)', 'SELECT k // 2 AS k FROM range(4000) AS t(k)', 'FROM range(0) AS t(k)']
  const buckets = await keysByBucket(queries, 6000, 300)
  assert.ok(buckets.length > 8)
  for (const [once, twice, none] of buckets) {
    assert.deepEqual([twice.toSorted(), none], [[...once, ...once].toSorted(), []])
    assert.ok(once.length + twice.length <= 450)
  }
  assert.equal(new Set(buckets.flatMap(([once]) => once)).size, 2000)
})

test('a key with more rows than a part should have stays whole', async () => {
  const buckets = await keysByBucket(['SELECT greatest(k, 999) AS k FROM range(1020) AS t(k)'], 1020, 100)
  assert.equal(buckets.flat(2).length, 1020)
  assert.deepEqual(buckets.map(([keys]) => keys.filter((key) => key === 999).length).filter(Boolean), [1000])
})
