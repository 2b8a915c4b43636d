import { readdir, stat } from 'node:fs/promises'
import { join, relative, resolve, sep } from 'node:path'
import { TableLayout } from '../../changes/columns/table-layout.js'
import type { FeedTableOptions } from '../../config/feed.js'
import { CONTROL, type TableRows } from '../../core/batch.js'
import { foldName, isOwnColumn, OWN } from '../../core/column-names.js'
import { type Column, describeType, namesOf } from '../../core/column-types.js'
import { hasSystemCode, SyncError } from '../../core/errors.js'
import { nameList } from '../../core/sql.js'
import { withinMemory } from '../../duckdb/memory.js'
import { type FileBatch, fileBatch } from '../../feeds/file-batch.js'
import { isManifest, isDataFile, naturalOrder, passedOver } from '../../feeds/file-names.js'
import { BadFile } from '../../feeds/files/feed-file.js'
import { unknownFile } from '../../feeds/files/unpack.js'
import { withoutErased } from '../../shaping/erased-keys.js'
import type { Baseline } from '../shared/refold.js'
import { NO_ROWS, type RowSet, type ScratchFolder } from '../shared/scratch-sql.js'
import type { TopicTable } from '../shared/topic-table.js'

export interface ExportFile {
  /** As the user wrote it. */
  label: string
  local: string
  modifiedMs: number
}

/** An export's rows as the table would hold them: typed, shaped, and one for each key. */
export interface ExportRows extends RowSet, Pick<TableRows, 'rowBytes'> {
  /** Before shaping. */
  read: number
  /** The table's names for it; empty if it has none. */
  key: string[]
  batch: FileBatch
}

const SHOWN_ROWS = 5

/** The files that these paths name, or hold if they are folders. */
export async function findFiles(paths: string[], options: FeedTableOptions): Promise<ExportFile[]> {
  const isPassedOver = passedOver(options)
  const files = new Map<string, ExportFile>()
  for (const path of paths) {
    const found = await stat(path).catch((error: unknown) => {
      if (!hasSystemCode(error, 'ENOENT', 'ENOTDIR')) throw error
      throw new SyncError('USAGE', `There is no file or folder ${path}.`)
    })
    const inside = found.isDirectory() ? await readdir(path, { recursive: true }) : ['']
    for (const label of inside.sort(naturalOrder).map((name) => join(path, name))) {
      const [name, facts] = [relative(path, label).replaceAll(sep, '/'), await stat(label)]
      if (facts.isDirectory() || (name && (isPassedOver(name) || isManifest(name)))) continue
      if (name && !isDataFile(name)) throw unknownFile(label)
      if (!facts.isFile()) throw new SyncError('USAGE', `${label} is a pipe or a device. Save it as a file first.`)
      files.set(resolve(label), { label, local: resolve(label), modifiedMs: facts.mtimeMs })
    }
  }
  if (!files.size) throw new SyncError('USAGE', `There are no files to import in ${paths.join(', ')}.`)
  return [...files.values()]
}

/** A replay reads dead letters from the topic, which does not have these rows. So a bad row refuses the export. */
function checkRows({ deadLetters }: FileBatch): void {
  if (!deadLetters.length) return
  const lines = deadLetters.slice(0, SHOWN_ROWS).map(({ file, offset, reason }) => `${file}, line ${offset}: ${reason}`)
  throw new SyncError(
    'FAILED',
    [`Nothing was imported, since some rows are bad (${deadLetters.length}).`, ...lines].join('\n'),
  )
}

/** An export that spells a column otherwise than the topic must not change what the topic has loaded, or lose its values. */
function checkTypes(table: Column[], { columns, tally }: FileBatch): void {
  for (const { name, type } of columns) {
    const held = table.find((column) => column.name === name)?.type
    const isLost = (tally.rescued.get(name) ?? 0) * 2 > tally.applied
    if (!held || (!isLost && (type.kind !== 'text' || held.kind === 'text'))) continue
    throw new SyncError(
      'FAILED',
      `Nothing was imported, since column ${name} is ${describeType(held)} in the table and the export's values are not. Export it as the table holds it, or give the column its real type under columns and reset the table.`,
    )
  }
}

function checkComplete({ loader }: TopicTable, baseline: Baseline, headers: string[]): void {
  const { settings, forbiddenInNames } = loader
  const layout = new TableLayout({ settings, state: baseline, forbiddenInNames })
  const given = new Set(headers.map((name) => foldName(layout.nameFor(name))))
  const lacking = namesOf(baseline.columns ?? []).filter(
    (name) =>
      !isOwnColumn(name) &&
      !given.has(foldName(name)) &&
      layout.ruleOf(name).action !== 'left-out' &&
      !(name in settings.addColumns),
  )
  if (!lacking.length) return
  throw new SyncError(
    'FAILED',
    `Nothing was imported, since the export lacks ${lacking.join(', ')} of ${loader.name}. Export those too, or give --allow-missing-columns to leave them null.`,
  )
}

/** Reads the files as a feed reads a period, and throws unless all their rows suit the table. */
export async function readExport(
  target: TopicTable,
  baseline: Baseline,
  folder: ScratchFolder,
  files: ExportFile[],
  { reading, allowMissingColumns }: { reading: FeedTableOptions; allowMissingColumns?: boolean },
): Promise<ExportRows> {
  const { settings, forbiddenInNames } = target.loader
  const { checkpoint, columns: held = [] } = baseline
  const key = checkpoint.owner.key?.length ? checkpoint.owner.key : settings.key
  const mode = key ? 'upsert' : 'append'
  const state = {
    columns: held,
    checkpoint: { ...checkpoint, owner: { ...checkpoint.owner, mode, key: undefined } },
  } as const
  const read = (): Promise<FileBatch> =>
    fileBatch({
      parent: { settings: { ...settings, mode, key }, state, forbiddenInNames },
      options: reading,
      files: files.map((file) => ({ ...file, period: '' })),
      period: '',
      conventions: new Map(),
      maxDeadLettersInARow: Infinity,
      scratchFile: () => folder.newPath(),
    })
  const batch = await withinMemory(read).catch((error: unknown) => {
    if (!(error instanceof BadFile)) throw error
    const message = error.message.replace(' The period keeps its rows.', '')
    throw new SyncError(
      'FAILED',
      /the table's \w+/.test(message) ? `${message} For import, a setting is given as --set NAME=VALUE.` : message,
    )
  })
  checkRows(batch)
  checkTypes(held, batch)
  const facts = { read: batch.tally.applied, key: batch.key, rowBytes: batch.rowBytes, batch }
  if (!batch.rows) return { ...NO_ROWS, ...facts }
  if (!allowMissingColumns) checkComplete(target, baseline, batch.headers)
  const columns = batch.columns.filter(({ name }) => name !== OWN.period.name)
  const matching = key ? `WHERE NOT ${CONTROL.removed.name}` : ''
  const relation = await folder.save(
    async (session) =>
      `SELECT ${nameList(columns.map(({ name }) => name))} FROM (${await withoutErased({ ...batch, kind: 'changes', spans: [] }, checkpoint, settings).rows!(session)}) ${matching}`,
  )
  return { relation, columns, ...facts }
}
