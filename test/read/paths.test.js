// What a consumer has collected, against the whole query, over random changes. SEEDS=50 runs more of them.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { withReader } from '#src/connector/reading.js'
import { jsonLines } from '#src/read/outputs/lines.js'
import { removal } from '../support/delta/table.js'
import { servicesIn } from '../support/in-process.js'
import { seeded } from '../support/random.js'
import { eventTable, HOUR, lakeSource, NOON } from '../support/reading.js'

const SEEDS = Number(process.env.SEEDS ?? 1)
const ROUNDS = 4
const [A, B] = ['a', 'b'].map((name) => `ext_onelake('lake', '${name}') ${name}`)
const IS_NEW = "is_new('c', a.ms)"
const NEW = `FROM ${A} WHERE ${IS_NEW}`
const LOOKUP = `FROM ${A} LEFT JOIN ${B} ON b.id = a.id WHERE ${IS_NEW}`

const BY_CURSOR = [
  NEW,
  `SELECT id, upper(note) AS note ${NEW} AND id % 3 > 0 AND (note <> 'x' OR id > 2) ORDER BY id`,
  `SELECT id, id + 1 AS next ${NEW} AND next > 2 AND list_filter([id], x -> x > 0) <> []`,
  `SELECT id, unnest([note, 'z']) AS u ${NEW}`,
  `SELECT a.id, n, j.value FROM ${A}, range(a.id % 3) r(n), json_each(json_array(note)) j WHERE ${IS_NEW} AND n < 5`,
  `WITH t(k, t) AS (SELECT id, "at" FROM ${A}) FROM (FROM t) s WHERE is_new('c', s.t) AND k > 0`,
  `FROM (SELECT * EXCLUDE (note) ${NEW}) WHERE id > 1`,
  `SELECT a.id, a.note, v.label FROM ${A} LEFT JOIN (VALUES (1, 'one')) v(id, label) USING (id) WHERE ${IS_NEW} AND id < 5`,
  `SELECT a.id, a.ms ${LOOKUP.replace('b.id = a.id', 'false')} AND a.note <> 'x'`,
]

const BY_DIFFERENCE = [
  `SELECT a.id, b.note FROM ${A} JOIN ${B} USING (id) WHERE ${IS_NEW}`,
  `SELECT a.id, b.ms FROM ${B} LEFT JOIN ${A} USING (id) WHERE ${IS_NEW}`,
  `SELECT a.note, b.note FROM ${A} FULL JOIN ${B} USING (id) WHERE ${IS_NEW} OR is_new('d', b.ms)`,
  `SELECT id FROM ${A} ANTI JOIN ${B} USING (id) WHERE ${IS_NEW}`,
  `SELECT a.id ${LOOKUP} AND b.note = 'x'`,
  `SELECT a.id ${LOOKUP} AND b.note.upper() = 'X'`,
  `SELECT a.id, b.note AS label ${LOOKUP} AND label = 'x'`,
  `FROM (SELECT b.*, a.id ${LOOKUP}) WHERE id > 0`,
  `SELECT a.id, unnest(string_split(b.note, '')) ${LOOKUP}`,
  `SELECT a.id, u FROM ${A} LEFT JOIN ${B} USING (id), unnest(string_split(b.note, '')) t(u) WHERE ${IS_NEW}`,
  `SELECT id, n FROM ${A} LEFT JOIN (SELECT id, count(*) AS n FROM ${A} GROUP BY id) USING (id) WHERE ${IS_NEW}`,
  `SELECT id, (SELECT count(*) FROM ${B} WHERE b.id = a.id) AS n ${NEW}`,
  `SELECT id ${NEW} AND id NOT IN (SELECT id FROM ${B})`,
  `SELECT note, sum(id) AS total FROM ${A} WHERE id IN (SELECT id ${NEW}) GROUP BY ROLLUP (note)`,
  `SELECT note, count(*) AS n ${NEW} GROUP BY note HAVING n > 1`,
  `FROM (SELECT note, max(id) ${NEW} GROUP BY ALL)`,
  `SELECT note ${NEW} GROUP BY note`,
  `SELECT DISTINCT note ${NEW}`,
  `SELECT id, sum(id) OVER (PARTITION BY note) ${NEW}`,
  `SELECT id, ms ${NEW} QUALIFY rank() OVER (PARTITION BY id ORDER BY ms DESC) = 1`,
  `SELECT id ${NEW} UNION ALL SELECT id FROM ${B}`,
  `SELECT id FROM ${B} EXCEPT SELECT id ${NEW}`,
  `SELECT id, ms ${NEW} ORDER BY ALL DESC LIMIT 3`,
  `SELECT id FROM ${A} WHERE id = 1 OR ${IS_NEW}`,
  `SELECT id ${NEW} AND a."at" < now() - INTERVAL 1 HOUR`,
  `SELECT id FROM (SELECT id, current_date AS today ${NEW}) WHERE today > DATE '2020-01-01'`,
  `WITH t AS (FROM ${A}) SELECT a.id, p.note FROM t a LEFT JOIN t p ON p.id = a.id + 1 WHERE ${IS_NEW}`,
  `SELECT id, n FROM ${A} POSITIONAL JOIN (SELECT NULL::INT AS n) WHERE ${IS_NEW}`,
  `SELECT [id] AS list, {n: note} AS struct, sum(id) OVER () AS huge, INTERVAL (id) DAY AS span, (id, note) AS pair ${NEW}`,
]

