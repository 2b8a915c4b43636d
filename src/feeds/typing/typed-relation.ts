import { fitted } from '../../changes/columns/fitting.js'
import type { TableLayout } from '../../changes/columns/table-layout.js'
import type { FeedTableOptions } from '../../config/feed.js'
import { foldName } from '../../core/column-names.js'
import { type ColumnType, TEXT, widen } from '../../core/column-types.js'
import { getOrAdd } from '../../core/once.js'
import { quoteText } from '../../core/sql.js'
import type { Declaration } from '../../core/table.js'
import { duckTypeName } from '../../duckdb/types.js'
import type { Relation, RelationColumn } from '../../pipeline/relation.js'
import { BadFile, type FileScan } from '../files/feed-file.js'
import { familyOf, grownType, holds, newType } from './column-type.js'
import { bestFits, choose, type Conventions, provenBy } from './conventions.js'
import { exactNumber, type ValuePattern, PATTERNS, KEY_PATTERNS } from './value-patterns.js'
import { type ColumnProfile, type PatternMatch, type Profile, type ColumnQuery, readAs } from './profile.js'

export interface ProfiledScan extends FileScan {
  profile: Profile
}

interface Selection {
  isWanted(name: string): boolean
  /** This column stays text, whatever the table has. */
  rawName: string | undefined
  /** Numbering the rows keeps DuckDB to one thread. */
  isOrdered: boolean
}

/** One column of one scan. */
interface Cells extends Omit<ColumnProfile, 'fits'> {
  scan: FileScan
  cell: string
  fit: PatternMatch | undefined
  /** By the file's schema, if that says more than text. */
  declared: ColumnType | undefined
}

/** More rows than any scan has. */
const SCAN_STRIDE = 2 ** 40

/** Gives the text of a load's scans its types, for a table as it stands. */
export class Typing {
  readonly #layout: TableLayout
  readonly #options: FeedTableOptions
  /** The first spelling of each name that the table lacks. */
  readonly #spellings = new Map<string, string>()

  readonly #isKey: (name: string) => boolean
  readonly #isRetyped: (column: string) => boolean

  /** A column that `isRetyped` gets its type as if the table lacked it. */
  constructor(
    layout: TableLayout,
    options: FeedTableOptions,
    isKey: (name: string) => boolean,
    isRetyped: (column: string) => boolean,
  ) {
    this.#isKey = isKey
    this.#isRetyped = isRetyped
    this.#layout = layout
    this.#options = options
  }

  /** A header that has only changed its case still names the same column. */
  named(scan: FileScan): FileScan {
    const layout = this.#layout
    const taken = new Set(scan.names)
    const names = scan.names.map((name) => {
      if (layout.get(layout.nameFor(name))) return name
      const earlier = layout.similar(name) ?? this.#spellings.get(foldName(name))
      if (earlier === undefined) this.#spellings.set(foldName(name), name)
      if (earlier === undefined || taken.has(earlier)) return name
      taken.add(earlier)
      return earlier
    })
    return { ...scan, names }
  }

  queries(scan: FileScan, isWanted: (name: string) => boolean): ColumnQuery[] {
    return scan.names.map((name, column) => ({
      forms: isWanted(name) ? this.#formsFor(scan, name, column) : [],
      isTyped: this.#typeOf(name) !== undefined,
    }))
  }

