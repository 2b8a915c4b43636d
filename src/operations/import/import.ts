import type { FeedTableOptions } from '../../config/feed.js'
import { NO_TABLE_ROWS, type TableRows } from '../../core/batch.js'
import { type Checkpoint, firstCheckpoint, type Ledger } from '../../core/checkpoint.js'
import { columnsNamed } from '../../core/column-types.js'
import { SyncError } from '../../core/errors.js'
import { nameList } from '../../core/sql.js'
import { hashed } from '../../feeds/manifest.js'
import { checkNames, checkShaping, shapingAfter } from '../../shaping/applied-shaping.js'
import { readBatches, type Baseline } from '../shared/refold.js'
import { countOf, sameIn, ScratchFolder } from '../shared/scratch-sql.js'
import { rangesOf, spansFrom } from '../shared/topic-scan.js'
import type { TopicTable } from '../shared/topic-table.js'
import { inBuckets } from '../shared/buckets.js'
import { checkFreshness, takenKeys } from './changed-keys.js'
import { type ExportFile, findFiles, readExport } from './export-files.js'
import { Overtaken, BucketImporter } from './bucket-importer.js'

const MAX_PLANS = 10
const BUCKET = { bytes: 128 * 2 ** 20, mostRows: 1_000_000 }
const MAX_REMEMBERED_FILES = 1000
const HASH_LENGTH = 16

export interface ImportRequest {
  paths: string[]
  /** How the files are read. */
  reading?: FeedTableOptions
  allowMissingColumns?: boolean
  allowOldFiles?: boolean
  dryRun?: boolean
  /** For tests of many buckets. */
  bucketRows?: number
  /** Called once the files have been read, and after each bucket. */
  onProgress?(done: number, total: number): void
}

export interface ImportResult {
  read: number
  imported: number
  /** Their keys are in the table, or the topic or a command has changed them. */
  taken: number
  /** For a table with no key: the files that it had before. */
  repeatedFiles: string[]
  /** Values that did not fit, by column. */
  rescued: Record<string, number>
}

/** The mode, key and columns that a table's first load will give it: by the topic's first records, or else its settings. */
async function firstLayout(target: TopicTable, baseline: Baseline): Promise<TableRows> {
  const { loader, topic } = target
  const spans = spansFrom(await rangesOf(target))
  for await (const { mode, key, columns } of readBatches(target, baseline, { spans }))
    if (mode === 'append' || key.length) return { mode, key, columns }
  const { key, mode = key && 'upsert' } = loader.settings
  if (mode === 'append' || key) return { ...NO_TABLE_ROWS, mode, key: mode === 'append' ? [] : key! }
  throw new SyncError(
    'USAGE',
    `${topic} has no record yet to show the key of ${loader.name}. Set the table's key, or its mode to append.`,
  )
}

/** The table, which is made first if it is new, so that the export gets the types of the topic's own rows. */
async function openTable(target: TopicTable, dryRun: boolean): Promise<Baseline> {
  const { connector, loader } = target
  const state = await loader.inspectOwn()
  const checkpoint = state.checkpoint ?? firstCheckpoint({ connector: connector.name, input: loader.settings.input })
  await checkShaping(state, loader.settings)
  if (checkpoint.owner.mode) return { ...state, checkpoint }
  const { mode, key, columns } = await firstLayout(target, { ...state, checkpoint })
  const owner = { ...checkpoint.owner, mode, key }
  if (dryRun) return { columns: state.columns ?? columns, checkpoint: { ...checkpoint, owner } }
  await loader.amend({ columns, revise: async (now) => (now.checkpoint?.owner.mode ? undefined : { owner }) })
  throw new Overtaken()
}

/** Without a key only a file's content tells that its rows are in the table. */
async function unseenFiles(files: ExportFile[], { ledger }: Checkpoint): Promise<Map<string, ExportFile>> {
  const unseen = new Map<string, ExportFile>()
  for (const file of files) {
    const hash = (await hashed({ name: file.label, local: file.local })).sha256.slice(0, HASH_LENGTH)
    if (!ledger?.importedFiles?.includes(hash) && !unseen.has(hash)) unseen.set(hash, file)
  }
  return unseen
}

