// Each decoder must agree with a library about a damaged record, or call it bad, and leave its neighbours alone.
import assert from 'node:assert/strict'
import { isUtf8 } from 'node:buffer'
import { test } from 'node:test'
import { isLosslessNumber, parse } from 'lossless-json'
import protobuf from 'protobufjs'
import { avroShape } from '#src/changes/schemas/avro-schema.js'
import { protobufMessages } from '#src/changes/schemas/protobuf-schema.js'
import { withSession } from '#src/duckdb/engine.js'
import { avroType, framed, Raw, toJson } from '../support/debezium.js'
import { protobufBody, protobufType } from '../support/protobuf.js'
import { mutate, seeded } from '../support/random.js'
import { readerFor, runOf } from '../support/topic-in-memory.js'

const ROUNDS = Number(process.env.FUZZ_ROUNDS ?? 8000)

/** Decodes all the values side by side in one buffer, and returns each one's row, or undefined if it has none. */
async function decode(values, columns, schemas) {
  const reader = readerFor({ mode: 'append', columns }, schemas)
  const run = runOf(values.map((value) => ({ value })))
  const rows = []
  const reasons = new Map()
  async function collect() {
    const decoded = reader.take()
    const batch = { ...decoded, ...decoded.fold() }
    for (const { offset, reason } of batch.deadLetters) reasons.set(offset, reason)
    const names = [...Object.keys(columns), '_offset', '_rescued'].filter((name) =>
      batch.columns.some((column) => column.name === name),
    )
    for (const row of batch.rows
      ? await withSession(async (session) => session.query(`SELECT ${names} ${await batch.rows(session)}`))
      : [])
      rows[row._offset] = row
  }
  reader.startRun(run)
  for (let index = 0; index < run.count;) {
    const outcome = reader.read(run, index)
    assert.ok(outcome.kind !== 'stops-table' || outcome.code === 'TYPE_CONFLICT', `record ${index}: ${outcome.message}`)
    if (outcome.kind === 'needs-new-batch') await collect()
    else index++
  }
  await collect()
  return { rows, reasons }
}

const TEXT_COLUMNS = { a: 'text', b: 'text', c: 'text', d: 'text' }

function drawJson(random, depth = 0) {
  const scalars = [
    null,
    true,
    false,
    '',
    'plain text of some length',
    'é"\\\n😀',
    new Raw('"\\u00e9\\ud83d\\ude00\\/"'),
    -0.5,
    1e21,
    2n ** 63n,
    new Raw('-0'),
    new Raw('12.50E-3'),
    random.below(1e6),
  ]
  if (depth > 1 || random.chance(0.8)) return random.pick(scalars)
  return random.chance(0.5)
    ? [drawJson(random, depth + 1), drawJson(random, depth + 1)]
    : { k: drawJson(random, depth + 1) }
}

for (const wrapping of ['flat', 'envelope', 'schema']) {
  test(`JSON (${wrapping}) agrees with lossless-json`, async () => {
    const random = seeded(wrapping.length)
    const schema = '{"type":"struct","fields":[]}'
    const originals = Array.from({ length: ROUNDS }, () => {
      const row = Object.fromEntries(Object.keys(TEXT_COLUMNS).map((name) => [name, drawJson(random)]))
      const payload = toJson(
        wrapping === 'flat' ? row : { before: null, after: row, source: { x: drawJson(random), ts_ms: 1 }, op: 'c' },
      )
      return Buffer.from(wrapping === 'schema' ? `{"schema":${schema},"payload":${payload}}` : payload)
    })
    const values = originals.map((value, index) => (index % 2 ? mutate(random, value) : value))
    // A damaged name would be a new column each time.
    const names = new Set([
      'a',
      'b',
      'c',
      'd',
      'k',
      'x',
      'ts_ms',
      'before',
      'after',
      'source',
      'op',
      'schema',
      'payload',
      'type',
      'fields',
    ])
    const expected = values.map((value, index) => {
      try {
        let renamed = false
        JSON.parse(
          value.toString(),
          (name, item) => (
            (renamed ||=
              !/^\d+$/.test(name) &&
              !names.has(name) &&
              !(name === '' && item?.constructor === Object && Object.keys(item).length > 1)),
            item
          ),
        )
        const parsed = parse(value.toString())
        const row = wrapping === 'flat' ? parsed : (parsed.payload ?? parsed).after
        if (!renamed && row?.constructor === Object) return row
      } catch {
        if (!isValidJson(value)) return undefined
      }
      values[index] = originals[index]
      return 'unchanged'
    })
    const { rows, reasons } = await decode(values, TEXT_COLUMNS)
    let compared = 0
    for (const [index, row] of expected.entries()) {
      const about = `record ${index}: ${values[index].toString('latin1')}`
      if (values[index].equals(originals[index])) assert.ok(rows[index], about)
      if (!row) assert.ok(reasons.has(index), about)
      if (!row || row === 'unchanged' || !rows[index]) continue
      if (wrapping === 'flat') assert.ok(isUtf8(values[index]), about)
      for (const name of Object.keys(TEXT_COLUMNS)) {
        const [value = null, cell = null] = [row[name], rows[index][name]]
        if (typeof value === 'string' && !value.isWellFormed())
          assert.ok(name in JSON.parse(rows[index]._rescued), about)
        else if (value !== null && typeof value === 'object' && !isLosslessNumber(value))
          assert.deepEqual(parse(cell), value, about)
        else assert.equal(cell, value === null ? null : String(value), about)
      }
      compared += Number(!values[index].equals(originals[index]))
    }
    assert.ok(
      compared > ROUNDS / 100 && reasons.size > ROUNDS / 10,
      `${compared} damaged records compared, ${reasons.size} bad`,
    )
  })
}

