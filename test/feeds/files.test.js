import assert from 'node:assert/strict'
import { test } from 'node:test'
import { silentLog } from '#src/core/log.js'
import { feedIn } from '../support/feed.js'

const CLEAN = 'id,name,amount,day\n1,Åsa,1234.50,2024-01-31\n2,"Li, Wei",-0.25,2024-02-01\n'
const SAVED_AS = {
  clean: CLEAN,
  'CRLF with a byte order mark': `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`,
  'CR alone': CLEAN.replaceAll('\n', '\r'),
  'mixed line ends': CLEAN.replace('\n', '\r\n'),
  'UTF-16': Buffer.from(`\ufeff${CLEAN}`, 'utf16le'),
  'no last line break': CLEAN.trim(),
  'empty rows': `\n${CLEAN.replace('\n2', '\n,,,\n  \n\n2')}\n`,
  'a title': `Sales, January\n\n${CLEAN}`,
  'a title from a spreadsheet': `Sales,,,\nExported,2024-02-02,,\n,,,\n${CLEAN}`,
  'a title with a separator': `Sales, January, all shops\n${CLEAN}`,
  comments: `# made by a, b, c, d\n# rows: 2\n${CLEAN}`,
  'two files joined': CLEAN.replace('\n2', '\n\ufeffid,name,amount,day\n2'),
  'names for groups of columns': `Who,,What,\n${CLEAN}`,
  'a separator at the end': CLEAN.replaceAll('\n', ',\n'),
  'spaces after separators': 'id, name, amount, day\n1, Åsa, 1234.50, 2024-01-31\n2, "Li, Wei", -0.25, 2024-02-01\n',
  tabs: 'id\tname\tamount\tday\n1\tÅsa\t1234.50\t2024/1/31\n2\tLi, Wei\t-0.25\t2024/2/1\n',
  German: 'sep=;\nid;name;amount;day\n1;Åsa;1.234,50;31.01.2024\n2;Li, Wei;0,25-;01.02.2024\n',
  American: 'id,name,amount,day\n1,Åsa,"1,234.50",1/31/2024\n2,"Li, Wei",(0.25),2/1/2024\n',
  'month names': 'id|name|amount|day\n1|Åsa|1 234.50|31 January 2024\n2|Li, Wei|\u22120.25|Feb 1, 2024\n',
}

for (const [name, content] of Object.entries(SAVED_AS))
  test(`a CSV file loads alike: ${name}`, async () => {
    const feed = feedIn()
    assert.equal((await feed.load({ 't/1/a.csv': content })).deadLetters, 0)
    assert.deepEqual(await feed.types(), { id: 'BIGINT', name: 'VARCHAR', amount: 'DECIMAL(18,2)', day: 'DATE' })
    assert.deepEqual(await feed.rows('id, name, amount, day'), [
      '1|Åsa|1234.50|2024-01-31',
      '2|Li, Wei|-0.25|2024-02-01',
    ])
  })

test('a type is inferred only if every row keeps its value', async () => {
  const cases = {
    zip: ['10115', '01067', 'VARCHAR', '01067'],
    phone: ['1', '+4930123', 'VARCHAR', '+4930123'],
    wide: ['1', '9223372036854775808', 'DECIMAL(38,0)', '9223372036854775808'],
    huge: ['1', '1'.repeat(40), 'VARCHAR', '1'.repeat(40)],
    cents: ['1', '12345678901234567.89', 'DECIMAL(38,2)', '12345678901234567.89'],
    tiny: ['1', '1.5e-9', 'DOUBLE', '1.5e-09'],
    code: ['1', '12E3', 'VARCHAR', '12E3'],
    address: ['1', '192.168.100.200', 'VARCHAR', '192.168.100.200'],
    day: ['2024-01-01', '2024-02-30', 'VARCHAR', '2024-02-30'],
    zoned: ['2024-01-01T00:00:00+00:00', '2024-01-01T10:00:00-05:30', 'TIMESTAMP', '2024-01-01 15:30:00'],
    spelled: ['2024-01-01', '2024-01-01 1:05:01.25 PM +0200', 'TIMESTAMP', '2024-01-01 11:05:01.25'],
    nanos: ['2024-01-01', '2024-01-01T00:00:00.123456789Z', 'VARCHAR', '2024-01-01T00:00:00.123456789Z'],
    late: ['', 'TRUE', 'BOOLEAN', 'true'],
    json: ['1', '{"a":1}', 'VARCHAR', '{"a":1}'],
  }
  const names = Object.keys(cases)
  const line = (at) => `${names.map((name) => cases[name][at]).join(',')},${at}\n`
  const feed = feedIn()
  await feed.load({ 't/1/a.csv': `${names},is_last\n${line(0).repeat(3000)}${line(1)}` })
  const types = await feed.types()
  const [row] = await feed.sql(`SELECT ${names} FROM dbo.t WHERE is_last = 1`)
  assert.deepEqual(
    names.map((name, index) => [name, types[name], row[index]]),
    names.map((name) => [name, ...cases[name].slice(2)]),
  )
})

