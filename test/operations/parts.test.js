import assert from 'node:assert/strict'
import { test } from 'node:test'
import { inParts } from '#src/operations/verify/parts.js'
import { query, ScratchFolder } from '#src/operations/shared/scratch-sql.js'

/** Each part as the keys of each relation. */
function keysByPart(queries, rows, partRows) {
  return ScratchFolder.use(async (bench) => {
    const relations = await Promise.all(queries.map((sql) => bench.save(sql)))
    const keysOf = async (relation) => (await query(`SELECT k FROM ${relation}`)).map(({ k }) => Number(k))
    const parts = []
    for await (const part of inParts(bench, relations, rows, { by: 'k', partRows }))
      parts.push(await Promise.all(part.map(keysOf)))
    return parts
  })
}

test('every row is in one part with all others of its key, and no part is large, over several passes', async () => {
  const queries = ['FROM range(2000) AS t(k)', 'SELECT k // 2 AS k FROM range(4000) AS t(k)', 'FROM range(0) AS t(k)']
  const parts = await keysByPart(queries, 6000, 300)
  assert.ok(parts.length > 8)
  for (const [once, twice, none] of parts) {
    assert.deepEqual([twice.toSorted(), none], [[...once, ...once].toSorted(), []])
    assert.ok(once.length + twice.length <= 450)
  }
  assert.equal(new Set(parts.flatMap(([once]) => once)).size, 2000)
})

test('a key with more rows than a part should have stays whole', async () => {
  const parts = await keysByPart(['SELECT greatest(k, 999) AS k FROM range(1020) AS t(k)'], 1020, 100)
  assert.equal(parts.flat(2).length, 1020)
  assert.deepEqual(parts.map(([keys]) => keys.filter((key) => key === 999).length).filter(Boolean), [1000])
})
