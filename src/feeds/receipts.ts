import type { Span, TableState } from '../core/checkpoint.js'
import type { Column } from '../core/column-types.js'
import { connectorFolder, type Lake, pathSegment } from '../core/lake.js'
import { newLoadId } from '../core/load-id.js'
import { StoredFormat } from '../core/stored-format.js'
import { noteOf, spanFrom } from './loading.js'
import type { Convention } from './typing/value-patterns.js'

const STREAM = 'periods'
const OLDER = new StoredFormat<{ entries: Entry[] }>('list of loaded periods')
/** In the checkpoint. Past this, the older half moves to a file. */
const MAX_RECENT = 100

/** What a period was loaded from. */
export interface Receipt {
  /** Changes whenever the content may have, and costs little to get. */
  stamp: string
  hash: string
}

type Entry = [period: string, receipt: Receipt]

interface Note {
  /** In the order of their loads. */
  recent: Entry[]
  /** The file that has all the others. It never changes. */
  older?: string
  conventions: [string, Convention][]
  /** The periods that gave some column its type. */
  typedBy?: string[]
  /** Columns whose values all have these types by now, and that are still to be given them. */
  narrowing?: Column[]
}

async function readOlder(lake: Lake, path: string): Promise<Entry[]> {
  const content = await lake.read(path)
  // Every load replaces its period, so losing the file costs time and no more.
  return content ? OLDER.parse(content).entries : []
}

/**
 * The periods that a table has loaded, as of one checkpoint. They are one stream, so that a load is fenced by any other
 * load: what it does to the table depends on which periods are there.
 */
export class Receipts {
  readonly conventions: Map<string, Convention>
  readonly #lake: Lake
  readonly #state: TableState
  readonly #note: Note
  readonly #older: Entry[]
  readonly #all: Map<string, Receipt>

  static async of(state: TableState, lake: Lake): Promise<Receipts> {
    const note = noteOf<Note>(state, STREAM) ?? { recent: [], conventions: [] }
    return new Receipts(lake, state, note, note.older ? await readOlder(lake, note.older) : [])
  }

  private constructor(lake: Lake, state: TableState, note: Note, older: Entry[]) {
    this.conventions = new Map(note.conventions)
    this.#lake = lake
    this.#state = state
    this.#note = note
    this.#older = older
    this.#all = new Map([...older, ...note.recent])
  }

  get count(): number {
    return this.#all.size
  }

  get periods(): string[] {
    return [...this.#all.keys()]
  }

  get typedBy(): string[] {
    return this.#note.typedBy ?? []
  }

  get narrowing(): Column[] {
    return this.#note.narrowing ?? []
  }

  /** The move that says that `narrowing` is done. */
  narrowed(nowMs: number): Span {
    return spanFrom(this.#state, STREAM, newLoadId(nowMs), { ...this.#note, narrowing: undefined })
  }

  get(period: string): Receipt | undefined {
    return this.#all.get(period)
  }

  /** The move that adds a receipt, and the file that is of no more use once it is committed. */
  async adding(
    entry: Entry,
    { connector, input }: { connector: string; input: string },
    nowMs: number,
    types: Pick<Note, 'typedBy' | 'narrowing'> = {},
  ): Promise<{ span: Span; obsolete?: string }> {
    const id = newLoadId(nowMs)
    const note = {
      ...this.#note,
      ...types,
      conventions: [...this.conventions],
      recent: [...this.#note.recent.filter(([period]) => period !== entry[0]), entry],
    }
    if (note.recent.length <= MAX_RECENT) return { span: spanFrom(this.#state, STREAM, id, note) }
    const entries = [...new Map([...this.#older, ...note.recent.splice(0, MAX_RECENT / 2)])]
    note.older = `${connectorFolder(connector)}/periods/${pathSegment(input)}/${id}.json`
    await OLDER.write(this.#lake, note.older, { entries })
    return { span: spanFrom(this.#state, STREAM, id, note), obsolete: this.#note.older }
  }
}
