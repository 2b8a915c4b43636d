import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { quoteText } from '../core/sql.js'
import { withTemporaryFolder } from '../core/temporary-folder.js'
import { withSession } from '../duckdb/engine.js'
import { fileLiteral } from '../duckdb/parquet.js'
import type { Action, RemoveFile } from './actions.js'
import type { DeltaWriter } from './delta-writer.js'
import { checkpointPath, lastCheckpointPath } from './log-paths.js'
import { fileRetentionMs } from './retention.js'
import type { Snapshot } from './snapshot.js'

const MAP = 'MAP(VARCHAR, VARCHAR)'
const VECTOR =
  'STRUCT(storageType VARCHAR, pathOrInlineDv VARCHAR, "offset" INTEGER, sizeInBytes INTEGER, cardinality BIGINT)'
const COLUMNS = {
  txn: 'STRUCT(appId VARCHAR, version BIGINT, lastUpdated BIGINT)',
  add: `STRUCT(path VARCHAR, partitionValues ${MAP}, size BIGINT, modificationTime BIGINT, dataChange BOOLEAN, stats VARCHAR, tags ${MAP}, deletionVector ${VECTOR})`,
  remove: `STRUCT(path VARCHAR, deletionTimestamp BIGINT, dataChange BOOLEAN, extendedFileMetadata BOOLEAN, partitionValues ${MAP}, size BIGINT, deletionVector ${VECTOR})`,
  metaData: `STRUCT(id VARCHAR, name VARCHAR, description VARCHAR, format STRUCT(provider VARCHAR, options ${MAP}), schemaString VARCHAR, partitionColumns VARCHAR[], configuration ${MAP}, createdTime BIGINT)`,
  protocol:
    'STRUCT(minReaderVersion INTEGER, minWriterVersion INTEGER, readerFeatures VARCHAR[], writerFeatures VARCHAR[])',
}
/** Fabric's SQL endpoint has failed on checkpoints in other encodings. */
const PLAIN_PARQUET = 'FORMAT parquet, COMPRESSION snappy, PARQUET_VERSION v1, DICTIONARY_SIZE_LIMIT 0'

/**
 * Tombstones keep files from being vacuumed. Every new deletion vector leaves one, so of those within the retention
 * only the latest for each data file and each file of vectors is kept.
 */
function neededTombstones({ clock }: DeltaWriter, snapshot: Snapshot): RemoveFile[] {
  const expiredMs = clock.nowMs() - fileRetentionMs(snapshot)
  const timeOf = ({ deletionTimestamp = 0 }: RemoveFile): number => deletionTimestamp
  const guarded = new Set<string>()
  const recent = [...snapshot.tombstones.values()].filter((remove) => timeOf(remove) > expiredMs)
  return recent
    .sort((a, b) => timeOf(b) - timeOf(a))
    .filter(
      ({ path, deletionVector }) => guarded.size < guarded.add(path).add(deletionVector?.pathOrInlineDv ?? path).size,
    )
}

/** Writes the whole state of a version to one file, from which readers start instead of from version 0. */
export async function writeCheckpoint(writer: DeltaWriter, snapshot: Snapshot): Promise<void> {
  const { lake, table, log } = writer
  const { version, protocol, metadata, transactions, files } = snapshot
  const tombstones = neededTombstones(writer, snapshot)
  const actions: Action[] = [
    { protocol },
    { metaData: metadata },
    ...[...transactions.values()].map((txn) => ({ txn })),
    ...[...files.values()].map((add) => ({ add: { ...add, dataChange: false } })),
    ...tombstones.map((remove) => ({ remove: { ...remove, dataChange: false } })),
  ]
  const columns = Object.entries(COLUMNS).map(([name, type]) => `${quoteText(name)}: ${quoteText(type)}`)
  await withTemporaryFolder(async (folder) => {
    const lines = join(folder, 'actions.json')
    await writeFile(lines, actions.map((action) => `${JSON.stringify(action)}\n`).join(''))
    const rows = `read_json(${fileLiteral(lines)}, format = 'newline_delimited', hive_partitioning = false, columns = {${columns.join(', ')}})`
    await lake.publish(checkpointPath(table, version), (file) =>
      withSession((session) => session.run(`COPY (FROM ${rows}) TO ${quoteText(file)} (${PLAIN_PARQUET})`)),
    )
  })
  await lake.write(lastCheckpointPath(table), Buffer.from(JSON.stringify({ version, size: actions.length })))
  log.keepTombstones(version, tombstones)
}