test('an ambiguous date or number is an error that names its column, until something settles it', async () => {
  const feed = feedIn()
  feed.put({ 't/1/a.csv': 'due\n01/02/2024\n', 'u/1/a.csv': 'id;price\n1;1.234\n' })
  const { stopped } = await feed.attempt()
  assert.match(stopped.get('dbo.t').message, /t\/1\/a.csv.*column due.*dateOrder/)
  assert.match(stopped.get('dbo.u').message, /column price.*decimalSeparator/)
  feed.settings.tables = { u: { decimalSeparator: ',' } }
  await feed.load({ 't/0/a.csv': 'due\n31/01/2024\n' })
  assert.deepEqual(await feed.rows('due'), ['2024-01-31', '2024-02-01'])
  assert.deepEqual(await feed.rows('price', 'u'), ['1234'])
})

test('marks that first show far into a file are not guessed at', async () => {
  const csv = `id;price\n${'1;1.234\n'.repeat(600)}2;1,234\n`
  await assert.rejects(feedIn().load({ 't/1/a.csv': csv }), /column price are ambiguous/)
})

test('bad rows become dead letters with their file, line and bytes', async () => {
  const feed = feedIn({ t: { key: ['id'] } })
  const csv = Buffer.from(
    'id,note\r\n1,"two\r\nlines"\r\n2\r\n\r\n3,a,b\r\n4,"stray\r\n5,"ok"\r\n,no key\r\n6,caf\xe9\r\n7,5" pipe\r\n',
    'latin1',
  )
  const result = await feed.load({ 't/1/a.csv': csv, 't/1/b.jsonl': '{"id":8}\n\n{"id":\n[9]\n{"note":"x"}\n' })
  assert.deepEqual(await feed.rows('id, note'), ['1|two\r\nlines', '5|ok', '7|5" pipe', '8|null'])
  assert.deepEqual(
    (await feed.letters()).map(({ file, offset, value }) => `${file}:${offset} ${value.toString('latin1')}`),
    [
      'a.csv:4 2',
      'a.csv:6 3,a,b',
      'a.csv:7 4,"stray',
      'a.csv:9 ,no key',
      'a.csv:10 6,caf\xe9',
      'b.jsonl:3 {"id":',
      'b.jsonl:4 [9]',
      'b.jsonl:5 {"note":"x"}',
    ].map((text) => `t/1/${text}`),
  )
  assert.deepEqual([result.applied, result.deadLetters], [4, 8])
})

test('a row of totals is never loaded as data unless the table says so', async () => {
  const feed = feedIn({ u: { lastRow: 'totals' }, v: { lastRow: 'data' } })
  const csv = 'name,amount\nShell,1\nTotal,1\n\n'
  await feed.load({ 't/1/a.csv': csv, 'u/1/a.csv': csv, 'v/1/a.csv': csv })
  assert.deepEqual(
    [await feed.rows('name'), await feed.rows('name', 'u'), await feed.rows('name', 'v')],
    [['Shell'], ['Shell'], ['Shell', 'Total']],
  )
  assert.deepEqual(
    (await feed.letters()).map(({ file, offset }) => [file, offset]),
    [['t/1/a.csv', 3]],
  )
})

