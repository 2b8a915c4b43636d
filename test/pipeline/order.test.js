import assert from 'node:assert/strict'
import { test } from 'node:test'
import { setTimeout } from 'node:timers/promises'
import { run } from '#src/operations/run/run.js'
import { eventually } from '../support/cli.js'
import { UNAVAILABLE } from '../support/debezium.js'
import { runOnce, servicesIn } from '../support/in-process.js'
import { event, START_MS } from '../support/logged-event.js'
import { findings, tableUnderTest } from '../support/recovery.js'

const KEYED = ['upsert', 'soft-delete', 'history']
const IS_LIVE = { 'soft-delete': 'NOT _deleted', history: '_valid_to IS NULL' }

const truncate = (at, more) => event('t', null, null, at, more)
const live = async (it, mode) =>
  (await it.sql(`SELECT v FROM dbo.t WHERE ${IS_LIVE[mode] ?? 'TRUE'} ORDER BY v`)).flat()
const all = async (it) => (await it.sql('SELECT v FROM dbo.t ORDER BY v')).flat()

async function loaded(table, ...runs) {
  const it = tableUnderTest(table)
  for (const records of runs) await it.load(records)
  return it
}

async function assertVerified(it) {
  assert.deepEqual(findings(await it.verify()), { equal: (await all(it)).length })
}

test('where timestamps are equal or missing, the position decides', async () => {
  for (const timestampMs of [START_MS, undefined]) {
    const records = [event('u', 1, 'new', 2), event('c', 1, 'old', 1, { partition: 1 })]
    const it = await loaded(
      { maxRecords: 1 },
      records.map((record) => ({ ...record, timestampMs })),
    )
    assert.deepEqual(await all(it), ['new'])
    await assertVerified(it)
  }
})

test('timestamps that fall leave a partition in the order of its offsets', async () => {
  const it = await loaded({}, [
    event('c', 1, 'a', 1, { sent: 90 }),
    event('u', 1, 'b', 2),
    event('c', 2, 'c', 3, { partition: 1 }),
  ])
  assert.deepEqual(await all(it), ['b', 'c'])
})

for (const mode of KEYED) {
  test(`${mode}: a change that comes late gives way to its key's newer one, and to a truncate`, async () => {
    const first = [event('c', 9, 'old', 1), truncate(3), event('u', 1, 'new', 7), event('d', 2, null, 8)]
    const late = [
      event('c', 4, 'truncated', 2),
      event('c', 1, 'stale', 4),
      event('c', 2, 'deleted', 5),
      event('c', 3, 'only', 6),
    ]
    const it = await loaded(
      { mode },
      first,
      late.map((record) => ({ ...record, partition: 1 })),
    )
    assert.deepEqual(await live(it, mode), ['new', 'only'])
    if (mode === 'history') assert.deepEqual(await all(it), ['deleted', 'new', 'old', 'only', 'stale', 'truncated'])
    assert.deepEqual(await it.letters(), [])
    await assertVerified(it)
  })

  test(`${mode}: a truncate that comes late spares newer rows`, async () => {
    // The source's clock has whole seconds, and cannot tell which side of the truncate a row is on.
    const inOneSecond = { ts_ms: START_MS + 2000 }
    const it = await loaded(
      { mode },
      [
        event('c', 1, 'old', 1),
        event('c', 2, 'just before', 2.1, { ...inOneSecond, lsn: 210, sequence: '["160","210"]' }),
        event('c', 3, 'just after', 2.3, { ...inOneSecond, sent: 2.2, lsn: 230, sequence: '["180","230"]' }),
        event('c', 1, 'new', 3),
      ],
      [truncate(2.2, { ...inOneSecond, partition: 1, lsn: 220, sequence: '["170","220"]' })],
    )
    assert.deepEqual(await live(it, mode), ['just after', 'new'])
    await assertVerified(it)
  })

  for (const [how, routed] of Object.entries({
    'with no mark in the key': () => undefined,
    "by Debezium's key field": (table) => `shop.public.${table}`,
    'by a key field that was shortened': (table) => table.at(-1),
  })) {
    test(`${mode}: a truncate leaves the rows of other tables in its topic, ${how}`, async () => {
      const insert = (table, id, at) =>
        event('c', id, `${table} ${id}`, at, {
          table: `orders_${table}`,
          routed: routed(`orders_${table}`),
          partition: id % 2,
        })
      const it = await loaded(
        { mode },
        [insert('a', 1, 1), insert('b', 2, 2), insert('c', 3, 3)],
        [truncate(4, { table: 'orders_b' })],
      )
      assert.deepEqual(await live(it, mode), ['a 1', 'c 3'])
      await it.load([truncate(5, { table: 'orders_a' }), truncate(5, { table: 'orders_unseen' }), insert('a', 4, 6)])
      assert.deepEqual(await live(it, mode), ['a 4', 'c 3'])
      await assertVerified(it)
    })
  }
}

