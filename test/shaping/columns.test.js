import assert from 'node:assert/strict'
import { test } from 'node:test'
import { columnMatcher, snakeCase } from '#src/core/name-patterns.js'
import { Raw, UNAVAILABLE } from '../support/debezium.js'
import { feedIn } from '../support/feed.js'
import { event, HASH_KEY, hashOf, shapedSite } from '../support/shaping.js'

const insert = (row, more) => event('c', row, more)
const isEqual = (found) =>
  assert.deepEqual(
    Object.keys(found.t).filter((name) => name !== 'equal'),
    [],
  )

test('names match whatever their case and separators, and a pattern does not reach across words by chance', () => {
  const cases = [
    ['card_number', ['cardNumber', 'CARD-NUMBER', 'Card Number', 'cardnumber'], ['card_number2']],
    ['*ssn*', ['ssn', 'userSSN', 'SSN_last4', 'userssn'], ['business_name', 'className']],
    ['*cardnumber', ['old_card_number', 'oldcardnumber'], ['card_number_type']],
    ['größe*', ['GRÖßE_cm'], ['gr']],
  ]
  for (const [wanted, matching, others] of cases)
    assert.deepEqual([...matching, ...others].filter(columnMatcher(wanted)), matching)
  assert.deepEqual(['Unit Price', 'HTTPServer', 'userIDs', '_id', 'address2Line', '€'].map(snakeCase), [
    'unit_price',
    'http_server',
    'user_ids',
    '_id',
    'address2_line',
    '€',
  ])
})

const CASES = {
  'include keeps a later column out': {
    table: { include: ['id', 'Unit_Price', 'payment.kind'] },
    records: [
      insert({ id: 1, unitPrice: 5, payment: { kind: 'visa', card: '4' } }),
      insert({ id: 2, payment: 'cash', later: 1 }),
    ],
    columns: "COLUMNS('^[a-z]')",
    rows: ['1|5|{"kind":"visa"}', '2|null|null'],
  },
  'a path goes through lists and JSON strings, and keeps every digit': {
    table: { exclude: ['payment.card', 'note.*pin*'], hash: ['payment.holder'] },
    records: [
      insert({
        id: 1,
        payment: [{ Card: '4', sum: new Raw('12345678901234567890.10'), holder: 'Kim' }],
        note: '{"myPin": 1, "a": 2}',
      }),
      insert({ id: 2, payment: '{"card": "4", "broken', payment_card: '4', note: '[urgent] call' }),
    ],
    columns: "COLUMNS('^[a-z]')",
    rows: [`1|[{"sum":12345678901234567890.10,"holder":"${hashOf('Kim')}"}]|{"a":2}`, '2|null|[urgent] call'],
  },
  'a hashed key takes updates and deletes, and a hash is of the text': {
    table: { hash: ['id', 'size'] },
    records: [
      insert({ id: 1, size: 1 }),
      insert({ id: 2, size: null }),
      event('u', { id: 1, size: new Raw('1.50') }),
      insert({ id: 3 }),
      event('d', { id: 3 }),
    ],
    columns: 'id, size',
    rows: [`${hashOf('1')}|${hashOf('1.50')}`, `${hashOf('2')}|null`].sort(),
  },
  'a hashed value that did not change keeps its hash': {
    table: { hash: ['body'], mode: 'history' },
    records: [insert({ id: 1, body: 'long', n: 1 }), event('u', { id: 1, body: UNAVAILABLE, n: 2 })],
    columns: 'n, body',
    rows: [`1|${hashOf('long')}`, `2|${hashOf('long')}`],
  },
  'two names lead to one column, under one hash, also in one record': {
    table: { rename: { town: 'city', ID: 'order_id' }, hash: ['town'] },
    records: [
      insert({ id: 1, town: 'Oslo' }),
      insert({ id: 2, town: 'Rome', city: null }),
      insert({ id: 3, city: 'Lima', town: 'Lima' }),
      insert({ id: 4, city: 'Bern' }),
    ],
    columns: 'order_id, city',
    rows: ['Oslo', 'Rome', 'Lima', 'Bern'].map((city, index) => `${index + 1}|${hashOf(city)}`),
  },
  'where reads source names, also of columns that are excluded, renamed or hashed': {
    table: {
      where: "Region = 'EU' AND town <> 'Bern' AND (payment ->> '$.kind') = 'visa'",
      exclude: ['region', 'payment.kind'],
      rename: { town: 'city' },
      hash: ['town'],
    },
    records: [
      ['EU', 'Oslo'],
      ['US', 'Reno'],
      ['EU', 'Bern'],
      [null, 'Rome'],
    ].map(([region, town], id) => insert({ id, region, town, payment: { kind: 'visa' } })),
    columns: "COLUMNS('^[a-z]')",
    rows: [`0|${hashOf('Oslo')}|{}`],
  },
}