test('a row of units is dropped or loaded as the table says', async () => {
  const feed = feedIn({ u: { firstRow: 'units' }, v: { firstRow: 'data' } })
  const csv = 'name,weight,height\n,kg,cm\nAl,70,180\n'
  await feed.load({ 'u/1/a.csv': csv, 'v/1/a.csv': csv })
  assert.deepEqual([await feed.rows('weight + 1', 'u'), await feed.rows('weight', 'v')], [['71'], ['70', 'kg']])
})

test('a word for no value leaves a new column its type, and is rescued', async () => {
  const feed = feedIn()
  await feed.load({
    't/1/a.csv': 'id,n,day,country\n1,N/A,-,NA\n2,9, ,NA\n3,10,31/01/2024,NA\n',
    't/1/b.csv': 'n,id\nnull,4\n',
  })
  assert.deepEqual(await feed.types(), { id: 'BIGINT', n: 'BIGINT', day: 'DATE', country: 'VARCHAR' })
  assert.deepEqual(await feed.rows('id, n, day, country, json(_rescued)'), [
    '1|null|null|NA|{"day":"-","n":"N/A"}',
    '2|9|null|NA|null',
    '3|10|2024-01-31|NA|null',
    '4|null|null|null|{"n":"null"}',
  ])
  await assert.rejects(feed.load({ 'u/1/a.csv': 'due\n01/02/2024\nn/a\n' }), /column due are ambiguous/)
})

test('whole numbers that a later period shows to be identifiers become text, also in a key', async () => {
  const feed = feedIn({ t: { key: ['id'], explode: ['tags'] } })
  await feed.load({ 't/1/a.csv': 'id,card,tags\n7,1,[1]\n', 't/2/a.csv': `id,card,tags\n007,${'1'.repeat(40)},[2]\n` })
  assert.deepEqual(await feed.rows('id, card'), [`007|${'1'.repeat(40)}`, '7|1'])
  assert.deepEqual(await feed.rows('id, entry_value', 't_tags'), ['007|2', '7|1'])
})

test('a row with no key is found in a file that is otherwise clean', async () => {
  const feed = feedIn({ t: { key: ['id'] } })
  await feed.load({ 't/1/a.csv': 'id,note\n1,"a\nb"\n,c\n' })
  assert.deepEqual(
    (await feed.letters()).map(({ offset }) => offset),
    [4],
  )
})

test('lines are counted right far into a file', async () => {
  const feed = feedIn()
  const result = await feed.load({
    't/1/a.csv': `id,note\r\n${`1,"${'x'.repeat(90)}\r\ny"\r\n`.repeat(25_000)}bad\r\n2,${'z'.repeat(3e6)}\r\n`,
    't/1/b.jsonl': `${`{"id":1,"note":"${'x'.repeat(90)}"}\r\n`.repeat(25_000)}bad\r\n{"note":"${'z'.repeat(5e6)}"}`,
  })
  assert.equal(result.applied, 50_002)
  assert.deepEqual(
    (await feed.letters()).map(({ offset }) => offset),
    [50_002, 25_001],
  )
})

test('a very long last row is not lost', async () => {
  const feed = feedIn()
  await feed.load({ 't/1/a.csv': `id,note\n1,a\n2,${'z'.repeat(15e6)}\n` })
  assert.deepEqual(await feed.rows('id, length(note)'), ['1|1', '2|15000000'])
  await assert.rejects(feed.load({ 'u/1/a.csv': `id,note\n1,a\n2,${'z'.repeat(40e6)}\n` }), /line 3 is longer/)
})

test('a file that is bad throughout is refused, and is not turned into dead letters', async () => {
  const feed = feedIn({ t: { skipLines: 0 } }, { deadLetters: { maxInARow: 5 } })
  await assert.rejects(feed.load({ 't/1/a.csv': `a,b\n${'1,2,3\n'.repeat(9)}` }), /too many rows are bad/)
})

