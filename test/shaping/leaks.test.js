import assert from 'node:assert/strict'
import { statSync } from 'node:fs'
import { test } from 'node:test'
import { parseConnector } from '#src/config/load.js'
import { tableSettings } from '#src/config/table-settings.js'
import { shortHash } from '#src/core/hash.js'
import { withSession } from '#src/duckdb/engine.js'
import { planTables } from '#src/operations/plan/plan.js'
import { cli, writeConnector } from '../support/cli.js'
import { Raw, toJson } from '../support/debezium.js'
import { servicesIn } from '../support/in-process.js'
import { seeded } from '../support/random.js'
import { tableUnderTest } from '../support/recovery.js'
import { event, hashOf, shapedSite } from '../support/shaping.js'

const MARKER = '4111111111111111'
const insert = (row, more) => event('c', row, more)
const card = (topic, id = 1) => insert({ id, card_number: MARKER }, { topic })

async function assertStopsUnwritten(settings, records, message) {
  const site = shapedSite(settings)
  site.add(records)
  const plans = await planTables(servicesIn(site.folder, site.settings))
  assert.match(plans[0].problem, message)
  assert.match((await site.attempt())[0], message)
  assert.ok(!(await site.content()).includes(MARKER))
}

test('a name that the records lack stops its table before anything is written', async () => {
  const nested = [insert({ id: 1, payment: { card: MARKER } })]
  const document = {
    key: '{"id":"1"}',
    value: toJson({ op: 'c', after: `{"_id":1,"card":"${MARKER}"}`, source: { connector: 'mongodb' } }),
  }
  await assertStopsUnwritten(
    { tables: { t: { exclude: ['card_numbr'] } } },
    [card()],
    /no card_numbr, which stands under exclude/,
  )
  await assertStopsUnwritten({ tables: { t: { hash: ['crad_number'] } } }, [card()], /under hash/)
  await assertStopsUnwritten({ tables: { t: { exclude: ['payment.crad'] } } }, nested, /no payment.crad/)
  await assertStopsUnwritten({ tables: { t: { exclude: ['crad'] } } }, [document], /no crad/)
  await assertStopsUnwritten(
    { tableDefaults: { exclude: ['card_numbr'] } },
    [card('a'), card('b')],
    /no table has card_numbr/,
  )
  await assertStopsUnwritten({ tables: { '*': { exclude: ['card_numbr'] } } }, [card('a')], /no table has card_numbr/)
})

test('a plain Kafka key that is a protected value is not stored as it is', async () => {
  for (const value of [MARKER, new Raw(MARKER)]) {
    const records = [{ key: MARKER, value: toJson({ card: value, n: 1 }) }]
    for (const t of [{ exclude: ['card'] }, { hash: ['card'] }, { exclude: ['card'], mode: 'append' }])
      await assertStopsUnwritten({ tables: { t } }, records, /is the value of card.*Add _key to hash/)
    const site = shapedSite({ tables: { t: { exclude: ['card'], hash: ['_key'] } } })
    await site.load(records)
    assert.deepEqual(await site.rows('_key'), [hashOf(MARKER)])
  }
})

test("a pattern may match nothing, a default may be another table's, and a column that was seen may go", async () => {
  const site = shapedSite({ tableDefaults: { exclude: ['CardNumber', '*ssn*'] }, tables: { b: { exclude: ['note'] } } })
  await site.load([
    insert({ id: 1 }, { topic: 'a' }),
    insert({ id: 1, card_number: MARKER, note: null }, { topic: 'b' }),
  ])
  await site.load(['a', 'b'].map((topic) => insert({ id: 2 }, { topic })))
  assert.deepEqual(
    [await site.rows('id', 'a'), await site.rows("COLUMNS('^[a-z]')", 'b')],
    [
      ['1', '2'],
      ['1', '2'],
    ],
  )
})

test('settings that look meant for a topic, and match none, stop it', async () => {
  for (const key of ['cards', 'dbo.cards', 'SHOP.public.Cards', 'shop.public.crads', '*.Public.cards', '*.public.card'])
    await assertStopsUnwritten(
      { tables: { [key]: { exclude: ['card_number'] } } },
      [card('shop.public.cards')],
      /match nothing, and may be meant for it/,
    )
})

test('settings may wait for a topic that does not exist yet', async () => {
  const exclude = ['card_number']
  const site = shapedSite({
    tables: { 'shop.public.later': { exclude }, 'shop.public.log_2027': { exclude }, 'shop.public.carts': { exclude } },
  })
  await site.load([
    card('shop.public.carts'),
    ...['cards', 'log_2026'].map((name) => insert({ id: 1 }, { topic: `shop.public.${name}` })),
  ])
  assert.deepEqual(await site.rows('id', 'cards'), ['1'])
})