/** A table that is appended to, merged into, compacted and restored, with rows of any age and copies of them. */
function changingTable(source, name, random) {
  const table = eventTable(source, name, { withStats: random.chance(0.5) })
  const [rowsOf, versions] = [new Map(), []]
  let live = []
  const row = (round) => [
    random.below(6),
    random.chance(0.1) ? null : NOON + (round - random.pick([0, 0, 1, 50])) * HOUR,
    random.pick(['x', 'y', 'z']),
  ]
  return async function change(round) {
    const kind = round ? random.pick(['append', 'append', 'merge', 'merge', 'compact', 'restore']) : 'append'
    if (kind === 'restore') {
      const earlier = random.pick(versions)
      const [back, gone] = [
        earlier.filter((file) => !live.includes(file)),
        live.filter((file) => !earlier.includes(file)),
      ]
      table.commit(
        { commitInfo: { operation: 'RESTORE' } },
        ...gone.map(removal),
        ...back.map(({ add }) => ({ add: { ...add, dataChange: true } })),
      )
      live = earlier
    } else {
      const old = kind === 'append' ? [] : live.filter((_, index) => !index || random.chance(0.5))
      const moved = old.flatMap((file) => rowsOf.get(file))
      const added = Array.from({ length: 1 + random.below(4) }, () => row(round))
      const rows = kind === 'compact' ? moved : [...moved.filter(() => random.chance(0.7)), ...added]
      const file = await table.rewrite(rows, old, { dataChange: kind !== 'compact' })
      rowsOf.set(file, rows)
      live = [...live.filter((each) => !old.includes(each)), file]
    }
    versions.push(live)
  }
}

function minus(rows, others) {
  const left = [...others]
  return rows.filter((row) => !(left.includes(row) && left.splice(left.indexOf(row), 1)))
}

async function lines(result) {
  let text = ''
  for await (const more of jsonLines(result)) text += more
  return { path: result.path?.by, rows: text.split('\n').filter(Boolean).sort() }
}

for (let seed = 1; seed <= SEEDS; seed++)
  test(`each run delivers what the whole query has gained, and nothing else (seed ${seed})`, async () => {
    const [random, source] = [seeded(seed), lakeSource()]
    const changes = ['a', 'b'].map((name) => changingTable(source, name, random))
    const shapes = [...BY_CURSOR, ...BY_DIFFERENCE].map((sql) => ({ sql, whole: [] }))
    let laterRows = 0
    await withReader(servicesIn(source.folder, source.settings), async (reader) => {
      for (let round = 0; round < ROUNDS; round++) {
        for (const change of changes) for (let count = 1 + random.below(2); count--;) await change(round)
        for (const [index, shape] of shapes.entries()) {
          const { sql } = shape
          const { rows: whole } = await reader.read(sql.replaceAll(/is_new\(.*?\)/g, 'true'), {}, lines)
          const { path, rows } = await reader.read(sql.replaceAll("is_new('", `is_new('${index}`), {}, lines)
          const about = `round ${round}: ${sql}`
          assert.equal(path, BY_CURSOR.includes(sql) ? 'cursor' : 'difference', about)
          const gained = minus(whole, shape.whole)
          // By cursor, a row also arrives when only a column has changed that the query leaves out.
          if (path === 'difference' || sql === NEW) assert.deepEqual(rows, gained, about)
          else assert.deepEqual([minus(gained, rows), minus(rows, whole)], [[], []], about)
          if (round) laterRows += rows.length
          shape.whole = whole
        }
      }
    })
    assert.ok(laterRows > shapes.length)
  })
