import { posix } from 'node:path'
import type { DeadLetter, Verdict } from '../core/batch.js'
import { connectorFolder, type Lake, pathSegment } from '../core/lake.js'
import { StoredFormat } from '../core/stored-format.js'

const LINE = new StoredFormat<Line>('dead letter')
/** An empty file named for the commit's time and its load. After a `restart`, earlier entries no longer count. */
const MARKER = /^(\d{17})-(\w+)\.(committed|restart)$/

export interface StoredLetter extends DeadLetter {
  table: string
  /** The time of the commit that passed its record. */
  storedAtMicros: number
}

/** What one commit adds to the journal. */
interface Entry {
  /** A feed's letters whose `file` is in `<table>/<this period>/` no longer count. */
  replacedPeriod?: string
  letters: DeadLetter[]
  verdicts: Verdict[]
}

type EncodedLetter = Omit<StoredLetter, 'key' | 'value' | 'headers' | 'storedAtMicros'> & {
  key: string | null
  value: string | null
  headers?: string
}

type Line = { replacedPeriod: string } | { letter: EncodedLetter } | { verdict: Verdict }
type LineToWrite = Exclude<Line, { letter: EncodedLetter }> | { letter: DeadLetter }

const rootOf = (connector: string): string => `${connectorFolder(connector)}/dead-letters`

/** The time tells a letter from one at the same offset of a recreated topic. */
export const letterIdOf = (letter: Omit<DeadLetter, 'key' | 'value' | 'headers'>): string =>
  JSON.stringify([letter.topic, letter.partition, letter.offset, letter.timestampMs, letter.file])

/** The letter without its record, which replay then reads from the topic. */
export const withheld = (letter: DeadLetter): DeadLetter => ({
  ...letter,
  key: null,
  value: null,
  headers: undefined,
  isWithheld: true,
})

export const markerFor = (loadId: string, atMicros: number, restarts: boolean): string =>
  `${String(atMicros).padStart(17, '0')}-${loadId}.${restarts ? 'restart' : 'committed'}`

/** A multiple of 3, so that the pieces' base64 can be joined. */
const BASE64_PIECE_BYTES = 3 * 2 ** 14

/** Text, and bytes that are to be written as base64. */
type Piece = string | Buffer

function piecesOf(table: string, line: LineToWrite): Piece[] {
  if (!('letter' in line)) return [`${LINE.stringify(line)}\n`]
  const { key, value, headers, ...facts } = line.letter
  const letter = { ...facts, table, key: key && key.toString('base64'), headers: headers?.toString('base64') }
  const opening = JSON.stringify({ format: LINE.number, letter }).slice(0, -'}}'.length)
  return value ? [`${opening},"value":"`, value, '"}}\n'] : [`${opening},"value":null}}\n`]
}

/** A record may have 64 MiB. As one string in JSON, it would be copied four times on its way to the file. */
function joined(pieces: Piece[]): Buffer {
  const sizeOf = (piece: Piece): number =>
    typeof piece === 'string' ? Buffer.byteLength(piece) : 4 * Math.ceil(piece.length / 3)
  const content = Buffer.alloc(pieces.reduce((sum, piece) => sum + sizeOf(piece), 0))
  let length = 0
  for (const piece of pieces) {
    if (typeof piece === 'string') length += content.write(piece, length)
    else
      for (let at = 0; at < piece.length; at += BASE64_PIECE_BYTES)
        length += content.write(piece.toString('base64', at, at + BASE64_PIECE_BYTES), length, 'latin1')
  }
  return content
}

function decode({ key, value, headers, ...facts }: EncodedLetter): Omit<StoredLetter, 'storedAtMicros'> {
  const bytes = (base64: string | null): Buffer | null => (base64 === null ? null : Buffer.from(base64, 'base64'))
  const parts = { key: bytes(key), value: bytes(value), ...(headers && { headers: Buffer.from(headers, 'base64') }) }
  return { ...facts, ...parts }
}

function* linesIn(content: Buffer = Buffer.alloc(0)): Generator<Line> {
  for (let start = 0, end; (end = content.indexOf('\n', start)) >= 0; start = end + 1)
    yield LINE.parse(content.subarray(start, end))
}