const REPEATS = {
  'the last event alone': ['history', [event('c', 1, 'a', 1), event('c', 1, 'a', 1, { sent: 60 })], ['a']],
  'records that are the same byte for byte': [
    'history',
    [1, 2, 1, 2, 3].map((at) => event('u', 1, `v${at}`, at)),
    ['v1', 'v2', 'v3'],
  ],
  'equal rows of one bulk insert are none': [
    'append',
    [1, 2, 6].map((sent) => event('c', null, 'a', 1, { sent })),
    ['a', 'a', 'a'],
  ],
  'a bulk insert that another run finishes': [
    'append',
    ['x', 'x', 'y', 'y', 'y'].map((run) => event('c', null, 'a', 1, { run })),
    ['a', 'a', 'a'],
  ],
  'an earlier position that was never seen is none': [
    'append',
    [event('c', null, 'b', 2), event('c', null, 'a', 1, { sent: 60 }), event('c', null, 'b', 2, { sent: 60 })],
    ['a', 'b'],
  ],
  'a change that was never seen does not outlast a newer one': [
    'upsert',
    [event('u', 1, 'b', 2), event('u', 1, 'a', 1, { sent: 60 }), event('u', 1, 'b', 2, { sent: 60 })],
    ['b'],
  ],
  "another database's positions are none": [
    'append',
    [event('c', null, 'a', 1), event('c', null, 'b', 2), event('c', null, 'a', 1, { sent: 60, name: 'other' })],
    ['a', 'a', 'b'],
  ],
}

for (const [name, [mode, records, rows]] of Object.entries(REPEATS)) {
  test(`repeats: ${name}`, async () => {
    for (const runs of [[records], records.map((record) => [record])]) {
      const it = await loaded({ mode }, ...runs)
      assert.deepEqual(await all(it), rows)
      await assertVerified(it)
    }
  })
}

test('a repeat that comes late in a new partition, in the millisecond of a new change, is still one', async () => {
  const again = (id, v, at, partition) => event('c', id, v, at, { sent: 60, partition })
  const it = await loaded(
    { mode: 'history' },
    [event('c', 1, 'a', 1), event('c', 2, 'b', 2), again(1, 'a', 1, 0), again(3, 'c', 3, 0)],
    [again(2, 'b', 2, 1)],
  )
  assert.deepEqual(await all(it), ['a', 'b', 'c'])
  await assertVerified(it)
})

test('a late change gives a later one the large value that it left out, and the run has no dead letter', async () => {
  const it = await loaded({}, [event('c', 1, 'old', 1), event('u', 1, UNAVAILABLE, 3)])
  it.add([event('u', 1, 'long', 2, { partition: 1 })])
  assert.equal((await runOnce(it.folder, it.settings)).deadLetters, 0)
  assert.deepEqual(await all(it), ['long'])
})

