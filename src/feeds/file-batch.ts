import { stat } from 'node:fs/promises'
import { isDeepStrictEqual } from 'node:util'
import type { TableLayout } from '../changes/columns/table-layout.js'
import type { FeedTableOptions } from '../config/feed.js'
import { foldName } from '../core/column-names.js'
import { messageOf } from '../core/errors.js'
import type { TableFacts } from '../core/source.js'
import { quoteText } from '../core/sql.js'
import { withSession } from '../duckdb/engine.js'
import { layoutOf, type Relation, relationBatch, relationMode, type RelationRows } from '../pipeline/relation-batch.js'
import { explode } from './explode.js'
import { readLayout } from './files/csv-layout.js'
import { type CsvGroup, directPart, siftedPart } from './files/csv-part.js'
import { jsonPart } from './files/json-part.js'
import { BadFile, type FeedFile, inUtf8, parsePlace, type Reading, type TextPart } from './files/text-part.js'
import { makeRoomFor } from './memory.js'
import { Rejects } from './rejects.js'
import type { Conventions } from './typing/conventions.js'
import { profile } from './typing/profile.js'
import { type ProfiledPart, Typing } from './typing/typed-relation.js'

export interface FileLoad {
  /** The feed's own table, whose settings and columns say how the files are read. */
  parent: TableFacts
  /** Set to make the batch for a child table instead. */
  child?: { target: TableFacts; column: string }
  options: FeedTableOptions
  /** In order. Those of other periods than `period` are only there for their keys' sake. */
  files: FeedFile[]
  period: string
  /** The table has rows of this period, which the load takes out. */
  isCorrection?: boolean
  /** Added to. */
  conventions: Conventions
  maxDeadLettersInARow: number
  scratchFile(): string
}

/** `headers` are all the names in the files, excluded ones too. */
type FileBatch = RelationRows & { headers: string[] }

/** A row with no key turned up in a file that was read the quick way, which does not tell its line. */
class PlaceUnknown extends Error {}

async function groupsOf({ files, options }: Reading): Promise<(CsvGroup | number[])[]> {
  const groups: (CsvGroup | number[])[] = []
  let lastPeriod: string | undefined
  for (const [index, file] of files.entries()) {
    const isCsv = /\.[ct]sv$/i.test(file.label)
    const found = isCsv ? await readLayout(file, options) : undefined
    if (isCsv && !found) continue
    const last = file.period === lastPeriod ? groups.at(-1) : undefined
    lastPeriod = file.period
    if (!found) {
      if (Array.isArray(last)) last.push(index)
      else groups.push([index])
    } else if (last && !Array.isArray(last) && isDeepStrictEqual(last.layout, found.layout))
      last.members.push({ file: index, body: found.body })
    else groups.push({ layout: found.layout, members: [{ file: index, body: found.body }] })
  }
  return groups
}

async function readParts(
  reading: Reading,
  siftsPeriod: string | undefined,
  examine: (part: TextPart) => Promise<ProfiledPart>,
): Promise<ProfiledPart[]> {
  const parts: ProfiledPart[] = []
  for (const group of await groupsOf(reading)) {
    if (Array.isArray(group)) {
      parts.push(await examine(await jsonPart(reading, group)))
      continue
    }
    const direct = directPart(reading, group)
    const examined =
      direct && direct.file.period !== siftsPeriod
        ? await examine(direct).catch((error: unknown) => {
            if (!/CSV/.test(messageOf(error))) throw error
          })
        : undefined
    parts.push(examined ?? (await examine(await siftedPart(reading, group))))
  }
  return parts
}

function checkKey(key: string[], parts: ProfiledPart[]): void {
  for (const {
    file,
    names,
    profile: { rows },
  } of parts) {
    const lacking = rows && key.find((name) => !names.some((each) => foldName(each) === foldName(name)))
    if (lacking) throw new BadFile(file.label, `it has no column ${lacking}, which is in the table's key.`)
  }
}

/** A vendor's error message, sent in place of a file, must not empty a period. */
function checkCorrection(layout: TableLayout, parts: ProfiledPart[]): void {
  const names = parts.flatMap((part) => part.names)
  const rows = parts.reduce((sum, part) => sum + part.profile.rows, 0)
  if (!layout.size || !names.length || rows > 1 || names.some((name) => layout.get(layout.nameFor(name)))) return
  throw new BadFile(
    parts[0]!.file.label,
    "it has none of the table's columns, and may be an error message. The period keeps its rows.",
  )
}

async function attempt(load: FileLoad, files: FeedFile[], siftsAll: boolean): Promise<FileBatch> {
  const { parent, child, options, period, scratchFile } = load
  const { input, key = [] } = parent.settings
  const rejects = new Rejects(input, files, load.maxDeadLettersInARow)
  const reading: Reading = {
    files,
    options,
    scratchFile,
    reject: (place, reason) => void (!child && files[place.file]!.period === period && rejects.add(place, reason)),
  }
  const layout = layoutOf(parent)
  const typing = new Typing(layout, options)
  const isAmong = (names: string[]) => (name: string) => names.some((each) => foldName(each) === foldName(name))
  const isTyped = child ? isAmong(key) : (name: string) => !layout.isExcluded(name)
  const parts = await readParts(reading, siftsAll ? period : undefined, async (found) => {
    const part = typing.named(found)
    await makeRoomFor(part.names.length)
    return { ...part, profile: await withSession((session) => profile(session, part, typing.questions(part, isTyped))) }
  })
  checkKey(key, parts)
  if (load.isCorrection && !child)
    checkCorrection(
      layout,
      parts.filter(({ file }) => file.period === period),
    )

  const headers = parts.flatMap(({ names }) => names)
  const rawName = child && headers.find(isAmong([child.column]))
  const isMixed = files.some((file) => file.period !== period)
  const relation: Relation = {
    ...typing.relation(parts, load.conventions, {
      isWanted: (name) => isTyped(name) || name === rawName,
      rawName,
      isOrdered: child !== undefined || relationMode(parent.settings) === 'upsert',
    }),
    ...(isMixed
      ? { isOwn: `period = ${quoteText(period)}` }
      : { rowCount: parts.reduce((sum, part) => sum + part.profile.rows, 0) }),
    async lettersFor(origins, reason) {
      if (!origins.every(Boolean)) throw new PlaceUnknown()
      for (const origin of origins) rejects.add(parsePlace(origin), reason)
      return []
    },
  }
  if (child) {
    const exploded = relation.columns.find(({ name }) => name === rawName)
    const entries = await explode(relation, exploded, relationMode(child.target.settings) === 'upsert', scratchFile)
    return { ...(await relationBatch(child.target, entries)), headers }
  }
  const batch = await relationBatch(parent, relation)
  const deadLetters = await rejects.letters()
  return { ...batch, headers, deadLetters, tally: { ...batch.tally, deadLetters: deadLetters.length } }
}

/** Reads a feed's files into a batch for a table as it stands. The batch needs the files until it is loaded. */
export async function fileBatch(load: FileLoad): Promise<FileBatch> {
  const files: FeedFile[] = []
  let bytes = 0
  for (const file of load.files) {
    files.push(await inUtf8(file, load))
    if (file.period === load.period) bytes += (await stat(file.local)).size
  }
  const batch = await attempt(load, files, false).catch((error: unknown) =>
    error instanceof PlaceUnknown ? attempt(load, files, true) : Promise.reject(error),
  )
  const rowBytes = bytes / Math.max(batch.tally.applied + batch.tally.deadLetters, 1)
  return { ...batch, rowBytes, tally: { ...batch.tally, bytes } }
}
