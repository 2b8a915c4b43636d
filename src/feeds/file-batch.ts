import { stat } from 'node:fs/promises'
import { TableLayout } from '../changes/columns/table-layout.js'
import type { FeedTableOptions } from '../config/feed.js'
import { foldName } from '../core/column-names.js'
import { type Column, TEXT, widen } from '../core/column-types.js'
import type { TableFacts } from '../core/source.js'
import { quoteText } from '../core/sql.js'
import { withSession } from '../duckdb/engine.js'
import { relationBatch, relationMode, type RelationRows } from '../pipeline/relation-batch.js'
import type { Relation } from '../pipeline/relation.js'
import { explode } from './explode.js'
import { checkContents } from './files/messages.js'
import { readScans } from './files/read-scans.js'
import {
  BadFile,
  type FeedFile,
  type FileContents,
  parsePlace,
  type ReadContext,
  UnfinishedFile,
} from './files/feed-file.js'
import { unpack } from './files/unpack.js'
import { makeRoomFor } from './memory.js'
import { Rejects } from './rejects.js'
import { familyOf } from './typing/column-type.js'
import type { Conventions } from './typing/conventions.js'
import { profile } from './typing/profile.js'
import { type ProfiledScan, Typing } from './typing/typed-relation.js'

export interface FileLoad {
  /** The feed's own table, whose settings and columns say how the files are read. */
  parent: TableFacts
  /** Set to make the batch for a child table instead. */
  child?: { target: TableFacts; column: string }
  options: FeedTableOptions
  /** In order. Those of other periods than `period` are only there for their keys' sake. */
  files: FeedFile[]
  /** Undefined if all the files are loaded. */
  period: string | undefined
  /** The table's columns that get their types from these files alone. */
  retyped?: string[]
  /** Added to. */
  conventions: Conventions
  maxDeadLettersInARow: number
  scratchFile(): string
}

export type FileBatch = RelationRows & {
  /** All the names in the files, excluded ones too. */
  headers: string[]
  /** The types that the files call for, which the table's columns may be wider than. */
  inferred: Column[]
}

/** A row with no key turned up in a file that was read the quick way, which does not tell its line. */
class PlaceUnknown extends Error {}

/** By its name in the file, or in the table. */
const isNamed = (layout: TableLayout, header: string, name: string): boolean =>
  [header, layout.nameFor(header)].some((each) => foldName(each) === foldName(name))

function checkKey(layout: TableLayout, key: string[], scans: ProfiledScan[]): void {
  for (const { file, names, profile } of scans) {
    const lacking = profile.rows && key.find((name) => !names.some((each) => isNamed(layout, each, name)))
    if (lacking) throw new BadFile(file.label, `it has no column ${lacking}, which is in the table's key.`)
  }
}