const moves = [
  [1, 'EU', 'a'],
  [2, 'US', 'b'],
  [1, 'US', 'c'],
  [1, 'US', 'd'],
  [2, 'EU', 'e'],
].map(([id, region, v], index) => event(index < 2 ? 'c' : 'u', { id, region, v }))
for (const [mode, columns, rows] of [
  ['upsert', 'id, v', ['2|e']],
  ['soft-delete', 'id, v, _deleted, _offset', ['1|a|true|2', '2|e|false|4']],
  ['history', 'id, v, _valid_to IS NULL', ['1|a|false', '2|e|true']],
  ['append', 'id, v, _op', ['1|a|c', '1|null|d', '1|null|d', '2|e|u']],
])
  CASES[`a row that stops matching where is deleted in ${mode}`] = {
    table: { mode, where: "region = 'EU'" },
    records: moves,
    columns,
    rows,
  }

for (const [name, { table, records, columns, rows }] of Object.entries(CASES)) {
  test(name, async () => {
    for (const [type, maxRecords] of [
      ['warehouse', 1],
      ['lakehouse', 1000],
    ]) {
      const site = shapedSite({ tables: { t: { ...table, maxRecords } } }, type)
      await site.load(records)
      assert.deepEqual(await site.rows(columns), rows, type)
      isEqual(await site.verify())
    }
  })
}

test('a hash equals HMAC-SHA-256 under a key of any length', async () => {
  const hashKey = 'å'.repeat(100)
  const site = shapedSite({ hashKey, tables: { t: { hash: ['v'] } } })
  const values = ['', "it's \\x00 東京", 'x'.repeat(1000)]
  await site.load(values.map((v, id) => insert({ id, v })))
  assert.deepEqual(
    await site.rows('id, v'),
    values.map((v, id) => `${id}|${hashOf(v, hashKey)}`),
  )
})

test('a record whose joined names disagree, or whose where cannot be answered, is a dead letter', async () => {
  const site = shapedSite({ tables: { t: { naming: 'snake_case', where: "body <> 'x'" } } })
  await site.load([
    insert({ id: 1, userId: 1, user_id: 2, body: '' }),
    insert({ id: 2, userId: 3, body: '' }),
    event('u', { id: 2, userId: 4, body: UNAVAILABLE }),
  ])
  assert.deepEqual(await site.rows('id, user_id'), ['2|3'])
  assert.match(await site.content(), /userId and user_id differ.*where reads body/s)
})

test('a where that cannot be used says why, and quotes no value', async () => {
  for (const [where, message] of [
    ["regoin = 'EU'", /have no regoin, which its where reads/],
    ['region = "EU"', /have no EU.*single quotes/],
    ['region =', /syntax error/],
    ['region = 5', /cannot convert/],
    ['id > epoch(now())', /uses now/],
    ['id IN (SELECT 1)', /only named columns/],
    ["payment.kind = 'visa'", /payment ->> '\$.kind'/],
  ]) {
    const site = shapedSite({ tables: { t: { where } } })
    const [stop] = await site.attempt([insert({ id: 1, region: 'secret' })])
    assert.match(stop, message)
    assert.doesNotMatch(stop, /secret/)
    assert.equal(await site.rows('id'), undefined)
  }
})

test('a feed is shaped by the same rules', async () => {
  const t = {
    key: ['Customer Id'],
    hash: ['customer_id'],
    exclude: ['region', 'payment.card'],
    where: "Region = 'EU'",
    rename: { Town: 'city' },
    naming: 'snake_case',
  }
  const feed = feedIn({ t }, { hashKey: HASH_KEY })
  feed.settings.source.keepIn = { path: `${feed.folder}/kept` }
  const row = (id, region, more) =>
    `${JSON.stringify({ 'Customer Id': id, Region: region, payment: { card: '4', n: 1 }, ...more })}\n`
  await feed.load({ 't/1/a.jsonl': row(7, 'EU', { Town: 'Oslo' }) + row(8, 'EU', { city: 'Rome' }) + row(9, 'US') })
  await feed.load({ 't/2/a.jsonl': row(7, 'US') })
  assert.deepEqual(await feed.rows("COLUMNS('^[a-z]')"), [`${hashOf('8')}|{"n":1}|Rome`])
})
