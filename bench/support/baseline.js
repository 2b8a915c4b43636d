// The main job as it is usually first written: kafkajs, avsc or JSON.parse, an object for each row, parquetjs-lite,
// and the same delete and insert. It has no checkpoint and takes no bad input. Usage: baseline.js JOB.json
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { DuckDBInstance } from '@duckdb/node-api'
import avro from 'avsc'
import kafkajs from 'kafkajs'
import parquet from 'parquetjs-lite'

const { brokers, topic, folder, format, schemas, records, columns } = JSON.parse(readFileSync(process.argv[2], 'utf8'))
const BATCH = 100_000
const PARQUET_TYPES = {
  int: 'INT32',
  date: 'INT32',
  double: 'DOUBLE',
  boolean: 'BOOLEAN',
  timestamp: 'INT64',
  amount: 'INT64',
}
const CASTS = {
  date: (name) => `DATE '1970-01-01' + ${name}`,
  timestamp: (name) => `make_timestamp(${name})`,
  amount: (name) => `(${name} * 0.01)::DECIMAL(18,2)`,
}

const kinds = Object.entries(columns).map(([name, [kind]]) => [name, kind])
const fields = Object.fromEntries(
  kinds.map(([name, kind]) => [name, { type: PARQUET_TYPES[kind] ?? 'UTF8', optional: true }]),
)
const schema = new parquet.ParquetSchema({ id: { type: 'INT64' }, ...fields, op: { type: 'UTF8' } })
const values = ['id', ...kinds.map(([name, kind]) => `${CASTS[kind]?.(name) ?? name} AS ${name}`)]
const amounts = kinds.filter(([, kind]) => kind === 'amount').map(([name]) => name)
const type = format === 'avro' && avro.Type.forSchema(schemas[2])
const decode = {
  avro: (bytes) => type.fromBuffer(bytes.subarray(5)),
  json: JSON.parse,
  'json-schema': (bytes) => JSON.parse(bytes).payload,
}[format]

const warehouse = await (await DuckDBInstance.create(join(folder, 'baseline.duckdb'))).connect()
const consumer = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING }).consumer({
  groupId: folder,
  maxWaitTimeInMs: 100,
})
const latest = new Map()
let seen = 0

async function load() {
  const file = join(folder, `${seen}.parquet`)
  const writer = await parquet.ParquetWriter.openFile(schema, file, { useDataPageV2: false })
  for (const row of latest.values()) await writer.appendRow(row)
  await writer.close()
  latest.clear()
  await warehouse.run(`BEGIN;
    CREATE TABLE IF NOT EXISTS t AS SELECT ${values} FROM '${file}' LIMIT 0;
    DELETE FROM t WHERE id IN (SELECT id FROM '${file}');
    INSERT INTO t SELECT ${values} FROM '${file}' WHERE op <> 'd';
    COMMIT`)
}

async function eachBatch({ batch, heartbeat }) {
  for (const { value } of batch.messages) {
    if (value) {
      const { before, after, op } = decode(value)
      const row = { ...(after ?? before), op }
      for (const name of amounts) {
        const bytes = Buffer.from(row[name], 'base64')
        row[name] = bytes.readIntBE(0, bytes.length)
      }
      latest.set(row.id, row)
    }
    if (++seen % BATCH === 0 || seen === records) await load().then(heartbeat)
  }
  if (seen < records) return
  const [[rows]] = (await warehouse.runAndReadAll('SELECT count(*) FROM t')).getRows()
  process.stdout.write(String(rows), () => process.exit(0))
}

await consumer.subscribe({ topics: [topic], fromBeginning: true })
await consumer.run({ eachBatch })