  /** All scans as one relation. It adds to `conventions` what they prove. */
  relation(scans: ProfiledScan[], conventions: Conventions, { isWanted, rawName, isOrdered }: Selection): Relation {
    const columns: RelationColumn[] = []
    const selects = scans.map(({ file }, index) => [
      `${quoteText(file.period)} AS period, origin, ${isOrdered ? `${index * SCAN_STRIDE} + row_number() OVER ()` : 0} AS ordinal`,
    ])
    for (const [name, all] of this.#cellsByName(scans, conventions)) {
      const filled = all.filter((cells) => cells.filled)
      // A column's type waits for its first value.
      if (!isWanted(name) || (!filled.length && !this.#typeOf(name))) continue
      const type = name === rawName ? TEXT : this.#finalType(name, filled)
      const values = new Map(filled.map((cells) => [cells.scan, valueOf(cells, type, this.#layout.pinned(name))]))
      const [value, original] = [`value${columns.length}`, `original${columns.length}`]
      const mayMisfit = [...values.values()].some((each) => each.original)
      scans.forEach((scan, index) => {
        selects[index]!.push(`CAST(${values.get(scan)?.value ?? 'NULL'} AS ${duckTypeName(type)}) AS ${value}`)
        if (mayMisfit) selects[index]!.push(`${values.get(scan)?.original ?? 'NULL::VARCHAR'} AS ${original}`)
      })
      columns.push({ name, type, value, isChecked: true, ...(mayMisfit && { original }) })
    }
    const queries = scans.map(({ from }, index) => `SELECT ${selects[index]!.join(', ')} FROM ${from}`)
    const nothing = "SELECT '' AS period, '' AS origin, 0 AS ordinal WHERE FALSE"
    return {
      from: `(${unionOf(queries.length ? queries : [nothing])})`,
      columns,
      order: 'ordinal',
      period: 'period',
      origin: 'origin',
    }
  }

  #typeOf(name: string): ColumnType | undefined {
    const layout = this.#layout
    const column = layout.nameFor(name)
    return layout.pinned(name)?.type ?? (this.#isRetyped(column) ? undefined : layout.get(column)?.type)
  }

  /** In a key, `1.1` and `1.10` must not become one value, unless the user has said what its type is. */
  #keepsText(name: string): boolean {
    const type = this.#typeOf(name)
    const isInferred = !this.#layout.pinned(name) && this.#layout.mayWiden
    return this.#isKey(name) && isInferred && (!type || familyOf(type) === 'number')
  }

  #formsFor({ textual, declared, delimiter }: FileScan, name: string, column: number): ValuePattern[] {
    const type = this.#typeOf(name)
    if (declared && (declared.types[column]!.kind !== 'text' || !type)) return []
    const isText = declared !== undefined || textual?.has(column)
    const { dateOrder, decimalSeparator } = this.#options
    // A format's own numbers are written one way, whatever its text holds.
    const settings = { number: delimiter || isText ? decimalSeparator : '.', datetime: dateOrder, boolean: undefined }
    const keyForms = type ? [exactNumber(type.kind === 'decimal' ? type.scale : 0)] : KEY_PATTERNS
    return (this.#keepsText(name) ? keyForms : PATTERNS).filter(({ family, convention, needsType, isIso }) => {
      if (convention && convention !== (settings[family] ?? convention)) return false
      return type ? family === familyOf(type) : isText ? isIso : !needsType
    })
  }

  #finalType(name: string, filled: Cells[]): ColumnType {
    const held = this.#typeOf(name)
    if (held?.kind === 'other') return TEXT
    if (held && (this.#layout.pinned(name) || !this.#layout.mayWiden)) return held
    const written = filled.filter(({ declared }) => !declared)
    const types = filled.flatMap(({ declared }) => declared ?? [])
    if (!types.length) return this.#inferredType(name, held, written)
    if (written.length) types.push(this.#inferredType(name, held, written))
    const widest = types.reduce((type, other) => widen(type, other), held ?? types[0]!)
    return widest.kind === 'text' ? TEXT : widest
  }

  #inferredType(name: string, held: ColumnType | undefined, filled: Cells[]): ColumnType {
    const odd = this.#keepsText(name) && filled.find((cells) => cells.fit?.count !== cells.filled)
    if (odd && held && held.kind !== 'bigint' && !(held.kind === 'decimal' && !held.scale))
      throw new BadFile(
        odd.scan.file.label,
        `its key ${name} is not written as the table holds it, so two keys may become one. Set the key's type under columns: text keeps them apart.`,
      )
    if (odd) return TEXT
    const fits = filled.filter((cells) => cells.filled > cells.placeholders).map(({ fit }) => fit)
    if (!held) return newType(fits)
    const leadOfMisfits = new Map<string, number>()
    for (const { scan, filled: count, placeholders, fit } of familyOf(held) ? filled : []) {
      const { period } = scan.file
      leadOfMisfits.set(period, (leadOfMisfits.get(period) ?? 0) + count - placeholders - 2 * (fit?.count ?? 0))
    }
    // An outlier is rescued. A period of mostly other values shows that the type was wrong.
    if ([...leadOfMisfits.values()].some((lead) => lead > 0)) return TEXT
    return grownType(
      held,
      fits.filter((fit) => fit !== undefined),
      filled.some((cells) => cells.hasCodes),
    )
  }

  #cellsByName(scans: ProfiledScan[], conventions: Conventions): Map<string, Cells[]> {
    const before = new Map(conventions)
    const best = scans.map(({ names, profile }) =>
      names.map((name, column) => {
        const type = this.#typeOf(name)
        const isAmounts = this.#layout.pinned(name) !== undefined || (type?.kind === 'decimal' && type.scale > 0)
        const fits = bestFits(profile.columns[column]!, type !== undefined, isAmounts)
        const proven = provenBy(fits)
        if (proven) conventions.set(name, proven)
        return fits
      }),
    )
    const byName = new Map<string, Cells[]>()
    scans.forEach((scan, index) => {
      const proofs = best[index]!.map(provenBy)
      const neighbours = {
        proven: proofs.filter((each) => each !== undefined),
        changed: proofs.flatMap((each, column) => (each && each !== before.get(scan.names[column]!) ? [each] : [])),
      }
      scan.names.forEach((name, column) => {
        const fit = choose(best[index]![column]!, name, scan, conventions.get(name), neighbours)
        const type = scan.declared?.types[column]
        const declared = type?.kind === 'text' ? undefined : type
        getOrAdd(byName, name, () => []).push({
          ...scan.profile.columns[column]!,
          scan,
          cell: `c${column}`,
          fit,
          declared,
        })
      })
    })
    return byName
  }
}

/** Balanced, since DuckDB limits how deep a query nests. */
function unionOf(queries: string[]): string {
  const half = queries.length >> 1
  return half ? `(${unionOf(queries.slice(0, half))}) UNION ALL (${unionOf(queries.slice(half))})` : queries[0]!
}

function valueOf(
  { scan, cell, filled, fit, declared }: Cells,
  type: ColumnType,
  pinned: Declaration | undefined,
): { value: string; original?: string } {
  if (declared) {
    const from = scan.declared!.areText ? TEXT : declared
    const value = fitted(cell, from, { name: cell, type }, pinned ?? (from === TEXT ? { type } : undefined))
    return value === cell ? { value } : { value, original: fitted(cell, from, { name: cell, type: TEXT }) }
  }
  if (type.kind === 'text') return { value: cell }
  if (fit?.count === filled && holds(type, fit)) return { value: fit.form.read(cell) }
  const read = fit ? `CAST(${readAs(fit.form, cell)} AS VARCHAR)` : 'NULL::VARCHAR'
  // A type that the user set also takes leading zeros, and counts of its unit. But a spreadsheet counts days from 1900.
  const takesMore = pinned ? type.kind !== 'date' || scan.textual !== undefined : !familyOf(type)
  const text = takesMore ? `coalesce(${read}, trim(${cell}))` : read
  // The lambda keeps DuckDB from reading the cell again for each of the tests.
  const value = `list_transform([${text}], lambda spelled: ${fitted('spelled', TEXT, { name: cell, type }, pinned)})[1]`
  return { value, original: `CASE WHEN trim(${cell}) <> '' THEN ${cell} END` }
}