/** Two passes, so that only one entry's records are in memory at a time. */
async function* readJournal(lake: Lake, folder: string, latest?: string): AsyncGenerator<StoredLetter> {
  const names = (await lake.list(folder)).map(({ path }) => posix.basename(path))
  const all = [...new Set([...names, latest ?? ''])].filter((name) => MARKER.test(name)).sort()
  const restart = all.findLastIndex((name) => name.endsWith('.restart'))
  const linesOf = async (marker: string): Promise<Iterable<Line>> =>
    linesIn(await lake.read(`${folder}/${MARKER.exec(marker)![2]}.jsonl`))
  const current = new Map<string, { marker: string; file?: string; facts: Partial<StoredLetter> }>()
  for (const marker of all.slice(Math.max(restart, 0))) {
    for (const line of await linesOf(marker)) {
      if ('letter' in line) current.set(letterIdOf(line.letter), { marker, file: line.letter.file, facts: {} })
      else if ('verdict' in line) {
        const { of, ...facts } = line.verdict
        Object.assign(current.get(of)?.facts ?? {}, facts)
      } else for (const [id, { file }] of current) if (file?.split('/')[1] === line.replacedPeriod) current.delete(id)
    }
  }
  for (const marker of new Set([...current.values()].map((each) => each.marker))) {
    for (const line of await linesOf(marker)) {
      if (!('letter' in line)) continue
      const found = current.get(letterIdOf(line.letter))
      if (found?.marker !== marker) continue
      current.delete(letterIdOf(line.letter))
      yield { ...decode(line.letter), storedAtMicros: Number.parseInt(marker), ...found.facts }
    }
  }
}

/**
 * One table's dead letters or, in a shared table, one input's. An entry is stored before its load commits, and counts only once a marker confirms that
 * it did. The checkpoint names the latest marker, and nobody commits over a name before its marker exists. So a crash
 * neither loses a letter nor lists one whose record was read again.
 */
export class Journal {
  readonly #lake: Lake
  readonly #folder: string
  readonly #table: string

  constructor(lake: Lake, connector: string, table: string) {
    this.#lake = lake
    this.#folder = `${rootOf(connector)}/${pathSegment(table)}`
    this.#table = table
  }

  async store(loadId: string, { replacedPeriod, letters, verdicts }: Entry): Promise<void> {
    const lines: LineToWrite[] = [
      ...(replacedPeriod === undefined ? [] : [{ replacedPeriod }]),
      ...letters.map((letter) => ({ letter })),
      ...verdicts.map((verdict) => ({ verdict })),
    ]
    await this.#write(`${this.#folder}/${loadId}.jsonl`, lines)
  }

  async confirm(marker: string): Promise<void> {
    await this.#lake.create(`${this.#folder}/${marker}`, Buffer.alloc(0))
  }

  /** Removes the entry of a load that was fenced, unless an earlier attempt of it did commit. */
  async abandon(loadId: string): Promise<void> {
    const isConfirmed = (await this.#lake.list(this.#folder)).some(({ path }) => path.includes(`-${loadId}.`))
    if (!isConfirmed) await this.#lake.remove(`${this.#folder}/${loadId}.jsonl`)
  }

  /** Settled ones too. `latest` is the marker that the checkpoint names, which may not have been written yet. */
  letters(latest: string | undefined): AsyncGenerator<StoredLetter> {
    return readJournal(this.#lake, this.#folder, latest)
  }

  /** Lets `edit` change the letters of every entry, whether or not it still counts. It gives nothing to leave one. */
  async rewrite(edit: (letters: DeadLetter[]) => Promise<DeadLetter[] | undefined>): Promise<void> {
    for (const { path } of await this.#lake.list(this.#folder)) {
      if (!path.endsWith('.jsonl')) continue
      const lines = [...linesIn(await this.#lake.read(path))]
      const stored = lines.flatMap((line) => ('letter' in line ? decode(line.letter) : []))
      const edited = stored.length ? await edit(stored) : undefined
      let index = 0
      if (edited)
        await this.#write(
          path,
          lines.map((line) => ('letter' in line ? { letter: edited[index++]! } : line)),
        )
    }
  }

  /** Copies every entry and marker to another journal. */
  async copyTo(other: Journal): Promise<void> {
    for (const { path } of await this.#lake.list(this.#folder))
      await this.#lake.write(
        `${other.#folder}/${posix.basename(path)}`,
        (await this.#lake.read(path)) ?? Buffer.alloc(0),
      )
    await other.rewrite(async (letters) => letters)
  }

  remove(): Promise<void> {
    return this.#lake.remove(this.#folder)
  }

  #write(path: string, lines: LineToWrite[]): Promise<void> {
    return this.#lake.write(path, joined(lines.flatMap((line) => piecesOf(this.#table, line))))
  }

  async isEmpty(): Promise<boolean> {
    return !(await this.#lake.list(this.#folder)).some(({ path }) => MARKER.test(posix.basename(path)))
  }
}

/** Each letter of each table that is still to be dealt with, once. */
export async function* readDeadLetters(lake: Lake, connector: string): AsyncGenerator<StoredLetter> {
  for (const { path, isDirectory } of await lake.list(rootOf(connector))) {
    if (!isDirectory) continue
    for await (const letter of readJournal(lake, path)) if (!letter.settled) yield letter
  }
}
