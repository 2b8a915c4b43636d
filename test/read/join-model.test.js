// Cursors in joins against a model that remembers, for each copy of a row, whether it has arrived.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { field } from '../support/delta/table.js'
import { seeded } from '../support/random.js'
import { eventTable, HOUR, lakeSource, NOON } from '../support/reading.js'

const SEEDS = Number(process.env.SEEDS ?? 1)
const ROUNDS = 25
const STEP = HOUR / 4
const KEYS = [0, 1, 2, 3]
const [A, B] = ['a', 'b'].map((name) => `ext_onelake('lake', '${name}')`)

const SHAPES = {
  join: (isNew) => `SELECT a.id FROM ${A} a JOIN ${B} b ON b.id = a.id % 4 WHERE ${isNew}`,
  in: (isNew) => `WITH n AS (FROM ${A} a WHERE ${isNew}) SELECT id FROM n WHERE id % 4 IN (SELECT id FROM ${B})`,
}

/** A table that holds `rows`, each in some file. `_loaded_at` counts as ours. */
function modelTable(source, random) {
  const table = source.table('a')
  table.create([field('id', 'long'), field('ms', 'long'), field('_loaded_at', 'timestamp')])
  table.commit({ txn: { appId: 'onelake-sync', version: 1 } })
  const files = new Map()
  async function add(rows) {
    const values = rows.map(({ id, ms }) => `(${id}::BIGINT, ${ms}::BIGINT)`)
    const latest = Math.max(0, ...rows.map(({ ms }) => ms))
    const nulls = rows.filter(({ ms }) => ms === null).length
    const stats = {
      maxValues: { ms: latest, _loaded_at: new Date(latest).toISOString() },
      nullCount: { ms: nulls, _loaded_at: nulls },
    }
    const query = `SELECT *, make_timestamptz(ms * 1000) AS _loaded_at FROM (VALUES ${values}) t(id, ms)`
    const file = await table.file(query, { stats: random.chance(0.8) ? stats : undefined })
    files.set(file, rows)
    return file
  }
  /** Adds rows, and rewrites some files, less a few of their rows. */
  async function change(added) {
    const old = [...files.keys()].filter(() => random.chance(0.25))
    const moved = old.flatMap((file) => files.get(file))
    const deleted = random.pick([...moved, ...KEYS])?.id
    const rows = [...moved.filter(({ id, isCopy }) => id !== deleted || isCopy), ...added]
    for (const file of old) files.delete(file)
    const cut = random.below(rows.length + 1)
    const actions = old.map((file) => table.vacuumed(file))
    for (const half of [rows.slice(0, cut), rows.slice(cut)]) if (half.length) actions.push(await add(half))
    if (actions.length) table.commit(...actions)
  }
  return { change, rows: () => [...files.values()].flat() }
}

async function compare(seed, column, shape) {
  const random = seeded(seed)
  const isExact = column === '_loaded_at'
  const source = lakeSource()
  const [a, b] = [modelTable(source, random), eventTable(source, 'b')]
  const sql = shape(`is_new('c', a.${column})`)
  let [now, nextId, partners, floor, mark, waited] = [NOON, 0, [], -Infinity, -Infinity, 0]
  for (let round = 0; round < ROUNDS; round++) {
    now += STEP * (random.pick([0, 0, 1, 1, 2, 6]) + Number(isExact))
    const time = () => (isExact ? now : random.chance(0.1) ? null : now - STEP * random.below(6))
    const added = Array.from({ length: random.below(4) }, () => ({ id: nextId++, ms: time() }))
    // Copies are never deleted, since nothing says which of them went.
    const original = random.pick(isExact ? added : [...added, ...a.rows()])
    if (original && random.chance(0.4))
      added.push({ id: original.id, ms: original.ms, isCopy: (original.isCopy = true) })
    await a.change(added)
    const present = KEYS.filter(() => random.chance(0.5))
    partners = [
      await b.write(
        [9, ...present].map((id) => [id, NOON]),
        partners,
      ),
    ]
    if (random.chance(0.15)) continue

    const offered = a.rows().filter(({ ms, hasArrived }) => !hasArrived && (ms ?? Infinity) >= floor)
    const arriving = offered.filter(({ id }) => present.includes(id % 4))
    const preview = random.chance(0.15)
    const expected = arriving.map(({ id }) => id).sort((x, y) => x - y)
    assert.deepEqual(await source.ids(sql, { preview }), expected, `seed ${seed}, round ${round}`)
    if (preview) continue
    waited += arriving.filter(({ wasOffered }) => wasOffered).length
    for (const row of offered) Object.assign(row, { wasOffered: true, hasArrived: arriving.includes(row) })
    mark = Math.max(mark, ...a.rows().map(({ ms }) => ms ?? -Infinity))
    floor = mark - HOUR
  }
  return waited
}

for (const column of ['ms', '_loaded_at'])
  for (const [name, shape] of Object.entries(SHAPES))
    test(`each copy arrives once by ${column}, through ${name}, as partners come and go and files are rewritten`, async () => {
      let waited = 0
      for (let seed = 1; seed <= SEEDS; seed++) waited += await compare(seed * 10 + name.length, column, shape)
      assert.ok(waited > 0, 'some row waited')
    })