test('empty, repeated and reserved headers all get a column', async () => {
  const feed = feedIn({ t: { exclude: ['secret'] } })
  feed.settings.source.keepIn = { path: 'raw' }
  await feed.load({ 't/1/a.csv': `a,a,,a_2,_period,secret,"it's ""x"""\n1,2,3,4,5,6,7\n` })
  const names = Object.keys(await feed.types())
  assert.deepEqual(names, ['a', 'a_3', 'column3', 'a_2', `it's "x"`])
  assert.deepEqual(await feed.rows(`COLUMNS('^_period')`), ['5|1'])
})

test('settings overrule the reader', async () => {
  const columns = { zip: 'int', amount: 'decimal(9,2)', day: 'date', at: 'timestamp-millis', id: 'text' }
  const feed = feedIn({ t: { columns, quote: "'", escape: '\\', encoding: 'latin1', nullValues: ['NULL'] } })
  await feed.load({
    't/1/a.csv': Buffer.from(
      "id,zip,amount,day,at,name\n1,007,1.5,20240131,1000,'d\\'\xe9, x'\n2,NULL,1.255,45292,x,\"\n",
      'latin1',
    ),
  })
  assert.deepEqual(await feed.rows('id, zip, amount, day, "at", name, json(_rescued)'), [
    "1|7|1.50|2024-01-31|1970-01-01 00:00:01|d'é, x|null",
    '2|null|null|null|null|"|{"amount":"1.255","at":"x","day":"45292"}',
  ])
})

test('JSON keeps every digit, its text stays text, and what is nested becomes JSON text', async () => {
  const row =
    '{"id":9007199254740993,"sum":12345678901234567.89,"zip":"123","on":true,"tags":{"a": [1.10]},"none":null}'
  const feed = feedIn()
  await feed.load({
    't/1/a.jsonl': `\ufeff${row}`,
    't/2/a.json': `[\n${row}\n]`,
    't/3/a.json': `{"data":[${row}],"n":1}`,
    't/4/a.json': row,
    't/5/a.jsonl': `[\n${row}\n]`,
  })
  assert.deepEqual(await feed.types(), {
    id: 'BIGINT',
    sum: 'DECIMAL(38,2)',
    zip: 'VARCHAR',
    on: 'BOOLEAN',
    tags: 'VARCHAR',
  })
  assert.deepEqual(
    await feed.rows('id, sum, zip, "on", tags'),
    Array(5).fill('9007199254740993|12345678901234567.89|123|true|{"a":[1.10]}'),
  )
})

test('a changed layout adds, widens and rescues, within a period and between periods', async () => {
  const feed = feedIn()
  await feed.load({ 't/1/a.csv': 'id,n,day,old\n1,5,2024-01-01,x\n', 't/1/b.csv': 'n;ID\n6;2\n' })
  await feed.load({ 't/2/a.csv': 'Id,n,day,new\n3,1.25,2024-01-02 10:00:00,y\n4,N/A,,z\n5,007,soon,\n' })
  assert.deepEqual(await feed.rows('id, n, day, old, new, json(_rescued)'), [
    '1|5.00|2024-01-01 00:00:00|x|null|null',
    '2|6.00|null|null|null|null',
    '3|1.25|2024-01-02 10:00:00|null|y|null',
    '4|null|null|null|z|{"n":"N/A"}',
    '5|null|null|null|null|{"day":"soon","n":"007"}',
  ])
})

test("a table's first load warns of a misspelt name under columns or explode", async () => {
  const named = {
    columns: { Amount: 'text', amout: 'text' },
    key: ['id'],
    explode: ['tagz'],
  }
  const feed = feedIn({ t: named })
  const warnings = []
  const log = { ...silentLog, warn: (_, message) => warnings.push(message) }
  await feed.load({ 't/1/a.csv': 'id,amount,card\n1,2,3\n', 't/2/a.csv': 'id\n2\n' }, { log })
  assert.deepEqual(warnings, [
    'The first files of dbo.t have no amout (under columns) or tagz (under explode); check the spelling.',
  ])
})
