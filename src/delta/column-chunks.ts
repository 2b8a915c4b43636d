// A Parquet file holds a chunk of pages for each column of each row group. Chunks can be moved without being decoded.
import { type FileHandle, open } from 'node:fs/promises'
import {
  footerBytes,
  type Entry,
  type List,
  PARQUET_MAGIC,
  type ReadRange,
  readFooter,
  type Struct,
  TYPE,
  type Value,
} from './parquet-footer.js'

// The ids of fields in parquet.thrift.
export const FILE = { version: 1, schema: 2, rows: 3, rowGroups: 4, keyValues: 5, columnOrders: 7 }
export const GROUP = { columns: 1, bytes: 2, rows: 3 }
export const CHUNK = {
  type: 1,
  encodings: 2,
  path: 3,
  codec: 4,
  values: 5,
  bytes: 6,
  storedBytes: 7,
  dataAt: 9,
  dictionaryAt: 11,
  statistics: 12,
}
const COLUMN = { offset: 2, chunk: 3 }
export const NODE = { type: 1, length: 2, repetition: 3, name: 4, children: 5, meaning: 6, scale: 7, precision: 8 }
const PIECE_BYTES = 16 * 2 ** 20

export const get = <T extends Value = number>(struct: Struct, id: number): T => struct.get(id)?.value as T
export const itemsOf = (struct: Struct, id: number): Struct[] => get<List>(struct, id).items as Struct[]
export const chunksOf = (group: Struct): Struct[] =>
  itemsOf(group, GROUP.columns).map((column) => get(column, COLUMN.chunk))
export const sumOf = (structs: Struct[], id: number): number => structs.reduce((sum, each) => sum + get(each, id), 0)
export const long = (value: number): Entry => ({ type: TYPE.i64, value })
export const listOf = (items: Struct[]): Entry => ({ type: TYPE.list, value: { type: TYPE.struct, items } })

export function groupOf(chunks: Struct[], rows: number): Struct {
  const columns = chunks.map((value): Struct =>
    new Map().set(COLUMN.offset, long(0)).set(COLUMN.chunk, { type: TYPE.struct, value }),
  )
  return new Map()
    .set(GROUP.columns, listOf(columns))
    .set(GROUP.bytes, long(sumOf(chunks, CHUNK.bytes)))
    .set(GROUP.rows, long(rows))
}

/** A Parquet file, wherever it is. */
export interface ChunkSource {
  read: ReadRange
  footer: Struct
}

export async function withLocalSource<T>(file: string, use: (source: ChunkSource) => Promise<T>): Promise<T> {
  const handle = await open(file)
  const read: ReadRange = async (start, length) =>
    (await handle.read(Buffer.allocUnsafe(length), 0, length, start)).buffer
  try {
    return await use({ read, footer: await readFooter(read, (await handle.stat()).size) })
  } finally {
    await handle.close()
  }
}

/** Writes a Parquet file from the chunks of others. */
export class ChunkWriter {
  readonly #file: FileHandle
  readonly #groups: Struct[] = []
  #length = PARQUET_MAGIC.length

  /** The file takes all but its row groups from `footer`. */
  static async write(file: string, footer: Struct, fill: (writer: ChunkWriter) => Promise<void>): Promise<void> {
    const handle = await open(file, 'w')
    try {
      const writer = new ChunkWriter(handle)
      await handle.appendFile(PARQUET_MAGIC)
      await fill(writer)
      await handle.appendFile(footerBytes(new Map(footer).set(FILE.rowGroups, listOf(writer.#groups))))
    } finally {
      await handle.close()
    }
  }

  private constructor(file: FileHandle) {
    this.#file = file
  }

  /** Appends a chunk's pages, and describes them in their new place. Indexes and filters stay behind. */
  async copy({ read }: ChunkSource, chunk: Struct): Promise<Struct> {
    const [start, length] = [get(chunk, CHUNK.dictionaryAt) || get(chunk, CHUNK.dataAt), get(chunk, CHUNK.storedBytes)]
    for (let done = 0; done < length; done += PIECE_BYTES)
      await this.#file.appendFile(await read(start + done, Math.min(PIECE_BYTES, length - done)))
    const moved = new Map([...chunk].filter(([id]) => id <= CHUNK.statistics))
    for (const id of [CHUNK.dataAt, CHUNK.dictionaryAt])
      if (get(chunk, id)) moved.set(id, long(get(chunk, id) - start + this.#length))
    this.#length += length
    return moved
  }

  addGroup(chunks: Struct[], rows: number): void {
    this.#groups.push(groupOf(chunks, rows))
  }
}

/** Copies the named columns of a file, with every row in its place. One with nested columns, or none of these, is copied whole. */
export async function copyColumns(source: ChunkSource, names: string[], file: string): Promise<void> {
  const footer = new Map(source.footer)
  const [root, ...nodes] = itemsOf(footer, FILE.schema)
  const wanted = new Set(names.map((name) => name.toLowerCase()))
  const isWanted = (_: unknown, index: number): boolean =>
    wanted.has(String(get<Buffer>(nodes[index]!, NODE.name)).toLowerCase())
  const canCut = nodes.length === get(root!, NODE.children) && nodes.some(isWanted)
  const kept = (items: Struct[]): Struct[] => (canCut ? items.filter(isWanted) : items)
  if (canCut) {
    footer.set(
      FILE.schema,
      listOf([new Map(root).set(NODE.children, { type: TYPE.i32, value: kept(nodes).length }), ...kept(nodes)]),
    )
    if (footer.has(FILE.columnOrders)) footer.set(FILE.columnOrders, listOf(kept(itemsOf(footer, FILE.columnOrders))))
  }
  await ChunkWriter.write(file, footer, async (writer) => {
    for (const group of itemsOf(footer, FILE.rowGroups)) {
      const chunks: Struct[] = []
      for (const chunk of kept(chunksOf(group))) chunks.push(await writer.copy(source, chunk))
      writer.addGroup(chunks, get(group, GROUP.rows))
    }
  })
}
