import { SHORT_HASH_LENGTH } from './hash.js'
import { columnMatcher, looseName, snakeCase } from './name-patterns.js'
import type { ShapingRules } from './shaping.js'

/** What is left of a path, once the fields above have matched its start. */
interface Path {
  /** As the connector file has it. */
  written: string
  rest: string[]
}

export interface FieldRule {
  action: 'kept' | 'left-out' | 'hashed'
  /** For a kept field, if any rule reaches into it. */
  inner?: FieldRules
}

/** Keys of nested maps can be data, and so without number. */
const MAX_REMEMBERED = 10_000
/** Ends a name that the destination could not take as it was. */
const HASH_SUFFIX = new RegExp(`_[\\da-f]{${SHORT_HASH_LENGTH}}$`)

const pathsOf = (names: string[]): Path[] => names.map((written) => ({ written, rest: written.split('.') }))

/** `include`, `exclude` and `hash` for the fields of one row or nested object. */
export class FieldRules {
  readonly paths: { include: Path[] | undefined; exclude: Path[]; hash: Path[] }
  readonly #seen: Set<string>
  readonly #known = new Map<string, FieldRule>()

  /** Each path that a field matches to its end is added to `seen`. */
  constructor(paths: FieldRules['paths'], seen: Set<string>) {
    this.paths = paths
    this.#seen = seen
  }

  of(name: string): FieldRule {
    let rule = this.#known.get(name)
    if (!rule && this.#known.size >= MAX_REMEMBERED) this.#known.clear()
    if (!rule) this.#known.set(name, (rule = this.ofAny([name])))
    return rule
  }

  /** For a field that goes by several names. */
  ofAny(names: string[]): FieldRule {
    const { paths } = this
    const [include, exclude, hash] = [paths.include, paths.exclude, paths.hash].map(
      (each) => each && this.#follow(each, names),
    )
    const ends = (some: Path[] | undefined): boolean => some?.some(({ rest }) => !rest.length) ?? false
    if (ends(exclude) || include?.length === 0) return { action: 'left-out' }
    if (ends(hash)) return { action: 'hashed' }
    const inner = { include: ends(include) ? undefined : include, exclude: exclude!, hash: hash! }
    const reachesIn = inner.include || inner.exclude.length || inner.hash.length
    return { action: 'kept', ...(reachesIn && { inner: new FieldRules(inner, this.#seen) }) }
  }

  /** A dot is also a separator, so `payment.card` matches a flattened `payment_card` to its end. */
  #follow(paths: Path[], names: string[]): Path[] {
    return paths.flatMap(({ written, rest }) =>
      rest.flatMap((_, last) => {
        if (!names.some(columnMatcher(rest.slice(0, last + 1).join('.')))) return []
        if (last === rest.length - 1) this.#seen.add(written)
        return { written, rest: rest.slice(last + 1) }
      }),
    )
  }
}

/** Every word of a condition that could name a column. Decoding cannot wait for DuckDB to say which do. */
function wordsIn(where: string): string[] {
  const tokens = [...where.matchAll(/'[^']*'|"((?:[^"]|"")+)"|([\p{L}\p{M}\p{N}_$]+)/gu)]
  return tokens.flatMap(([, quoted, bare]) => quoted?.replaceAll('""', '"') ?? bare ?? [])
}

/** What a table's shaping says about each of its source's columns. */
export class ColumnRules {
  /** The names in `include`, `exclude` and `hash` that something has matched. */
  readonly seen = new Set<string>()
  /** The source's fields are inside the column `document`. */
  isDocument = false
  readonly #rules: ShapingRules
  readonly #fields: FieldRules
  readonly #filtered: Set<string>

  constructor(rules: ShapingRules) {
    const { include, exclude, hash, where = '' } = rules
    this.#rules = rules
    const paths = { include: include && pathsOf(include), exclude: pathsOf(exclude), hash: pathsOf(hash) }
    this.#fields = new FieldRules(paths, this.seen)
    this.#filtered = new Set(wordsIn(where).map(looseName))
  }

  isLeftOut(sourceName: string): boolean {
    return !this.#documentRule([sourceName]) && this.#fields.of(sourceName).action === 'left-out'
  }

  /** Like `isLeftOut`, by the table's name for it or the source's. */
  isColumnLeftOut(column: string): boolean {
    return [column, ...this.sourcesOf(column)].every((name) => this.isLeftOut(name))
  }

  /** Whether `where` may need it, even if it is left out. */
  isFilteredOn(sourceName: string): boolean {
    return this.#filtered.has(looseName(sourceName))
  }

  /** Its name after `rename` and `naming`. */
  targetOf(sourceName: string): string {
    const { rename, naming } = this.#rules
    const from = Object.hasOwn(rename, sourceName)
      ? sourceName
      : Object.keys(rename).find((name) => looseName(name) === looseName(sourceName))
    if (from !== undefined) return rename[from]!
    // One that is read only for `where` must not meet the column that takes its name.
    if (this.#renamedTo(sourceName).length && this.isLeftOut(sourceName)) return `${sourceName} (left out)`
    return naming ? snakeCase(sourceName) : sourceName
  }

  /** The source's names for a column of the table, as far as its name tells. */
  sourcesOf(column: string): string[] {
    const renamed = this.#renamedTo(column)
    const own = new Set([column, column.replace(HASH_SUFFIX, '')])
    return [...renamed, ...[...own].filter((name) => looseName(this.targetOf(name)) === looseName(name))]
  }

  /** For the column that these source columns fill. What is hashed under one of its names is under all. */
  ruleFor(sourceNames: string[]): FieldRule {
    const kept = sourceNames.filter((name) => !this.isLeftOut(name))
    if (!kept.length) return { action: 'left-out' }
    const others = kept.flatMap((name) => this.sourcesOf(this.targetOf(name))).filter((name) => !this.isLeftOut(name))
    return this.#documentRule(kept) ?? this.#fields.ofAny([...kept, ...others])
  }

  #renamedTo(column: string): string[] {
    const { rename } = this.#rules
    return Object.keys(rename).filter((name) => looseName(rename[name]!) === looseName(column))
  }

  #documentRule(names: string[]): FieldRule | undefined {
    if (!this.isDocument || !names.includes('document')) return undefined
    const { include, exclude, hash } = this.#fields.paths
    const namesIt = [...exclude, ...hash].some(({ written }) => looseName(written) === 'document')
    return namesIt
      ? undefined
      : { action: 'kept', ...((include || exclude.length || hash.length) && { inner: this.#fields }) }
  }
}