test('keys under tables take variables, must fit topicPattern, and add to what patterns protect', () => {
  const source = { type: 'kafka', brokers: ['127.0.0.1:1'], topicPattern: 'shop\\..*' }
  const parse = (tables) =>
    parseConnector({ name: 'n', source, destination: { type: 'warehouse', path: 'd' }, tables }, '.')
  assert.throws(() => parse({ cards: { exclude: ['a'] } }), /whole name of a topic that source.topicPattern matches/)
  assert.throws(() => parse({ 'shop.*': { hash: ['a'] } }), /hashKey: is missing/)
  const connector = parse({
    '${NO_SUCH_VARIABLE:-shop}.Big Cards': { exclude: ['a'], mode: 'append' },
    'shop.*': { exclude: ['b'], mode: 'history', naming: 'snake_case' },
  })
  const { exclude, mode, table } = tableSettings(connector, 'shop.Big Cards')
  assert.deepEqual([exclude, mode, table.name], [['b', 'a'], 'append', 'big_cards'])
})

test('values that were loaded before an exclude are named at each start, until a reset', async () => {
  const site = shapedSite({ tables: { t: {} } })
  await site.load([insert({ id: 1, card: MARKER, payment: { pin: 1 } })])
  site.settings.tables.t = { exclude: ['card', 'payment.pin'] }
  const warnings = async (id) => {
    site.logged.length = 0
    await site.load([insert({ id, card: MARKER, payment: { pin: 1 } })])
    return site.logged.filter((line) => /still holds values of card, payment .*alter/.test(line)).length
  }
  assert.deepEqual([await warnings(2), await warnings(3)], [1, 1])
  await site.reset('dbo.t')
  assert.equal(await warnings(4), 0)
  assert.deepEqual(await site.rows('DISTINCT card, payment'), ['null|{}'])
})

test('a reset under new rules takes the originals out of old files, the archive and dead letters', async () => {
  const cases = [{ exclude: ['card'] }, { hash: ['card'] }].flatMap((rules) =>
    ['lakehouse', 'warehouse'].map((type) => ({ rules, type })),
  )
  for (const { rules, type } of cases) {
    const site = shapedSite({ tables: { t: {} } }, type)
    if (type === 'warehouse') site.settings.destination.archive = true
    const record = insert({ id: 1, card: MARKER })
    await site.load([record, { ...record, value: record.value.slice(0, -1) }])
    assert.ok((await site.content()).includes(MARKER))
    site.settings.tables.t = rules
    await site.reset('dbo.t')
    await site.load()
    assert.deepEqual([await site.rows('id'), (await site.content()).includes(MARKER)], [['1'], false])
  }
})

test('a change that would mix rows stops the table, and a reset loads it under the new rules', async () => {
  const table = { hash: ['email'], where: 'id::INT > 0' }
  for (const [change, message] of [
    [{ hashKey: 'another' }, /hashKey is not the one/],
    [{ tables: { t: { ...table, hash: ['email', 'id'] } } }, /values in id .* alter/],
    [{ tables: { t: { ...table, hash: [] } } }, /values in email/],
    [{ tables: { t: { ...table, where: 'id::INT > 1' } } }, /loaded under where: id::INT > 0/],
    [{ tables: { t: { ...table, rename: { town: 'city' } } } }, /nothing would fill town/],
    [{ tables: { t: { ...table, addColumns: { tenant: 'a' } } } }, /addColumns/],
  ]) {
    const site = shapedSite({ tables: { t: table } })
    await site.load([insert({ id: 2, email: 'kim', town: 'Oslo' })])
    Object.assign(site.settings, change)
    assert.match((await site.attempt())[0], message)
    await site.reset('dbo.t')
    await site.load()
    const email = site.settings.tables.t.hash.length ? hashOf('kim', site.settings.hashKey) : 'kim'
    assert.deepEqual(await site.rows('email'), [email])
  }
})

test('replay reads a withheld record from the topic, and keeps one that the topic has lost', async () => {
  const it = tableUnderTest({ exclude: ['card'] })
  const records = [1, 2, 3].map((id) => insert({ id, card: MARKER }))
  await it.load(records.map((record, index) => (index < 2 ? { ...record, value: record.value.slice(0, -1) } : record)))
  assert.deepEqual(
    (await it.letters()).map(({ key, value }) => [key, value]),
    [
      [null, null],
      [null, null],
    ],
  )
  it.rewrite((line) => line.offset > 0 && { ...line, payload: records[line.offset].value })
  const [lost, found] = await it.replay()
  assert.deepEqual([lost.outcome, found.outcome], ['kept', 'replayed'])
  assert.match(lost.reason, /no longer holds it/)
  assert.deepEqual(await it.sql('SELECT id FROM dbo.t ORDER BY id'), [['2'], ['3']])
})