async function attempt(load: FileLoad, files: FeedFile[], needsPlaces: boolean): Promise<FileBatch> {
  const { parent, child, options, period, scratchFile } = load
  const { input, key = [] } = parent.settings
  const rejects = new Rejects(input, files, load.maxDeadLettersInARow)
  const isOwn = (file: FeedFile): boolean => period === undefined || file.period === period
  const layout = new TableLayout(parent)
  const isKey = (header: string): boolean => key.some((name) => isNamed(layout, header, name))
  const isExploded = (header: string): boolean => child !== undefined && isNamed(layout, header, child.column)
  const contents: FileContents[] = []
  const context: ReadContext = {
    files,
    options,
    scratchFile,
    reject: (place, reason) => void (!child && isOwn(files[place.file]!) && rejects.add(place, reason)),
    isColumn: (name) =>
      Boolean(layout.similar(name) ?? layout.get(layout.nameFor(name)) ?? layout.pinned(name)) ||
      // `include` leaves out every name that it does not know.
      (!parent.settings.include && layout.isExcluded(name)) ||
      isKey(name),
    holdsFigures(name) {
      const type = layout.pinned(name)?.type ?? layout.get(layout.nameFor(layout.similar(name) ?? name))?.type
      return type !== undefined && ['number', 'datetime'].includes(familyOf(type) ?? '')
    },
    found: (each) => void (isOwn(files[each.file]!) && contents.push(each)),
  }
  const typing = new Typing(layout, options, isKey, (name) => load.retyped?.includes(name) ?? false)
  const isTyped = child && !parent.settings.where ? isKey : (name: string) => !layout.isExcluded(name)
  const scans = await readScans(
    context,
    (file) => needsPlaces && isOwn(file),
    async (found) => {
      const scan = typing.named(found)
      await makeRoomFor(scan.names.length)
      return {
        ...scan,
        profile: await withSession((session) => profile(session, scan, typing.queries(scan, isTyped))),
      }
    },
  )
  const delivered = load.files.find(isOwn)
  if (delivered && !contents.length && (await stat(delivered.local)).size)
    throw new UnfinishedFile(delivered.label, 'it is empty, with no header.')
  if (!child && period !== undefined) checkContents(context, contents, layout.size, (file) => rejects.reasonIn(file))
  checkKey(layout, key, scans)

  const headers = scans.flatMap(({ names }) => names)
  const rawName = headers.find(isExploded)
  const isMixed = !files.every(isOwn)
  const relation: Relation = {
    ...typing.relation(scans, load.conventions, {
      isWanted: (name) => isTyped(name) || name === rawName,
      rawName,
      isOrdered: relationMode(parent.settings) === 'upsert',
    }),
    ...(isMixed
      ? { isOwn: `period = ${quoteText(period!)}` }
      : { rowCount: scans.reduce((sum, scan) => sum + scan.profile.rows, 0) }),
    async lettersFor(origins, reason) {
      if (child) return []
      if (!origins.every(Boolean)) throw new PlaceUnknown()
      for (const origin of origins) rejects.add(parsePlace(origin), reason)
      return []
    },
  }
  if (child) {
    // From the parent's rows as they are loaded, so that no value reaches the child that is kept from the parent.
    const shaped = await relationBatch(parent, relation)
    const keyNames = relation.columns.map(({ name }) => name).filter(isKey)
    const entries = await explode(
      shaped,
      { key: keyNames, exploded: rawName, layout, isOwn: relation.isOwn },
      scratchFile,
    )
    return { ...(await relationBatch(child.target, entries)), headers, inferred: [] }
  }
  const inferred = relation.columns.map(({ name, type }) => ({ name: layout.nameFor(name), type }))
  // On their way to another type, values pass through text just as that type spells them.
  const columns = relation.columns.map((column, index) => {
    const held = load.retyped?.includes(inferred[index]!.name) && layout.get(inferred[index]!.name)
    const isText = held && widen(held.type, column.type).kind === 'text'
    return isText ? { ...column, type: TEXT, value: `${column.value}::VARCHAR` } : column
  })
  const batch = await relationBatch(parent, { ...relation, columns, unread: headers })
  const deadLetters = await rejects.letters()
  if (deadLetters.length && !batch.tally.applied && !delivered!.isPage)
    throw new BadFile(
      deadLetters[0]!.file!,
      `it has no good row: in the first, ${deadLetters[0]!.reason}. The period keeps its rows.`,
    )
  return { ...batch, headers, inferred, deadLetters, tally: { ...batch.tally, deadLetters: deadLetters.length } }
}

/** Reads a feed's files into a batch for a table as it stands. The batch needs the files until it is loaded. */
export async function fileBatch(load: FileLoad): Promise<FileBatch> {
  const files: FeedFile[] = []
  let bytes = 0
  for (const file of load.files) {
    for (const unpacked of await unpack(file, load)) {
      files.push(unpacked)
      if (file.period === (load.period ?? file.period)) bytes += (await stat(unpacked.local)).size
    }
  }
  const batch = await attempt(load, files, false).catch((error: unknown) =>
    error instanceof PlaceUnknown ? attempt(load, files, true) : Promise.reject(error),
  )
  const rowBytes = bytes / Math.max(batch.tally.applied + batch.tally.deadLetters, 1)
  return { ...batch, rowBytes, tally: { ...batch.tally, bytes } }
}