test('a late change takes its turn though its key changes with every load', async () => {
  const it = await loaded({}, [event('c', 1, 'v1', 1), event('u', 1, 'v3', 3)])
  const stop = new AbortController()
  const services = servicesIn(it.folder, { ...it.settings, batch: { every: '10ms' } }, { signal: stop.signal })
  const destination = await services.destination()
  const table = destination.table.bind(destination)
  let [latest, plans] = [3, 0]
  services.destination = async () => destination
  destination.table = (settings) => {
    const store = table(settings)
    const stage = store.stage.bind(store)
    // Between each plan and its commit the key changes again, with time to load.
    store.stage = async (batch, loadId) => {
      if (batch.verdicts?.length) {
        plans++
        it.add([event('u', 1, `v${++latest}`, latest)])
        await setTimeout(400)
      }
      return stage(batch, loadId)
    }
    return store
  }
  it.add([event('u', 1, 'v2', 2, { partition: 1 })])
  const running = run(services, { once: false })
  try {
    await eventually('a replay', () => plans > 0)
    await eventually('the newest change', async () => plans > 1 || (await all(it))[0] === `v${latest}`)
  } finally {
    stop.abort()
    await running
  }
  assert.deepEqual([plans, await it.letters()], [1, []])
  await assertVerified(it)
})

for (const mode of ['history', 'append']) {
  test(`${mode}: a likely repeat whose original has left the topic is a dead letter, and so is its tombstone`, async () => {
    const changes = (sent) => [
      event('c', 1, 'a', 10, { sent }),
      event('d', 1, null, 20, { sent }),
      { ...event('d', 1, null, 20, { sent }), value: null },
      event('c', 1, 'b', 30, { sent }),
      event('c', 2, 'c', 50, { sent }),
    ]
    const it = await loaded({ mode }, changes())
    const before = await all(it)
    it.rewrite((line) => line.offset > 2 && line)
    // The crash had lost this one. No copy of it can have gone, since the topic still has what came before it.
    await it.load(changes(90).toSpliced(4, 0, event('c', 3, 'lost', 40, { sent: 90 })))
    assert.deepEqual((await all(it)).sort(), [...before, 'lost'].sort())
    assert.deepEqual(
      (await it.letters()).map(({ offset, reason }) => [offset, /probably sent it again/.test(reason)]),
      [5, 6, 7].map((offset) => [offset, true]),
    )
    assert.deepEqual(Object.keys(findings(await it.verify())), ['equal', 'uncovered'])
  })
}

const versions = async (it) =>
  (
    await it.sql(
      `SELECT concat_ws(' ', v, epoch(_valid_from)::BIGINT % 100, epoch(_valid_to)::BIGINT % 100) FROM dbo.t ORDER BY v`,
    )
  ).flat()
const tombstone = (id, sent, partition) => ({ ...event('d', id, null, sent, { partition }), value: null })
const flat = (id, v, at, sent) => ({
  ...event('c', id, v, at, { sent }),
  value: JSON.stringify({ id, v, __lsn: at * 100, __source_ts_ms: START_MS + at * 1000 }),
})

const HISTORIES = {
  'a crash loses a truncate and delivers later changes': [
    [event('c', 1, 'a', 1), event('c', 1, 'b', 3), event('u', 1, 'c', 4)],
    [truncate(2, { sent: 60, partition: 1 }), event('c', 1, 'b', 3, { sent: 60 })],
    [event('u', 1, 'c', 4, { sent: 60 })],
    ['a 1 2', 'b 3 4', 'c 4'],
  ],
  'a crash loses a change and delivers a later truncate': [
    [event('c', 1, 'a', 1, { partition: 1 }), truncate(3), event('c', 2, 'c', 4)],
    [event('u', 1, 'b', 2, { sent: 60, partition: 1 }), truncate(3, { sent: 60 })],
    [event('c', 2, 'c', 4, { sent: 60 })],
    ['a 1 2', 'b 2 3', 'c 4'],
  ],
  'a lost truncate is sent again, and comes late': [
    [event('c', 1, 'a', 1), event('c', 1, 'b', 3), event('c', 1, 'b', 3, { sent: 60 })],
    [truncate(2, { sent: 60, partition: 1 })],
    ['a 1 2', 'b 3'],
  ],
  "a truncate comes late, just as the source's clock is set back": [
    [event('c', 1, 'a', 5), event('u', 1, 'b', 8), event('c', 1, 'c', 10, { ts_ms: START_MS + 7000 })],
    [truncate(9, { partition: 1, ts_ms: START_MS + 6000 })],
    ['a 5 8', 'b 8 8', 'c 8'],
  ],
  'the first repeat is a bare tombstone': [
    [flat(1, 'a', 1), tombstone(1, 2), flat(1, 'b', 3)],
    [tombstone(1, 60), flat(1, 'b', 3, 60)],
    ['a 1 2', 'b 3'],
  ],
}

