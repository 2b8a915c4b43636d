import { columnNameFor, foldName, isMarkedVariant, isOwnColumn } from '../../core/column-names.js'
import { ColumnRules, type FieldRule } from '../../core/column-rules.js'
import { type Column, type ColumnType, describeType, sameType, textFrom, widen } from '../../core/column-types.js'
import { SyncError } from '../../core/errors.js'
import { LIMITS } from '../../core/limits.js'
import type { TableFacts } from '../../core/source.js'
import { looseName } from '../../core/name-patterns.js'
import type { SourceColumns } from '../../core/shaping.js'
import { type Declaration, qualifiedName, type TableSettings } from '../../core/table.js'
import { BadRecord } from '../bad-record.js'
import type { Shape } from '../schemas/shape.js'
import { Aliases } from './aliases.js'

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
  /** Some column is read as nanoseconds. */
  hasNanos = false
  /** They are SQL Server's. */
  countsTicks = false
  readonly rules: ColumnRules
  readonly aliases: Aliases
  readonly #settings: TableSettings
  readonly #forbiddenInNames: RegExp | undefined
  readonly #columns: Map<string, Column>
  /** Column names, by source name. */
  readonly #names = new Map<string, string>()
  /** Source names that some record has had beside another in a different case. */
  readonly #separate = new Set<string>()
  /** Every source column that a record has had and that was read, with a value or not. */
  readonly #met = new Set<string>()
  readonly #pinned: Map<string, Declaration>

  constructor({ settings, state, forbiddenInNames }: TableFacts) {
    this.#settings = settings
    this.#forbiddenInNames = forbiddenInNames
    const spelledAs = new Map(Object.entries(state.checkpoint?.ledger?.spelledAs ?? {}))
    // Our own tables' columns grow as needed, so their sizes do not count.
    const ours = ({ name, type }: Column): Column => ({
      name,
      type: type.kind === 'text' && spelledAs.has(name) ? textFrom(spelledAs.get(name)!) : type,
    })
    const columns = (state.columns ?? []).filter(({ name }) => !isOwnColumn(name))
    this.#columns = new Map(columns.map((column) => [column.name, settings.adopt ? column : ours(column)]))
    this.aliases = new Aliases(state.checkpoint?.positions)
    this.rules = new ColumnRules(settings)
    this.#pinned = new Map([...settings.columns].map(([name, declaration]) => [foldName(name), declaration]))
  }

  get size(): number {
    return this.#columns.size
  }

  get columns(): Column[] {
    return [...this.#columns.values()]
  }

  /** The `key` setting, except in `append`, which ignores it. */
  get configuredKey(): string[] {
    return (this.#settings.mode !== 'append' && this.#settings.key) || []
  }

  withTicks<T extends Declaration>(declared: T | undefined): T | undefined {
    if (declared?.unit !== 'nanos') return declared
    this.hasNanos = true
    return this.countsTicks ? { ...declared, countsTicks: true } : declared
  }

  get(name: string): Column | undefined {
    return this.#columns.get(name)
  }

  /** Whether a source column need not be read at all. One that `where` reads is dropped only afterwards. */
  isExcluded(sourceName: string): boolean {
    const isExcluded = this.rules.isLeftOut(sourceName) && !this.rules.isFilteredOn(sourceName)
    if (!isExcluded && this.#met.size < 2 * LIMITS.columns) this.#met.add(sourceName)
    return isExcluded
  }

  noteAliases({ names, aliases }: Shape): void {
    for (const [name, former] of aliases ?? [])
      this.aliases.add(
        name,
        former.filter((each) => !names.includes(each)),
      )
    this.aliases.separate(names)
  }

  /** The source name that a renamed field goes by: the one that the table or its settings know. */
  sourceNameOf(field: string): string {
    const names = this.aliases.namesOf(field)
    if (names.length === 1) return field
    const kept = names.filter((name) => !this.rules.isLeftOut(name))
    if (kept.length < names.length && !this.#settings.include) return names.find((name) => !kept.includes(name))!
    const known = kept.find((name) => this.#columns.has(this.nameFor(name)))
    return known ?? kept.find((name) => this.rules.ruleFor([name]).action === 'hashed') ?? kept[0] ?? field
  }

  /** The source columns that have filled a column. */
  sourcesOf(column: string): string[] {
    return [...this.#names].flatMap(([sourceName, name]) => (name === column ? sourceName : []))
  }

  ruleOf(column: string): FieldRule {
    const sources = this.sourcesOf(column)
    return this.rules.ruleFor(sources.length ? sources : [column, ...this.rules.sourcesOf(column)])
  }

  /** The column that holds what `where` calls by this name. */
  filteredColumn(name: string): string | undefined {
    const sources = [...this.#names.keys()]
    const source = this.#names.has(name) ? name : sources.find((each) => looseName(each) === looseName(name))
    return this.#names.get(source ?? name) ?? (this.#columns.has(this.nameFor(name)) ? this.nameFor(name) : undefined)
  }

  /** What the records so far have shown, and which of these names they or the `columns` setting have. */
  sourceColumns(filteredOn: string[]): SourceColumns {
    const { seen, isDocument } = this.rules
    const declared = [...this.#settings.columns.keys()]
    const met = new Set([...this.#met].map(looseName))
    const found = [
      ...declared.filter((name) => met.has(looseName(name))),
      ...filteredOn.filter((name) => met.has(looseName(name)) || this.filteredColumn(name) || this.pinned(name)),
    ]
    return { seen: [...seen, ...found], ...(isDocument && { isDocument }) }
  }

  /** What the `columns` setting says. A hash is that of the value's text. */
  pinned(sourceName: string): Declaration | undefined {
    if (this.#settings.hash.length && this.rules.ruleFor([sourceName]).action === 'hashed')
      return { type: { kind: 'text' } }
    return this.#settings.columns.get(sourceName) ?? this.#pinned.get(foldName(sourceName))
  }

  /** The name of a source column in the table, now or once it is added. A change of case alone keeps the column. */
  nameFor(sourceName: string): string {
    const known = this.#names.get(sourceName)
    if (known !== undefined) return known
    const own = this.#ownName(sourceName)
    return this.#columns.has(own) || this.#separate.has(sourceName)
      ? own
      : (this.similar(this.rules.targetOf(sourceName)) ?? own)
  }

  /** False if the source name has its column by a change of case. */
  isOwnName(sourceName: string): boolean {
    return this.nameFor(sourceName) === this.#ownName(sourceName)
  }

  /** The column of this name or, failing that, of one that differs only in case. */
  similar(name: string): string | undefined {
    if (this.#columns.has(name)) return name
    const names = [...this.#columns.keys()]
    return names.find((each) => foldName(each) === foldName(name)) ?? names.find((each) => isMarkedVariant(each, name))
  }

  /** Gives these source names, which one record has, a column each. */
  separate(sourceNames: string[]): void {
    const byName = new Map<string, string[]>()
    for (const name of sourceNames) byName.set(foldName(name), [...(byName.get(foldName(name)) ?? []), name])
    for (const variants of [...byName.values()].filter(({ length }) => length > 1)) {
      const column = this.similar(variants[0]!)
      const keeper = variants.find((name) => this.#ownName(name) === column) ?? variants[0]
      for (const name of variants.filter((each) => each !== keeper)) {
        this.#separate.add(name)
        this.#names.delete(name)
      }
    }
  }

  /** The column for a source column. If there is none, it is added once there is a `type` for it. */
  columnFor(sourceName: string, type: ColumnType | undefined): Column | undefined {
    const name = this.nameFor(sourceName)
    if (!this.#columns.has(name)) {
      if (!type) return undefined
      if (this.size >= LIMITS.columns)
        throw new BadRecord(`it would give the table more than ${LIMITS.columns} columns`)
      this.#columns.set(name, { name, type })
    }
    this.#names.set(sourceName, name)
    return this.#columns.get(name)
  }

  /** The type that a source column's column needs, now that the source or the `columns` setting declares this one. */
  typeAfter(sourceName: string, declared: ColumnType | undefined): ColumnType {
    const { name, type } = this.#columns.get(this.nameFor(sourceName))!
    const column = `Column ${name} of ${qualifiedName(this.#settings.table)}`
    if (type.kind === 'other') {
      const remedy = 'Change its type, or list it under exclude.'
      throw new SyncError('TYPE_CONFLICT', `${column} is ${type.name}, which onelake-sync cannot fill. ${remedy}`)
    }
    if (!declared || !this.mayWiden) return type
    const wider = widen(type, declared, this.fitsDouble(name))
    const becameText = type.kind === 'text' && type.spelledAs && sameType(type.spelledAs, declared)
    if (wider.kind !== 'text' || declared.kind === 'text' || !this.pinned(sourceName) || becameText) return wider
    // What was loaded before the setting may be base64 or a count of days, and must not be mixed with what it means.
    const cause = `${column} is ${describeType(type)}, but the columns setting says ${describeType(declared)}.`
    const remedy = `Rename or drop the column in the table, so that it is added again with that type; or take it out of columns.`
    throw new SyncError('TYPE_CONFLICT', `${cause} ${remedy}`)
  }

  fitsDouble(name: string): boolean {
    return this.largeIntegers?.includes(name) === false
  }

  get mayWiden(): boolean {
    return !this.#settings.adopt
  }

  widen(column: Column): void {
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

  #ownName(sourceName: string): string {
    const target = this.rules.targetOf(sourceName)
    if (this.#settings.adopt && this.#columns.has(target)) return target
    return columnNameFor(target, [...this.#columns.keys()], this.#forbiddenInNames)
  }
}
