import { documentColumnsIn } from '../../changes/mongo/document-updates.js'
import { type ChangeBatch, emptyTally, type TableRows } from '../../core/batch.js'
import type { Checkpoint } from '../../core/checkpoint.js'
import type { Column } from '../../core/column-types.js'
import { createContext } from '../../core/context.js'
import type { Destination } from '../../core/destination.js'
import { SyncError } from '../../core/errors.js'
import type { RecordRun } from '../../core/records.js'
import type { OffsetSpan } from '../../core/source.js'
import type { TableSettings } from '../../core/table.js'
import { EmbeddedWarehouse } from '../../destinations/warehouse/embedded-warehouse.js'
import { WarehouseDestination } from '../../destinations/warehouse/warehouse-destination.js'
import { FolderLake } from '../../lake/folder-lake.js'
import { Batcher, type BatchOptions } from '../../pipeline/batcher.js'
import type { TableLoader } from '../../pipeline/table-loader.js'
import { withoutErased } from '../../shaping/erased-keys.js'
import { DocumentSpool } from './document-spool.js'
import { loaderFor, type TopicTable } from './topic-table.js'
import { copyTable } from './table-rows.js'
import { lastingNote, scan } from './topic-scan.js'
import type { RowSet, ScratchFolder } from './scratch-sql.js'

const MOST_BATCH_BYTES = 16 * 2 ** 20

/** A table as a command read it at one time, which is what the command plans from. */
export interface Baseline {
  checkpoint: Checkpoint
  columns?: Column[]
}

/** Spans of the topic, which are read in the order of time, or runs that are read as they come. */
export type Records = { spans: OffsetSpan[] } | { runs: RecordRun[] }

export interface DecodeOptions extends Pick<BatchOptions, 'rejects' | 'onRecord'> {
  /** Makes a row of every event, whatever the table's mode. */
  asEvents?: boolean
  /** Also applies the records that were taken and then withdrawn. */
  withWithdrawn?: boolean
}

function batcherFor(
  target: TopicTable,
  { checkpoint, columns }: Baseline,
  spans: OffsetSpan[],
  options: DecodeOptions & Pick<BatchOptions, 'readDocuments'>,
): Batcher {
  const { connector, loader, schemas } = target
  const owner = options.asEvents ? { ...checkpoint.owner, mode: 'append' as const, key: [] } : checkpoint.owner
  const settings: TableSettings = { ...loader.settings, mode: owner.mode ?? loader.settings.mode, maxRecords: Infinity }
  const startOf = (stream: string): number | undefined =>
    spans.find(({ partition }) => String(partition) === stream)?.from
  const kept = options.withWithdrawn ? [] : (['withdrawals'] as const)
  const positions = Object.entries(checkpoint.positions).map(
    ([stream, position]) =>
      [stream, { at: String(startOf(stream) ?? position.at), note: lastingNote(position, ...kept) }] as const,
  )
  const state = { columns, checkpoint: { ...checkpoint, owner, positions: Object.fromEntries(positions) } }
  const topic = {
    name: target.topic,
    partitions: spans.map(({ partition }) => partition),
    named: true,
    log: target.log,
  }
  const limits = { maxBytes: Math.min(MOST_BATCH_BYTES, connector.batch.memory / 4), maxDeadLettersInARow: Infinity }
  return new Batcher(
    topic,
    { settings, state, forbiddenInNames: loader.forbiddenInNames, isRereading: true },
    schemas,
    {
      ...options,
      ...limits,
    },
  )
}

/** Decodes and folds records as the connector does, with the types that the table has now. Each batch is only lent. */
export async function* readBatches(
  target: TopicTable,
  baseline: Baseline,
  records: Records,
  options: DecodeOptions = {},
): AsyncGenerator<ChangeBatch> {
  const documents = new DocumentSpool(documentColumnsIn(baseline.checkpoint.positions), target.loader.readDocuments)
  const spans = 'spans' in records ? records.spans : []
  const batcher = batcherFor(target, baseline, spans, { ...options, readDocuments: documents.read })
  async function* lend(batch: ChangeBatch | undefined): AsyncGenerator<ChangeBatch> {
    if (!batch) return
    await documents.add(batch)
    yield withoutErased(
      { ...batch, spans: [], deadLetters: [], release: undefined },
      baseline.checkpoint,
      target.loader.settings,
    )
    batch.release?.()
  }
  try {
    if ('spans' in records)
      for await (const batch of batcher.readSpans(spans, (span, maxBytes) => scan(target, [span], maxBytes)))
        yield* lend(batch)
    else for (const run of records.runs) for await (const batch of batcher.readRun(run)) yield* lend(batch)
    yield* lend(await batcher.flush())
  } finally {
    await documents.close()
  }
}

/** A table in a throwaway embedded warehouse, loaded by the connector's own merge. */
export class ScratchTable {
  readonly #resources: Pick<TopicTable, 'connector' | 'context'> & { destination: Destination }
  readonly #loader: TableLoader
  readonly #folder: ScratchFolder

  /** The rows that `fill` leaves in an empty table. */
  static async fill(
    target: TopicTable,
    folder: ScratchFolder,
    fill: (table: ScratchTable) => Promise<void>,
  ): Promise<RowSet> {
    const table = new ScratchTable(target, folder)
    try {
      await fill(table)
      return await table.#rows()
    } finally {
      await table.#resources.destination.close()
    }
  }

  private constructor({ connector, context: { signal, patienceMs }, loader }: TopicTable, folder: ScratchFolder) {
    const path = folder.newPath()
    const context = createContext({ signal, patienceMs })
    const options = { connector: connector.name, archive: false }
    const destination = new WarehouseDestination(new EmbeddedWarehouse(path), new FolderLake(path), options, context)
    this.#resources = { connector, context, destination }
    this.#loader = loaderFor(this.#resources, { ...loader.settings, adopt: false, mode: undefined })
    this.#folder = folder
  }

  async load(rows: TableRows & Pick<ChangeBatch, 'truncation'>): Promise<void> {
    const batch: ChangeBatch = { ...rows, kind: 'changes', spans: [], deadLetters: [], tally: emptyTally() }
    if (!batch.rows && !batch.truncation) return
    if ((await this.#loader.load(batch)) === 'fenced')
      throw new SyncError('FAILED', `The records of ${this.#loader.name} do not fit its columns any more.`)
  }

  async #rows(): Promise<RowSet> {
    const { columns } = await this.#loader.inspect()
    return copyTable(this.#resources, this.#loader.settings, columns, this.#folder)
  }
}
