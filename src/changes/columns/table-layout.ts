import { columnNameFor, foldName, isOwnColumn } from '../../core/column-names.js'
import { type Column, type ColumnType, describeType, sameType, widen } from '../../core/column-types.js'
import { SyncError } from '../../core/errors.js'
import { LIMITS } from '../../core/limits.js'
import { type Declaration, qualifiedName, type TableSettings } from '../../core/table.js'
import { BadRecord } from '../bad-record.js'

/** A column must widen before the record in hand can be read, and a batch has one type for each column. */
export class Outgrown {
  readonly column: Column

  constructor(column: Column) {
    this.column = column
  }
}

/** Names, adds and widens a table's columns. It runs ahead of the stored table by the batches that are not loaded yet. */
export class TableLayout {
  /** The bigint columns that hold a number past 2^53, where that is tracked. */
  largeIntegers: string[] | undefined
  /** The names under `exclude` that some record has had. */
  readonly leftOut = new Set<string>()
  readonly #settings: TableSettings
  readonly #forbiddenInNames: RegExp | undefined
  readonly #columns: Map<string, Column>
  /** Column names, by source name. */
  readonly #names = new Map<string, string>()
  readonly #excluded: Set<string>
  readonly #pinned: Map<string, Declaration>

  constructor(settings: TableSettings, existing: readonly Column[], forbiddenInNames: RegExp | undefined) {
    this.#settings = settings
    this.#forbiddenInNames = forbiddenInNames
    const columns = existing.filter(({ name }) => !isOwnColumn(name))
    // Our own tables' columns grow as needed.
    this.#columns = new Map(
      columns.map((column) => [column.name, settings.adopt ? column : { name: column.name, type: column.type }]),
    )
    this.#excluded = new Set(settings.exclude.map(foldName))
    this.#pinned = new Map([...settings.columns].map(([name, declaration]) => [foldName(name), declaration]))
  }

  get size(): number {
    return this.#columns.size
  }

  get(name: string): Column | undefined {
    return this.#columns.get(name)
  }

  get excludesAny(): boolean {
    return this.#excluded.size > 0
  }

  isExcluded(sourceName: string): boolean {
    const name = foldName(sourceName)
    if (this.#excluded.has(name)) this.leftOut.add(name)
    return this.#excluded.has(name)
  }

  /** What the `columns` setting says. */
  pinned(sourceName: string): Declaration | undefined {
    return this.#settings.columns.get(sourceName) ?? this.#pinned.get(foldName(sourceName))
  }

  /** The name of a source column in the table, now or once it is added. */
  nameFor(sourceName: string): string {
    const known = this.#names.get(sourceName)
    if (known !== undefined) return known
    const adopted = this.#settings.adopt ? this.similar(sourceName) : undefined
    if (adopted !== undefined && (adopted === sourceName || ![...this.#names.values()].includes(adopted)))
      return adopted
    return columnNameFor(sourceName, [...this.#columns.keys()], this.#forbiddenInNames)
  }

  /** The column of this name or, failing that, one that differs only in case. */
  similar(name: string): string | undefined {
    return this.#columns.has(name) ? name : [...this.#columns.keys()].find((each) => foldName(each) === foldName(name))
  }

  /** The column for a source column. A new one gets the type `declared` or else `inferred`, and needs one of them. */
  columnFor(sourceName: string, declared: ColumnType | undefined, inferred?: ColumnType): Column | undefined {
    const name = this.nameFor(sourceName)
    let column = this.#columns.get(name)
    const type = declared ?? inferred
    if (column) this.#reconcile(column, sourceName, declared)
    else if (!type) return undefined
    else if (this.size >= LIMITS.columns)
      throw new BadRecord(`it would give the table more than ${LIMITS.columns} columns`)
    else this.#columns.set(name, (column = { name, type }))
    this.#names.set(sourceName, name)
    return column
  }

  fitsDouble(name: string): boolean {
    return this.largeIntegers?.includes(name) === false
  }

  get mayWiden(): boolean {
    return !this.#settings.adopt
  }

  widen({ column }: Outgrown): void {
    this.#columns.set(column.name, column)
  }

  /** Forgets the columns that were added after it had this many, and returns their names. */
  shrink(size: number): string[] {
    if (this.size === size) return []
    const names = [...this.#columns.keys()].slice(size)
    for (const name of names) this.#columns.delete(name)
    for (const [sourceName, name] of this.#names) if (!this.#columns.has(name)) this.#names.delete(sourceName)
    return names
  }

  #reconcile({ name, type }: Column, sourceName: string, declared: ColumnType | undefined): void {
    const table = qualifiedName(this.#settings.table)
    if (type.kind === 'other') {
      const remedy = 'Change its type, or list it under exclude.'
      throw new SyncError(
        'TYPE_CONFLICT',
        `Column ${name} of ${table} is ${type.name}, which onelake-sync cannot fill. ${remedy}`,
      )
    }
    if (!declared || !this.mayWiden) return
    const isPinned = this.pinned(sourceName) !== undefined
    // Text that was loaded before it was declared a decimal may be base64, and must not be mixed with numbers.
    const wider =
      isPinned && type.kind === 'text' && declared.kind !== 'text'
        ? undefined
        : widen(type, declared, this.fitsDouble(name))
    if (!wider) {
      const cause = `Column ${name} of ${table} is ${describeType(type)}, but ${isPinned ? 'the columns setting' : 'the source'} now says ${describeType(declared)}.`
      const remedy = `Rename or drop the column in the table, so that it is added again with the new type; or set the old type for it under columns, so that values that do not fit go to _rescued.`
      throw new SyncError('TYPE_CONFLICT', `${cause} ${remedy}`)
    }
    if (!sameType(wider, type)) throw new Outgrown({ name, type: wider })
  }
}