test('a source block whose names have been learned is still checked, byte by byte', async () => {
  const event = (n) =>
    `{"after":{"a":"x"},"source":{"db":"shop","seq":"[\\"${n}\\"]","tx":${n},"low":-${n},"bit":${n % 10},"at":1.${n}},"op":"c"}`
  const steady = Buffer.from(event(1234))
  const damaged = [...steady.keys()]
    .filter((at) => at > steady.indexOf('"source":') + 9 && at < steady.indexOf(',"op"'))
    .flatMap((at) => [...'0/:"\\\0 '].map((byte) => Buffer.from(steady).fill(byte, at, at + 1)))
  const lesson = Array.from({ length: 300 }, (_, n) => Buffer.from(event(1000 + n)))
  for (const value of damaged) {
    const reader = readerFor({ mode: 'append', columns: TEXT_COLUMNS })
    const run = runOf([...lesson, value].map((each) => ({ value: each })))
    reader.startRun(run)
    const outcomes = Array.from({ length: run.count }, (_, index) => reader.read(run, index))
    assert.equal(outcomes.at(-1).kind, isValidJson(value) ? 'change' : 'dead-letter', String(value))
  }
})

function isValidJson(bytes) {
  try {
    JSON.parse(bytes.toString())
    return true
  } catch {
    return false
  }
}

test('Avro agrees with avsc', async () => {
  const random = seeded(9)
  const fields = (types) => Object.entries(types).map(([name, type]) => ({ name, type }))
  const row = {
    type: 'record',
    name: 'Row',
    fields: fields({
      a: 'long',
      b: ['null', 'string'],
      c: { type: 'array', items: { type: 'map', values: 'boolean' } },
      d: { type: 'enum', name: 'E', symbols: ['X', 'Y'] },
      e: 'double',
      f: 'bytes',
    }),
  }
  const source = { type: 'record', name: 'Source', fields: fields({ ts_ms: 'long', note: ['null', 'string'] }) }
  const schema = {
    type: 'record',
    name: 'Envelope',
    fields: fields({ before: ['null', row], after: ['null', 'Row'], source, op: 'string' }),
  }
  const type = avroType(schema)
  const drawRow = () => ({
    a: random.pick([0, -1, 2n ** 53n, -(2n ** 63n), random.below(1e15)]),
    b: random.pick([null, '', 'é😀 and more than twelve']),
    c: random.pick([[], [{ k: true }, {}]]),
    d: random.pick(['X', 'Y']),
    e: random(),
    f: Buffer.of(1, 2),
  })
  const originals = Array.from({ length: ROUNDS }, () =>
    type.toBuffer({
      before: random.chance(0.3) ? drawRow() : null,
      after: drawRow(),
      source: { ts_ms: 1, note: 'n' },
      op: 'u',
    }),
  )
  const bodies = originals.map((body, index) => (index % 2 ? mutate(random, body) : body))
  const registered = { format: 'avro', shape: avroShape(schema) }
  const { rows, reasons } = await decode(
    bodies.map((body) => framed(1, body)),
    { ...TEXT_COLUMNS, e: 'text', f: 'text' },
    { known: () => registered },
  )
  let compared = 0
  for (const [index, body] of bodies.entries()) {
    const about = `record ${index}: ${body.toString('hex')}`
    if (body.equals(originals[index])) assert.ok(rows[index], about)
    if (!rows[index]) continue
    const { op, before, after } = type.fromBuffer(body)
    const { a, b, c, d, e, f } = (op === 'd' ? before : after) ?? {}
    if (a === undefined || op === 't') continue
    const { _offset, _rescued, ...found } = rows[index]
    assert.deepEqual(
      { ...found, c: JSON.parse(found.c), e: Number(found.e) },
      { a: String(a), b, c, d, e, f: f.toString('base64') },
      about,
    )
    compared += Number(!body.equals(originals[index]))
  }
  assert.ok(
    compared > ROUNDS / 100 && reasons.size > ROUNDS / 10,
    `${compared} damaged records compared, ${reasons.size} bad`,
  )
})