function plantedRecords(random) {
  const secrets = [
    MARKER,
    new Raw(MARKER),
    [MARKER],
    { deep: { er: MARKER } },
    `\ud800${MARKER}`,
    toJson({ card: MARKER }),
    new Raw(`${MARKER}e999`),
    null,
  ]
  const spoilers = [
    (text) => text.slice(0, text.indexOf(MARKER) + MARKER.length),
    (text) => text.replace('"op":"', '"op":"x'),
    (text) => text.replace(MARKER, `\\q${MARKER}`),
    (text) => text.replace('"id":', `"id":${MARKER}x`),
    (text) => `${text}${MARKER}`,
    () => MARKER,
  ]
  return Array.from({ length: 60 }, (_, index) => {
    const secret = () => random.pick(secrets)
    const payment = random.pick([
      { card: secret(), kind: 'visa' },
      [{ CARD: secret() }],
      toJson({ card: secret() }),
      `{"card":"${MARKER}"`,
      5,
    ])
    const row = {
      id: random.below(8),
      [random.pick(['ssn', 'SSN', 'user_ssn'])]: secret(),
      email: secret(),
      region: random.pick(['EU', MARKER]),
      payment: index ? payment : { card: MARKER },
    }
    const record = event(random.pick(index ? ['c', 'u', 'd'] : ['c']), row, { before: row })
    if (!index || random.chance(0.7)) return record
    return {
      ...record,
      value: random.pick(spoilers)(record.value),
      headers: ['note', MARKER],
      ...(random.chance(0.3) && { key: `{"${MARKER}` }),
    }
  })
}

test('a marker in protected fields of good and broken records is in no file, log line or error', async () => {
  const protecting = { exclude: ['*ssn', 'payment.card', 'region'], hash: ['email'], where: "region = 'EU' OR id > 3" }
  const modes = ['upsert', 'soft-delete', 'history', 'append']
  for (let seed = 0; seed <= 8; seed++) {
    const random = seeded(seed)
    // The last run shows that the search can see the marker.
    const table = { ...(seed < 8 && protecting), mode: modes[seed % 4], maxRecords: 25 }
    const site = shapedSite({ tables: { t: table } }, seed < 4 ? 'lakehouse' : 'warehouse')
    if (seed >= 4) site.settings.destination.archive = true
    const stops = await site.attempt(plantedRecords(random))
    const everything = [stops, site.logged, await site.content(), await site.rows('*')].join()
    assert.match(everything, /Kept \d+ records as dead letters/, `seed ${seed}: ${stops}`)
    assert.equal(everything.includes(MARKER), seed === 8, `seed ${seed}`)
  }
})

test('a checkpoint holds no hash by which a hashed key could be guessed', async () => {
  const key = toJson({ id: 4711 })
  const records = () => [insert({ id: 4711 }), event('d', { id: 4711 })]
  const holdsHashes = async (site) => {
    const stored = await site.content()
    return [shortHash(key), 'repeats'].map((text) => stored.includes(text))
  }
  const plain = shapedSite({}, 'lakehouse')
  await plain.load(records())
  assert.deepEqual(await holdsHashes(plain), [true, true])

  for (const type of ['lakehouse', 'warehouse']) {
    const site = shapedSite({ tables: { t: { hash: ['id'], mode: 'append' } } }, type)
    await site.load(records())
    assert.deepEqual(await holdsHashes(site), [false, false])
    // Only the checkpoint can tell the next run that this tombstone repeats the delete.
    await site.load([{ key, value: null }])
    assert.deepEqual(await site.rows('_op'), ['c', 'd'])
  }
})

test('a table stops if its checkpoint needs a hashKey that is gone', async () => {
  const site = shapedSite({ tables: { t: { hash: ['email'] } } })
  await site.load([insert({ id: 1, email: 'kim' })])
  Object.assign(site.settings, { hashKey: undefined, tables: { t: { exclude: ['email'] } } })
  assert.match((await site.attempt())[0], /can only be read with the hashKey/)
})

test('someone who lacks the hashKey can pause and resume a table, and its checkpoint stays whole', async () => {
  const site = shapedSite({ tables: { t: { hash: ['id'], mode: 'append' } } })
  await site.load([event('d', { id: 1 })])
  const file = writeConnector(site.folder, { ...site.settings, hashKey: { env: 'NO_SUCH_VARIABLE' } })
  for (const command of ['pause', 'resume']) assert.equal((await cli(command, file, 'dbo.t')).code, 0)
  await site.load([{ key: toJson({ id: 1 }), value: null }])
  assert.deepEqual(await site.rows('_op'), ['d'])
})

test("only the connector's user can read what DuckDB spills", { skip: process.platform === 'win32' }, async () => {
  const [{ folder }] = await withSession((session) =>
    session.query("SELECT current_setting('temp_directory') AS folder"),
  )
  assert.equal(statSync(folder).mode & 0o777, 0o700)
})
