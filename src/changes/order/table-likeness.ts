import { SyncError } from '../../core/errors.js'
import { READ_AGAIN, type RowWriter } from '../columns/row-writer.js'

/** A table that is partitioned by day has a new one each day, and only the latest come again. */
const MAX_REMEMBERED = 100

/** Of a name as `SourceTables` spells it: where the table is, and the word that it starts with. */
function familyOf(name: string): { place: string; stem: string | undefined } {
  const dot = name.lastIndexOf('.')
  return { place: name.slice(0, Math.max(dot, 0)), stem: /\p{L}+/u.exec(name.slice(dot + 1).toLowerCase())?.[0] }
}

/** Lets the partitions of one source table share a key, and stops tables whose rows would overwrite each other. */
export class TableLikeness {
  /** The tables that have been found alike, the latest last. */
  alike: string[]
  readonly #topic: string
  readonly #writer: RowWriter
  /** The table whose record is being read again, to learn its columns. */
  #examined: string | undefined

  constructor(topic: string, writer: RowWriter, alike: string[] = []) {
    this.#topic = topic
    this.#writer = writer
    this.alike = alike
  }

  /** For a record of `name` that has just been decoded, where the topic's first was of another table. */
  check(name: string, first: string, hasRow: boolean): void {
    if (this.alike.includes(name)) return
    const [a, b] = [familyOf(first), familyOf(name)]
    const isOnePlace = a.place === b.place || first === this.#topic || name === this.#topic
    if (!isOnePlace || a.stem !== b.stem) throw this.#unlike(first, name)
    if (!hasRow) return
    if (this.#examined !== name) {
      this.#examined = name
      throw READ_AGAIN
    }
    this.#examined = undefined
    if (this.#writer.bringsOtherColumns) throw this.#unlike(first, name)
    this.alike = [...this.alike, name].slice(-MAX_REMEMBERED)
  }

  #unlike(first: string, name: string): SyncError {
    const cause = `${this.#topic} has changes of ${first} and of ${name}, whose rows would overwrite each other.`
    const remedy =
      'Set routeBy: source.table and name: "dbo.{route}" for it under tables, to load each into a table of its own.'
    return new SyncError(
      'UNLIKE_TABLES',
      `${cause} ${remedy} If they are one table, with keys that never collide, set routeBy: none.`,
    )
  }
}
