import { type ColumnSettings, unmatchedNames } from '../config/column-settings.js'
import type { FeedTableOptions } from '../config/feed.js'
import { type ChangeBatch, emptyTally, type PeriodBatch, type PositionBatch } from '../core/batch.js'
import { positionOf, type Span, type TableState } from '../core/checkpoint.js'
import type { Context } from '../core/context.js'
import type { Lake } from '../core/lake.js'
import { retry } from '../core/retry.js'
import type { LoadOutcome, TableWriter } from '../core/source.js'
import { StoredFormat } from '../core/stored-format.js'
import { qualifiedName } from '../core/table.js'
import { withinMemory } from '../duckdb/memory.js'
import { type FileBatch, fileBatch, type FileLoad } from './file-batch.js'
import type { KeptFiles } from './kept-files.js'
import { makeRoomFor } from './memory.js'

const NOTE = new StoredFormat('feed position')

export interface TargetTable {
  writer: TableWriter
  /** Of a child table: the parent's column whose entries it holds. */
  column?: string
}

/** One of a feed's tables with its child tables, during a run. */
export interface TableRun {
  connector: string
  parent: TableWriter
  /** The parent, and then its children. Each has its own checkpoint. */
  targets: TargetTable[]
  options: FeedTableOptions
  /** The table's own. Defaults may name columns that only other tables have. */
  named: ColumnSettings
  kept: KeptFiles
  destinationLake: Lake
  maxDeadLettersInARow: number
  /** Asked between loads. A dry run wants only the first. */
  wantsMore(): boolean
  context: Context
}

/** A file in `KeptFiles`. */
export interface KeptFile {
  period: string
  name: string
  skip?: number[]
}

export function noteOf<Note>({ checkpoint }: TableState, stream: string): Note | undefined {
  const note = positionOf(checkpoint?.positions, stream)?.note
  if (note) NOTE.check(note.format)
  return note as Note | undefined
}

/** Moves a stream on from where `state` has it. */
export function spanFrom({ checkpoint }: TableState, stream: string, at: string, note: object): Span {
  return {
    stream,
    from: positionOf(checkpoint?.positions, stream)?.at,
    to: { at, note: { ...note, format: NOTE.number } },
  }
}

/** A load that only moves the checkpoint. */
export const noRows = (span: Span): PositionBatch => ({
  kind: 'positions',
  spans: [span],
  deadLetters: [],
  tally: emptyTally(),
})

/** Only before a table's first rows: later files may well have dropped a column. */
function warnOfUnmatched({ parent, named, context }: TableRun, headers: string[]): void {
  const names = headers.length && !parent.state.columns?.length ? unmatchedNames(named, headers) : []
  if (!names.length) return
  const table = qualifiedName(parent.settings.table)
  context.log.warn({ table }, `The first files of ${table} have no ${names.join(' or ')}; check the spelling.`)
}

export type KeptLoad = { files: KeptFile[]; arePages?: boolean } & Pick<FileLoad, 'period' | 'conventions' | 'retyped'>

/** Reads kept files as a batch for one table, which is good for the length of `use`. */
export function withKeptBatch<T>(
  run: TableRun,
  { writer, column }: TargetTable,
  { files, arePages: isPage, period, conventions, retyped }: KeptLoad,
  use: (batch: FileBatch) => Promise<T>,
): Promise<T> {
  const { parent, options, kept, maxDeadLettersInARow, context } = run
  const read = (locals: string[]): Promise<T> =>
    kept.withScratch(async (scratchFile) => {
      const batch = await fileBatch({
        parent,
        child: column === undefined ? undefined : { target: writer, column },
        options,
        files: files.map((file, index) => ({ ...file, isPage, label: kept.label(file), local: locals[index]! })),
        period,
        conventions,
        retyped,
        maxDeadLettersInARow,
        scratchFile,
      })
      return use(batch)
    })
  return retry(context, () => kept.withLocalFiles(files, (locals) => withinMemory(() => read(locals))))
}

/** Loads kept files into one table. `finish` is called once they have been read, and `conventions` are up to date. */
export function loadKept(
  run: TableRun,
  target: TargetTable,
  load: KeptLoad,
  finish: (
    batch: FileBatch,
  ) => Promise<Pick<ChangeBatch, 'kind' | 'spans'> | Pick<PeriodBatch, 'kind' | 'spans' | 'period' | 'newerPeriods'>>,
): Promise<LoadOutcome> {
  return withKeptBatch(run, target, load, async (batch) => {
    if (target.column === undefined) warnOfUnmatched(run, batch.headers)
    await makeRoomFor(batch.columns.length, batch.rowBytes)
    return target.writer.load({ ...batch, ...(await finish(batch)) })
  })
}
