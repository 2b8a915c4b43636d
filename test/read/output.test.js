import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { withReader } from '#src/connector/reading.js'
import { csvLines, jsonLines } from '#src/read/outputs/lines.js'
import { writeParquet } from '#src/read/outputs/parquet.js'
import { duckRows, field } from '../support/delta/table.js'
import { servicesIn } from '../support/in-process.js'
import { lakeSource } from '../support/reading.js'

const source = lakeSource()
const big = source.table('big')
big.create([field('id', 'long')])
for (const from of [0, 150_000]) big.commit(await big.file(`SELECT range AS id FROM range(${from}, ${from + 150_000})`))

const deliver = (sql, output, options = {}) =>
  withReader(servicesIn(source.folder, source.settings), (reader) => reader.read(sql, options, output))

const textBy = (lines) => (sql) =>
  deliver(sql, async (result) => {
    let text = ''
    for await (const piece of lines(result)) text += piece
    return text
  })
const [json, csv] = [textBy(jsonLines), textBy(csvLines)]

// A value, as JSON, and as a CSV field.
const VALUES = [
  ['NULL', 'null', ''],
  ['true', 'true', 'true'],
  ['-9007199254740991', '-9007199254740991', '-9007199254740991'],
  ['9007199254740993', '"9007199254740993"', '9007199254740993'],
  ['(-9223372036854775808)::BIGINT', '"-9223372036854775808"', '-9223372036854775808'],
  ['12345678901234567890.10', '"12345678901234567890.10"', '12345678901234567890.10'],
  ['0.1::FLOAT', '0.1', '0.1'],
  ['-1e300', '-1e+300', '-1e+300'],
  ["'NaN'::DOUBLE", '"nan"', 'nan'],
  ["DATE '0001-01-01'", '"0001-01-01"', '0001-01-01'],
  ["TIMESTAMP '1969-12-31 23:59:59.999999'", '"1969-12-31T23:59:59.999999"', '1969-12-31T23:59:59.999999'],
  ["TIMESTAMPTZ '2025-01-01 00:00:00+02'", '"2024-12-31T22:00:00.000000Z"', '2024-12-31T22:00:00.000000Z'],
  ["TIMESTAMP_NS '2025-01-01 00:00:00.123456789'", '"2025-01-01T00:00:00.123456789"', '2025-01-01T00:00:00.123456789'],
  ["'infinity'::TIMESTAMPTZ", '"infinity"', 'infinity'],
  ["'\\xfb\\x00'::BLOB", '"+wA="', '+wA='],
  ["''", '""', '""'],
  ["'007'", '"007"', '007'],
  ["'-5.5'", '"-5.5"', '-5.5'],
  ["chr(65279) || 'é😀'", '"\ufeffé😀"', '\ufeffé😀'],
  [`'a,"b"' || chr(10) || chr(0)`, '"a,\\"b\\"\\n\\u0000"', '"a,""b""\n\0"'],
  ["'=1+1'", '"=1+1"', "'=1+1"],
  ["' @a,b'", '" @a,b"', `"' @a,b"`],
  [`('{"a":' || chr(10) || '1.10}')::JSON`, '{"a": 1.10}', '"{""a"":\n1.10}"'],
  ['[]::INTEGER[]', '[]', '[]'],
  ['[[9007199254740993, NULL], NULL]', '[["9007199254740993",null],null]', '"[[""9007199254740993"",null],null]"'],
  [`{'a"': 1.50, b: MAP {1: NULL}}`, '{"a\\"":"1.50","b":{"1":null}}', '"{""a\\"""":""1.50"",""b"":{""1"":null}}"'],
]

test('each kind of value is exact in JSON Lines and in CSV', async () => {
  const sql = `SELECT ${VALUES.map(([value], index) => `${value} AS v${index}`)}`
  assert.equal(await json(sql), `{${VALUES.map(([, text], index) => `"v${index}":${text}`)}}\n`)
  assert.equal(await csv(sql), `${VALUES.map((_, index) => `v${index}`)}\n${VALUES.map(([, , text]) => text)}\n`)
})

test('names stay text, and repeated ones are numbered', async () => {
  const sql = `SELECT 1 AS "=a'""", 2 AS c1, 3 AS c1`
  assert.equal(await json(sql), `{"=a'\\"":1,"c1":2,"c1_1":3}\n`)
  assert.equal(await csv(sql), `"'=a'""",c1,c1_1\n1,2,3\n`)
  assert.equal(await csv('SELECT 1 AS a WHERE false'), 'a\n')
})

test('a long result keeps its order', async () => {
  const lines = (await csv("SELECT id FROM ext_onelake('lake', 'big') ORDER BY id DESC")).trimEnd().split('\n')
  assert.equal(lines.length, 300_001)
  assert.ok(lines.slice(1).every((line, index) => Number(line) === 299_999 - index))
})

test('a query that fails after its first rows is an error, not a short result', async () => {
  const sql = `SELECT repeat('x', 50), (CASE WHEN id = 299999 THEN 'z' ELSE '1' END)::INTEGER FROM ext_onelake('lake', 'big')`
  let pieces = 0
  const count = async (result) => {
    for await (const _ of jsonLines(result)) pieces++
  }
  await assert.rejects(deliver(sql, count), { code: 'FAILED', message: /Conversion Error/ })
  assert.ok(pieces > 0)
})

test('Parquet keeps sums of integers, and intervals, exact', async () => {
  const file = join(source.folder, 'sums.parquet')
  const sql = "SELECT sum(9007199254740993) AS n, {HUGEINT: [n]} AS nested, INTERVAL '-1.000001 seconds' AS span"
  await deliver(sql, (result) => writeParquet(result, file), { writesBeside: file })
  assert.deepEqual(await duckRows(`FROM '${file}'`), [
    { n: '9007199254740993', nested: "{'HUGEINT': [9007199254740993]}", span: '-00:00:01.000001' },
  ])
})
