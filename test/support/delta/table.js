// Writes Delta tables by hand, following the protocol, with none of the product's Delta code.
import { randomUUID } from 'node:crypto'
import { mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { quoteText } from '#src/core/sql.js'
import { withSession } from '#src/duckdb/engine.js'

export const duck = (sql) => withSession((session) => session.run(sql))
export const duckRows = (sql) => withSession((session) => session.query(sql))

export const field = (name, type, metadata = {}) => ({ name, type, nullable: true, metadata })

export const withFeatures = (...readerFeatures) => ({
  minReaderVersion: 3,
  minWriterVersion: 7,
  readerFeatures,
  writerFeatures: readerFeatures,
})

const VECTOR = {
  storageType: 'VARCHAR',
  pathOrInlineDv: 'VARCHAR',
  offset: 'INTEGER',
  sizeInBytes: 'INTEGER',
  cardinality: 'BIGINT',
}
const TEXTS = 'MAP(VARCHAR, VARCHAR)'
const FILE = { path: 'VARCHAR', dataChange: 'BOOLEAN', deletionVector: VECTOR }
const CHECKPOINT = {
  protocol: { minReaderVersion: 'INTEGER', minWriterVersion: 'INTEGER', readerFeatures: ['VARCHAR'] },
  metaData: { id: 'VARCHAR', schemaString: 'VARCHAR', partitionColumns: ['VARCHAR'], configuration: TEXTS },
  add: { ...FILE, partitionValues: TEXTS, size: 'BIGINT', stats: 'VARCHAR' },
  remove: { ...FILE, deletionTimestamp: 'BIGINT' },
  txn: { appId: 'VARCHAR', version: 'BIGINT' },
  sidecar: { path: 'VARCHAR' },
}

export class DeltaFixture {
  version = -1
  #id = randomUUID()
  #files = 0

  /** `name` is `table` or `schema/table`. */
  constructor(root, name) {
    this.path = `Tables/${name}`
    this.folder = join(root, this.path)
    mkdirSync(join(this.folder, '_delta_log'), { recursive: true })
  }

  logFile(version, ending = 'json') {
    return join(this.folder, '_delta_log', `${String(version).padStart(20, '0')}.${ending}`)
  }

  metadata(fields, { partitionColumns = [], configuration = {} } = {}) {
    const schemaString = JSON.stringify({ type: 'struct', fields })
    const format = { provider: 'parquet', options: {} }
    return { metaData: { id: this.#id, format, schemaString, partitionColumns, configuration } }
  }

  /** Commits the protocol and the metadata, and returns them. */
  create(fields, { protocol = { minReaderVersion: 1, minWriterVersion: 2 }, ...options } = {}) {
    const actions = [{ protocol }, this.metadata(fields, options)]
    this.commit(...actions)
    return actions
  }

  commit(...actions) {
    writeFileSync(this.logFile(++this.version), actions.map((action) => `${JSON.stringify(action)}\n`).join(''))
  }

  /** Writes a query's rows as a data file, and returns its `add` action. */
  async file(query, { name = `part-${this.#files++}.parquet`, copyOptions = '', stats, ...more } = {}) {
    const file = join(this.folder, name)
    mkdirSync(dirname(file), { recursive: true })
    await duck(`COPY (${query}) TO ${quoteText(file)} (FORMAT parquet ${copyOptions})`)
    const facts = { partitionValues: {}, size: statSync(file).size, modificationTime: 0, dataChange: true }
    return { add: { path: encodeURI(name), ...facts, stats: stats && JSON.stringify(stats), ...more } }
  }

  /** Deletes the file, as VACUUM does, and returns its `remove` action. */
  vacuumed(added) {
    rmSync(join(this.folder, decodeURI(added.add.path)))
    return removal(added)
  }

  /** Writes actions as a checkpoint's Parquet file. */
  async checkpointFile(file, actions, { add = CHECKPOINT.add } = {}) {
    mkdirSync(dirname(file), { recursive: true })
    const [rows, shape] = [actions, [{ ...CHECKPOINT, add }]].map((value) => quoteText(JSON.stringify(value)))
    await duck(`COPY (SELECT unnest(r) FROM (SELECT unnest(from_json(${rows}, ${shape})) AS r))
      TO ${quoteText(file)} (FORMAT parquet)`)
  }

  pointTo(checkpoint) {
    writeFileSync(join(this.folder, '_delta_log', '_last_checkpoint'), JSON.stringify(checkpoint))
  }
}

export function removal({ add: { path, deletionVector } }) {
  return { remove: { path, deletionVector, deletionTimestamp: 1, dataChange: true } }
}