for (const [name, parts] of Object.entries(HISTORIES)) {
  test(`history has each version once, with its own times, when ${name}`, async () => {
    const [runs, expected] = [parts.slice(0, -1), parts.at(-1)]
    for (const cut of [runs, [runs.flat()]]) {
      const it = await loaded({ mode: 'history' }, ...cut)
      assert.deepEqual([await versions(it), await it.letters()], [expected, []])
      await assertVerified(it)
    }
    const open = expected.filter((line) => line.split(' ').length === 2).map(([v]) => v)
    assert.deepEqual(await all(await loaded({}, ...runs)), open)
  })
}

test('both tables of one truncate lose the rows that a crash had held back', async () => {
  const of = (table, sent, partition) => ({ table: `orders_${table}`, sent, partition })
  const both = (sent) => [truncate(5, of('a', sent)), truncate(5, of('b', sent))]
  const first = [event('c', 1, 'a', 1, of('a')), event('c', 2, 'b', 2, of('b')), ...both()]
  const lost = [event('c', 3, 'a', 3, of('a', 60, 1)), event('c', 4, 'b', 4, of('b', 60, 1))]
  assert.deepEqual(await all(await loaded({}, first, [...lost, ...both(60)])), [])
})

test('append skips a bare tombstone among repeats, and takes a new one', async () => {
  const sent = (at) => [flat(1, 'a', 1, at), tombstone(1, at ?? 2), flat(1, 'b', 3, at)]
  const it = await loaded({ mode: 'append' }, sent(), [...sent(60), tombstone(1, 60)])
  assert.deepEqual((await it.sql('SELECT _offset FROM dbo.t ORDER BY 1')).flat(), ['0', '1', '2', '6'])
  await assertVerified(it)
})

test('with no run id, equal rows after a long pause are dead letters, and a replay adds them', async () => {
  const it = await loaded(
    {},
    [1, 1, 60, 60, 60].map((sent) => event('c', null, 'a', 1, { sent })),
  )
  assert.deepEqual([(await all(it)).length, (await it.letters()).map(({ offset }) => offset)], [3, [2, 3]])
  await it.replay()
  assert.equal((await all(it)).length, 5)
  await assertVerified(it)
})

for (const mode of KEYED) {
  test(`${mode}: a plain row that comes late gives way to its key's newer one`, async () => {
    const row = (id, v, at, partition) => ({
      ...event('c', id, v, at, { partition }),
      value: JSON.stringify({ id, v }),
    })
    const it = await loaded(
      { mode },
      [row(1, 'new', 5), row(2, 'kept', 6)],
      [row(1, 'old', 2, 1), tombstone(2, 3, 1), row(3, 'only', 4, 1)],
    )
    assert.deepEqual([await live(it, mode), await it.letters()], [['kept', 'new', 'only'], []])
    await assertVerified(it)
  })
}

const keyWithSchema = (type, id) =>
  JSON.stringify({ schema: { type: 'struct', fields: [{ field: 'id', type }] }, payload: { id } })

// The `key` setting, then the Kafka keys of row 1's newer change and of its older one.
const UNLIKE_KEYS = {
  'name other columns': [['id'], '{"shop":"north"}', '{"shop":"south"}'],
  'are other plain values': [['id'], 'north', 'south'],
  'become other plain values': [['id'], '1', 'south'],
  'were other plain values': [['id'], 'north', '1'],
  'have gained a column': [['id'], '{"id":1,"shop":"north"}', '{"id":1}'],
  'have appeared': [['id'], '{"id":1}', null],
  'have gone': [['id'], null, '{"id":1}'],
  'have a wider type': [undefined, keyWithSchema('int64', 1), keyWithSchema('int32', 1)],
}