function repeatsAField(body) {
  const numbers = []
  for (const reader = protobuf.Reader.create(body); reader.pos < reader.len;) {
    const tag = reader.uint32()
    reader.skipType(tag & 7)
    // 6 and 7 are a oneof, and 9 is a list.
    if (tag >>> 3 !== 9) numbers.push(tag >>> 3 === 7 ? 6 : tag >>> 3)
  }
  return new Set(numbers).size < numbers.length
}

test('Protobuf agrees with protobufjs', async () => {
  const random = seeded(11)
  const text = `syntax = "proto3";
    message Row { int64 a = 1; optional string b = 2; repeated sint64 c = 3; Part d = 4; fixed64 e = 5;
      oneof choice { bytes f = 6; uint32 g = 7; } double h = 8; repeated Part i = 9; map<string, int32> j = 10;
      message Part { bool on = 1; string name = 2; repeated sfixed32 list = 3; } }`
  const type = protobufType(text, 'Row')
  const drawPart = () => random.pick([{}, { on: true, name: 'é"', list: [-1, 2] }])
  const originals = Array.from({ length: ROUNDS }, () =>
    protobufBody(type, {
      a: random.pick([0, -1, '9007199254740993', '-9223372036854775808', random.below(1e15)]),
      b: random.pick([undefined, '', 'é😀 and more than twelve']),
      c: random.pick([[], [0, -1, '9223372036854775807']]),
      d: random.chance(0.7) ? drawPart() : undefined,
      e: random.pick([0, '18446744073709551615']),
      ...random.pick([{}, { f: Buffer.of(1, 2) }, { g: random.below(2 ** 32) }]),
      h: random(),
      i: random.pick([[], [drawPart(), drawPart()]]),
      j: random.pick([{}, { k: -1, '': 0 }]),
    }),
  )
  // Two messages end to end are one message, with most fields twice.
  const whole = originals.map((body, index) => (index % 3 ? body : Buffer.concat([random.pick(originals), body])))
  const bodies = whole.map((body, index) => (index % 2 ? mutate(random, body) : body))
  const registered = { format: 'protobuf', messages: protobufMessages(text) }
  const { rows, reasons } = await decode(
    bodies.map((body) => framed(1, [0, ...body])),
    Object.fromEntries([...'abcdefghij'].map((name) => [name, 'text'])),
    { known: () => registered },
  )
  const part = ({ on, name, list }) => ({ on, name, list: [...list] })
  let compared = 0
  for (const [index, body] of bodies.entries()) {
    const about = `record ${index}: ${body.toString('hex')}`
    if (body.equals(whole[index])) assert.ok(rows[index], about)
    if (!rows[index]) continue
    let sent
    try {
      sent = type.decode(body)
    } catch (error) {
      // The decoder never looks inside a value that a later one replaces.
      assert.ok(repeatsAField(body), `${about}: ${error}`)
      continue
    }
    const { a, b, c, d, e, f, g, h, i, j } = rows[index]
    assert.deepEqual(
      [a, b, c, JSON.parse(d), e, f, g, Number(h) + 0, JSON.parse(i), JSON.parse(j)],
      [
        String(sent.a),
        sent.b ?? null,
        `[${sent.c}]`,
        sent.d && part(sent.d),
        String(sent.e),
        sent.choice === 'f' ? Buffer.from(sent.f).toString('base64') : null,
        sent.choice === 'g' ? String(sent.g) : null,
        sent.h + 0,
        sent.i.map(part),
        { ...sent.j },
      ],
      about,
    )
    compared += Number(!body.equals(whole[index]))
  }
  assert.ok(
    compared > ROUNDS / 100 && reasons.size > ROUNDS / 10,
    `${compared} damaged records compared, ${reasons.size} bad`,
  )
})

test('an Avro array of billions of nothing is refused at once', async () => {
  const schema = { type: 'record', name: 'Row', fields: [{ name: 'a', type: { type: 'array', items: 'null' } }] }
  const value = framed(1, Buffer.of(0xfe, 0xff, 0xff, 0xff, 0xff, 0x7f, 0))
  const { reasons } = await decode([value], {}, { known: () => ({ format: 'avro', shape: avroShape(schema) }) })
  assert.match(reasons.get(0), /more items than it has bytes/)
})
