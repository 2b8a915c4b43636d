import assert from 'node:assert/strict'
import { changeStream } from '../support/change-stream.js'
import { modelRows } from '../support/model.js'
import { Flow } from './flow.js'

const PACE_MS = 400
const RECORDS_A_SEND = 12

/** A stream's records, split where the schema changes. */
function stagesOf(records) {
  const stages = []
  let current
  for (const record of records) {
    const id = Buffer.isBuffer(record.value) ? record.value.readInt32BE(1) : current
    if (id !== current || !stages.length) stages.push([])
    stages.at(-1).push(record)
    current = id
  }
  return stages.filter((stage) => stage.length > 100)
}

export async function createTopic(kafka, name, partitions) {
  const configEntries = [{ name: 'retention.ms', value: '-1' }]
  return { topic: await kafka.createTopic({ name, partitions, configEntries }), ends: Array(partitions).fill(0) }
}

/** Keeps a trickle of Avro changes going to each table's topic, and remembers them for the model. */
export class Traffic extends Flow {
  /** Each is `{ mode, name, topic, sent }`. */
  tables = []
  /** What the registry must hold. */
  schemas
  stage = 0
  #kafka

  constructor(kafka) {
    super(PACE_MS)
    this.#kafka = kafka
  }

  static async create(kafka, prefix, seed, modes) {
    const traffic = new Traffic(kafka)
    for (const [index, mode] of modes.entries()) {
      // These records' timestamps come round again, so only one partition can place a truncate.
      const partitions = modes.length > 1 && (seed + index) % 2 ? 1 : 3
      const name = mode.replace('-', '_')
      const place = await createTopic(kafka, `${prefix}.${name}`, partitions)
      traffic.addTable({ mode, name, ...place }, seed + index, partitions === 1 && mode !== 'upsert')
    }
    return traffic
  }

  addTable(table, seed, truncates) {
    const options = { count: 3000, keys: 200, format: 'avro', partitions: table.ends.length }
    const { records, schemas } = changeStream({ seed, truncates, ...options })
    this.schemas = schemas
    this.tables.push({ ...table, sent: [], stages: stagesOf(records) })
  }

  sendSome(turn) {
    return this.#sendNext(this.tables[turn % this.tables.length])
  }

  sendToAll() {
    return Promise.all(this.tables.map((table) => this.#sendNext(table)))
  }

  /** `rows` are in the form of `modelRows`. */
  check({ mode, name, sent }, rows) {
    const wanted = modelRows(sent, mode)
    assert.equal(
      rows.length,
      wanted.length,
      `dbo.${name} differs from the model: ${rows.length} rows, not ${wanted.length}`,
    )
    assert.deepEqual(rows, wanted)
  }

  sendBadRecord() {
    const [table] = this.tables
    return this.#send(table, [table.stages.flat().find(({ event }) => event.op === 'bad')])
  }

  #sendNext(table) {
    if (table.silentTurns-- > 0) return undefined
    const stage = table.stages[this.stage]
    const records = stage.splice(0, RECORDS_A_SEND)
    stage.push(...records)
    return this.#send(table, records)
  }

  #send(table, records) {
    return this.whilePaused(async () => {
      // A restarted broker may lead only some partitions, and kafkajs would then send the others' records twice.
      for (const partition of table.ends.keys()) {
        const own = records
          .filter((record) => record.partition === partition)
          .map((record) => ({ headers: table.headers, ...record }))
        await this.#kafka.produce(table.topic, own)
      }
      table.sent.push(...records.map((record) => ({ ...record, offset: table.ends[record.partition]++ })))
    })
  }
}