for (const [change, [key, newer, older]] of Object.entries(UNLIKE_KEYS)) {
  test(`a late change gives way to its row's newer one when the Kafka keys ${change}`, async () => {
    for (const mode of KEYED) {
      const it = await loaded(
        { mode, key },
        [{ ...event('u', 1, 'new', 5), key: newer }],
        [{ ...event('c', 1, 'old', 2, { partition: 1 }), key: older }],
      )
      assert.deepEqual([await live(it, mode), await it.letters()], [['new'], []])
      await assertVerified(it)
    }
  })
}

test('a repeat whose original was in a topic that has been replaced is a dead letter', async () => {
  const it = await loaded({ mode: 'history' }, [event('c', 1, 'a', 1), event('u', 1, 'b', 2), event('c', 2, 'c', 3)])
  it.recreate([event('c', 3, 'd', 4, { sent: 10 })])
  await it.reset({ from: 'place', acceptGap: true })
  await it.load([
    event('u', 1, 'b', 2, { sent: 60 }),
    event('c', 3, 'd', 4, { sent: 60 }),
    event('c', 4, 'e', 5, { sent: 60 }),
  ])
  assert.deepEqual([await all(it), (await it.letters()).map(({ offset }) => offset)], [[...'abcde'], [1]])
})

test('repeats are found far back, but not before the place that a reset chose', async () => {
  const inserts = (from, sent) =>
    Array.from({ length: 300 - from }, (_, n) =>
      event('c', null, 'a', from + n, { sent: sent ?? from + n, partition: (n * (sent ? 7 : 1)) % 3 }),
    )
  const it = await loaded({}, inserts(1), inserts(20, 400))
  assert.equal((await all(it)).length, 299)
  await it.reset({ from: 'end', discardRows: true })
  await it.load(inserts(290, 500))
  assert.equal((await all(it)).length, 10)
})

test('verify does not take a repeat for a difference once compaction has removed its original', async () => {
  for (const mode of ['upsert', 'history', 'append']) {
    const it = await loaded({ mode }, [
      event('c', 1, 'a', 1),
      event('c', 2, 'b', 2),
      event('c', 1, 'a', 1, { sent: 60 }),
      event('c', 2, 'b', 2, { sent: 60 }),
      event('c', 3, 'c', 3, { sent: 60 }),
    ])
    it.rewrite((line) => line.offset > 1 && line)
    assert.deepEqual(Object.keys(findings(await it.verify())), ['equal', 'uncovered'], mode)
  }
})

test('a replay leaves out the repeats that followed its letter', async () => {
  const records = [
    event('c', 1, 'a', 1),
    event('u', 1, 'b', 2),
    event('u', 1, 'c', 3, { partition: 1 }),
    event('u', 1, 'd', 4, { partition: 1 }),
  ]
  const repeats = [3, 4].map((at) => event('u', 1, 'abcd'[at - 1], at, { sent: 60, partition: 1 }))
  const it = await loaded({ mode: 'history' }, [
    ...records.with(1, { ...records[1], value: '{' }),
    ...repeats,
    event('c', 2, 'e', 70),
  ])
  it.rewrite((line) => (line.payload === '{' ? { ...line, payload: records[1].value } : line))
  assert.deepEqual(
    (await it.replay()).map(({ outcome }) => outcome),
    ['replayed'],
  )
  assert.deepEqual(
    [await all(it), await live(it, 'history')],
    [
      ['a', 'b', 'c', 'd', 'e'],
      ['d', 'e'],
    ],
  )
  await assertVerified(it)
})

test('the checkpoint says through which source time the table is complete', async () => {
  const through = async (it) => (await it.state()).checkpoint.ledger?.completeThroughMicros / 1000 - START_MS
  const it = await loaded({}, [event('r', 1, 'a', 1, { snapshot: 'first' })])
  assert.equal(await through(it), NaN, 'not in mid-snapshot')
  await it.load([
    event('r', 2, 'a', 1, { snapshot: 'last' }),
    event('u', 1, 'b', 4),
    event('u', 2, 'b', 5, { partition: 1 }),
  ])
  assert.equal(await through(it), 5000)
  await it.load([event('u', 1, 'b', 4, { sent: 60 })])
  assert.equal(await through(it), 5000)
})
