// A record that fits a template is read from its tape. It must come out as the full reader would have it.
import assert from 'node:assert/strict'
import { mock, test } from 'node:test'
import { AvroDecoder } from '#src/changes/avro/avro-decoder.js'
import { cellText } from '#src/changes/columns/cell-text.js'
import { JsonDecoder } from '#src/changes/json/json-decoder.js'
import { newPosition, readPosition } from '#src/changes/order/log-position.js'
import { avroShape } from '#src/changes/schemas/avro-schema.js'
import { SOURCE } from '#src/changes/source-info.js'
import { Template } from '#src/changes/tape/template.js'
import { avroType, framed, Raw, toJson } from '../support/debezium.js'
import { mutate, seeded } from '../support/random.js'
import { readerFor, runOf } from '../support/topic-in-memory.js'

const RECORDS = 1500
const COLUMNS = { id: 'bigint', a: 'text', b: 'decimal(18,2)', c: 'timestamp-micros', d: 'double' }

function orReason(read) {
  try {
    return read()
  } catch ({ reason }) {
    return reason
  }
}

function factsOf({ kind, op, hasBefore, hasAfter, beforeStart, beforeEnd, afterStart, afterEnd, sentMs, source }) {
  const position = newPosition()
  return {
    kind,
    op,
    hasBefore,
    hasAfter,
    beforeStart,
    beforeEnd,
    afterStart,
    afterEnd,
    sentMs,
    origin: orReason(() => source.origin),
    timeMicros: source.timeMicros,
    sharing: readPosition(source, position),
    position,
    texts: Object.values(SOURCE).map((field) => orReason(() => source.text(field))),
  }
}

/** All that a reader makes of each record. With `ranks`, it looks at each before its turn. */
function readAll(values, schemas, { ranks }) {
  const reader = readerFor({ mode: 'append', columns: COLUMNS }, schemas)
  const run = runOf(values.map((value) => ({ value })))
  const outcomes = []
  // Each record's position would otherwise depend on those before it.
  reader.order.judge = () => undefined
  reader.startRun(run)
  for (let index = 0; index < run.count;) {
    const position = newPosition()
    const rank = ranks && [reader.events.readRank(run, index, position), position]
    const result = reader.read(run, index)
    const { unfolded: rows } = reader.take()
    if (result.kind === 'needs-new-batch') continue
    const cells = [...rows.buffers]
      .filter(([, { states }]) => states[0])
      .map(([name, buffer]) => [
        name,
        buffer.states[0] === 1 ? cellText(buffer, 0, rows.heap.bytes) : buffer.states[0],
        buffer.rescued.get(0),
      ])
    outcomes.push({ result, rank, cells: rows.count ? cells : [], facts: factsOf(reader.events.read(run, index++)) })
  }
  return outcomes
}

function assertAlike(values, schemas, Decoder) {
  for (const ranks of [false, true]) {
    const written = mock.method(Template.prototype, 'writeRow')
    const fromTapes = readAll(values, schemas, { ranks })
    assert.ok(written.mock.callCount() > values.length / 2, `only ${written.mock.callCount()} came from tapes`)
    mock.method(Decoder.prototype, 'scan', () => undefined)
    const inFull = readAll(values, schemas, { ranks })
    mock.reset()
    for (const [index, outcome] of inFull.entries())
      assert.deepEqual(fromTapes[index], outcome, `record ${index}: ${values[index].toString('latin1')}`)
  }
}

const drawSource = (random, index) => ({
  version: '3.6',
  connector: 'postgresql',
  ts_ms: 1_767_225_600_000 + index,
  snapshot: index < 50 ? 'true' : 'false',
  db: 'shop',
  sequence: `["${index}","${index + 1}"]`,
  table: index > RECORDS / 2 ? random.pick(['orders', 'órders']) : 'orders',
  lsn: random.pick([index, index, null, -1]),
})

function drawEvent(random, index, drawRow) {
  const op = random.pick(['c', 'c', 'u', 'd'])
  const before = op === 'd' || (op === 'u' && random.chance(0.5)) ? drawRow() : null
  return { before, after: op === 'd' ? null : drawRow(), source: drawSource(random, index), op, ts_ms: index }
}

for (const form of ['flat', 'envelope', 'schema', 'spaced']) {
  test(`JSON (${form}) reads the same from a tape`, () => {
    const random = seeded(form.length)
    const odd = [null, true, '', 'é"\\\n😀', -0.5, 1e21, 2n ** 63n, new Raw('-0'), [1], { value: 1, set: true }]
    const draw = (usual) => (random.chance(0.7) ? usual : random.pick(odd))
    const drawRow = () => ({
      id: draw(random.below(1e12)),
      a: draw(random.pick(['text', '__debezium_unavailable_value'])),
      b: draw(random.below(1e4) / 100),
      c: draw(random.below(1e15)),
      d: draw(random()),
    })
    const values = Array.from({ length: RECORDS }, (_, index) => {
      const text = toJson(form === 'flat' ? drawRow() : drawEvent(random, index, drawRow))
      const whole = form === 'schema' ? `{"schema":{"type":"struct","fields":[]},"payload":${text}}` : text
      const value = Buffer.from(
        form === 'spaced' ? ` ${whole.replaceAll('":', '" : ').replaceAll(',"a', ' ,\n"a')}\n` : whole,
      )
      // More damage than this would have the reader give up on templates.
      return random.chance(0.03) ? mutate(random, value) : value
    })
    assertAlike(values, undefined, JsonDecoder)
  })
}

test('Avro reads the same from a tape', () => {
  const random = seeded(4)
  const record = (name, types) => ({
    type: 'record',
    name,
    fields: Object.entries(types).map(([field, type]) => ({ name: field, type })),
  })
  const optional = (type) => ['null', type]
  const row = record('Row', {
    id: 'long',
    a: ['string', 'null'],
    b: optional('bytes'),
    c: optional('long'),
    d: 'double',
    e: 'boolean',
    f: 'float',
    g: optional({ type: 'array', items: 'int' }),
  })
  const source = record('Source', {
    version: 'string',
    connector: 'string',
    ts_ms: 'long',
    snapshot: optional('string'),
    db: 'string',
    sequence: optional('string'),
    table: 'string',
    lsn: optional('long'),
  })
  const schema = record('Envelope', {
    before: optional(row),
    after: optional('Row'),
    source,
    op: 'string',
    ts_ms: optional('long'),
  })
  const type = avroType(schema)
  const drawLong = () => random.pick([1n, -1n]) * (2n ** BigInt(random.below(63)) - BigInt(random.below(2)))
  const drawRow = () => ({
    id: drawLong(),
    a: random.pick([null, '', 'é😀'.repeat(random.below(40))]),
    b: random.pick([null, Buffer.from('12.5')]),
    c: random.pick([null, drawLong()]),
    d: random(),
    e: random.chance(0.5),
    f: 0.5,
    g: random.pick([null, [1, 2]]),
  })
  const values = Array.from({ length: RECORDS }, (_, index) => {
    const body = type.toBuffer(drawEvent(random, index, drawRow))
    return framed(1, random.chance(0.4) ? mutate(random, body) : body)
  })
  const registered = { format: 'avro', shape: avroShape(schema) }
  assertAlike(values, { known: () => registered }, AvroDecoder)
})