async function attempt(
  target: TopicTable,
  folder: ScratchFolder,
  given: ExportFile[],
  request: ImportRequest,
  before: { imported: number },
): Promise<ImportResult> {
  const { dryRun = false, onProgress, reading = {} } = request
  const baseline = await openTable(target, dryRun)
  const hasKey = Boolean(baseline.checkpoint.owner.key?.length || target.loader.settings.key)
  const unseen = hasKey ? undefined : await unseenFiles(given, baseline.checkpoint)
  const files = unseen ? [...unseen.values()] : given
  const repeatedFiles = given.filter((file) => !files.includes(file)).map(({ label }) => label)
  const exported = await readExport(target, baseline, folder, files, { ...request, reading })
  const { read, relation: rows, columns, rowBytes, batch } = exported
  const total = await countOf(rows)
  const result = (imported: number): ImportResult => ({
    read,
    imported,
    taken: Math.max(0, total - imported),
    repeatedFiles,
    rescued: Object.fromEntries(batch.tally.rescued),
  })
  if (!total) return result(0)

  const asLoad = { ...batch, kind: 'changes' as const, spans: [] }
  await checkNames(baseline, target.loader.settings, asLoad)
  const shaping = await shapingAfter(target.loader.settings, baseline, asLoad)
  const key = columnsNamed(columns, exported.key)
  const ledger = ({ ledger: now }: Checkpoint): Ledger => ({
    hasUnplacedRows: true,
    ...(shaping && !now?.shaping && { shaping }),
    ...(unseen && { importedFiles: [...(now?.importedFiles ?? []), ...unseen.keys()].slice(-MAX_REMEMBERED_FILES) }),
  })
  const importer = new BucketImporter(target, baseline, folder, { columns, key, rowBytes }, ledger)
  const relations = hasKey ? [rows, await takenKeys(target, baseline, folder, { key, rows })] : [rows]
  const bucketRows = request.bucketRows ?? Math.min(BUCKET.mostRows, Math.ceil(BUCKET.bytes / (rowBytes || 1)))
  // With no key there is one commit, since nothing could tell a second try which rows the first had added.
  const size = hasKey ? total + (await countOf(relations[1]!)) : 0
  let [done, fresh] = [0, 0]
  onProgress?.(done, total)
  try {
    for await (const [bucket, taken] of inBuckets(folder, relations, size, {
      by: nameList(exported.key),
      bucketRows,
    })) {
      target.context.signal.throwIfAborted()
      const missing = taken
        ? `(SELECT k.* FROM ${bucket} AS k ANTI JOIN ${taken} AS t ON ${sameIn(exported.key, 'k', 't')})`
        : bucket!
      if (dryRun) fresh += await countOf(missing)
      else await importer.add(missing)
      onProgress?.((done += await countOf(bucket!)), total)
    }
  } finally {
    before.imported += importer.imported
  }
  return result(dryRun ? fresh : before.imported)
}

/** Adds the rows of an export whose keys the table lacks and its topic has not changed. A second run adds none twice. */
export async function importFiles(target: TopicTable, request: ImportRequest): Promise<ImportResult> {
  const files = await findFiles(request.paths, request.reading ?? {})
  if (!request.allowOldFiles) await checkFreshness(target, files)
  const progress = { imported: 0 }
  for (let plans = 0; plans < MAX_PLANS; plans++) {
    try {
      return await ScratchFolder.use((folder) => attempt(target, folder, files, request, progress))
    } catch (error) {
      if (!(error instanceof Overtaken)) throw error
    }
  }
  throw new SyncError(
    'FAILED',
    `Other commands or new columns kept changing ${target.loader.name}. Run the import again: it goes on where it stopped.`,
  )
}
