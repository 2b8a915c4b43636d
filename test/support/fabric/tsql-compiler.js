// Turns parsed T-SQL into DuckDB's SQL with T-SQL's meaning: its typing, padding, collation and case of names.
import { quoteName, quoteText } from '#src/core/sql.js'
import { parseBatch } from './tsql-parser.js'
import { SqlError } from './tsql-reader.js'
import { byteLength, cast, INT, isBinary, isText, raise, varchar } from './tsql-types.js'

const PREDICATE = { name: 'predicate' }
const BIGINT = { name: 'bigint' }
const predicate = (sql) => ({ sql: `(${sql})`, type: PREDICATE })
const literalSize = (bytes) => (bytes > 8000 ? Infinity : Math.max(bytes, 1))

function commonType(values) {
  const types = values.map(({ type }) => type).filter(({ name }) => name !== 'null')
  if (!isText(types[0]) && !isBinary(types[0])) return types[0]
  return { name: types[0].name, size: Math.max(...types.map(({ size }) => size)) }
}

function concat(...parts) {
  if (parts.length < 2 || parts.length > 254)
    throw new SqlError(189, 'The concat function requires 2 to 254 arguments.')
  const sql = `concat(${parts.map((part) => part.sql).join(', ')})`
  return cast({ sql, type: varchar() }, varchar(parts.some(({ type }) => type.size === Infinity) ? Infinity : 8000))
}

function substring(text, start, length) {
  const invalid = raise(537, 'Invalid length parameter passed to the LEFT or SUBSTRING function.')
  const sql = `substring(${text.sql}, ${start.sql}, CASE WHEN ${length.sql} < 0 THEN ${invalid} ELSE ${length.sql} END)`
  return { sql, type: text.type }
}

const aggregate = (name, type) => (value) => ({ sql: `${name}(${value.sql})`, type: type ?? value.type })

export class Compiler {
  #view
  #aliases = 0

  /** `view` has `fold` (of names and text, by the collation), `find`, `objectId` and `openTransactions`. */
  constructor(view) {
    this.#view = view
  }

  /** Returns the `sql`, whose columns are `v0`, `v1`, …, and what T-SQL calls those `columns`. */
  select({ top, items, sources, where, groups, union, order }, outer = []) {
    const { relations, scopes } = this.sources(sources, outer)
    const everything = () => scopes[0].flatMap(({ columns }) => columns.map((column) => ({ ...column, value: column })))
    const outputs = items.flatMap((item) =>
      item === '*'
        ? everything()
        : { name: item.alias ?? item.value.parts?.at(-1) ?? '', value: this.value(item.value, scopes) },
    )
    const sorting = order && order.map(({ value, direction }) => `${this.value(value, scopes).sql} ${direction}`)
    const clauses = [
      `SELECT ${outputs.map(({ value }, index) => `${value.sql} AS v${index}`).join(', ')}`,
      relations.length &&
        `FROM ${relations.map(({ join, sql, on }) => (join ? `${join} ${sql} ON ${on}` : sql)).join(' ')}`,
      where && `WHERE ${this.condition(where, scopes)}`,
      groups && `GROUP BY ${groups.map((group) => this.value(group, scopes).sql)}`,
      union && `UNION ALL ${this.select(union, outer).sql}`,
      sorting && `ORDER BY ${sorting}`,
      top && `LIMIT ${top}`,
    ]
    const columns = outputs.map(({ name, value }, index) => ({ name, type: value.type, stored: `v${index}` }))
    return { sql: clauses.filter(Boolean).join(' '), columns }
  }

  /** `scopes` lists the sources that names may refer to, innermost query first. */
  sources(sources, outer = []) {
    const scopes = [[], ...outer]
    const relations = sources.map(({ table, query, alias = table?.at(-1), join, on }) => {
      const found = query ? this.select(query) : this.#view.find(table)
      const { sql, columns } = found
      const id = `r${this.#aliases++}`
      const visible = !query && this.#view.visibleRows(found, id)
      scopes[0].push({ alias, columns: columns.map((each) => ({ ...each, sql: `${id}.${quoteName(each.stored)}` })) })
      const stored = `${query ? `(${sql})` : sql} AS ${id}`
      const shown = visible ? `(FROM ${stored} WHERE ${visible}) AS ${id}` : stored
      return { sql: shown, stored, visible, join, on: on && this.condition(on, scopes) }
    })
    return { relations, scopes }
  }

  condition(node, scopes) {
    const { sql, type } = this.#compile(node, scopes)
    if (type !== PREDICATE)
      throw new SqlError(4145, 'An expression of non-boolean type is where a condition is expected.')
    return sql
  }

  value(node, scopes) {
    const value = this.#compile(node, scopes)
    if (value.type === PREDICATE) throw new SqlError(102, 'Incorrect syntax: a condition is where a value is expected.')
    return value
  }

  #compile(node, scopes) {
    const [value, condition] = [(inner) => this.value(inner, scopes), (inner) => this.condition(inner, scopes)]
    switch (node.kind) {
      case 'null':
        return { sql: 'NULL', type: { name: 'null' } }
      case 'number':
        return { sql: `(${node.value})`, type: node.value.includes('.') ? { name: 'decimal' } : INT }
      case 'text':
        return {
          sql: quoteText(node.value),
          type: varchar(literalSize(Buffer.byteLength(node.value))),
          text: node.value,
        }
      case 'hex':
        return { sql: `unhex('${node.value}')`, type: { name: 'varbinary', size: literalSize(node.value.length / 2) } }
      case 'transactions':
        return { sql: String(this.#view.openTransactions), type: INT }
      case 'column':
        return this.#column(node.parts, scopes)
      case 'cast':
        return cast(value(node.value), node.type, node)
      case 'call':
        return this.#call(node.name, node.values.map(value))
      case 'arithmetic': {
        const [left, right] = [value(node.left), value(node.right)]
        return { sql: `(${left.sql} ${isText(left.type) ? '||' : node.operator} ${right.sql})`, type: left.type }
      }
      case 'case': {
        const results = [...node.branches.map(([, result]) => result), node.otherwise].map(value)
        const branches = node.branches.map(([when], index) => `WHEN ${condition(when)} THEN ${results[index].sql}`)
        return { sql: `CASE ${branches.join(' ')} ELSE ${results.at(-1).sql} END`, type: commonType(results) }
      }
      case 'compare': {
        const sides = [value(node.left), value(node.right)]
        return predicate(sides.map((side) => this.#comparable(side, sides)).join(` ${node.operator} `))
      }
      case 'logic':
        return predicate(`${condition(node.left)} ${node.operator} ${condition(node.right)}`)
      case 'not':
        return predicate(`NOT ${condition(node.value)}`)
      case 'isNull':
        return predicate(`${value(node.value).sql} IS NULL`)
      default:
        return predicate(`EXISTS (${this.select(node.query, scopes).sql})`)
    }
  }

  /** The shorter side is padded, with spaces or zero bytes. */
  #comparable({ sql }, sides) {
    if (sides.every(({ type }) => isText(type))) return `rtrim(${this.#collated(sql)}, ' ')`
    return sides.every(({ type }) => isBinary(type)) ? `rtrim(hex(${sql}), '0')` : sql
  }

  #collated(sql) {
    return this.#view.fold('A') === 'a' ? `lower(${sql})` : sql
  }

  #column(parts, scopes) {
    const { fold } = this.#view
    const [name, alias] = parts.map(fold).reverse()
    for (const sources of scopes) {
      const found = sources
        .filter((source) => !alias || fold(source.alias) === alias)
        .flatMap(({ columns }) => columns.filter((column) => fold(column.name) === name))
      if (found.length > 1) throw new SqlError(209, `Ambiguous column name '${name}'.`)
      if (found.length) return found[0]
    }
    throw new SqlError(207, `Invalid column name '${parts.at(-1)}'.`)
  }

  #tableFact(id, fact) {
    const branches = [...this.#view.tables.values()].map((table) => `WHEN ${table.id} THEN ${quoteText(table[fact])}`)
    return { sql: `CASE ${id.sql} WHEN NULL THEN NULL::VARCHAR ${branches.join(' ')} END`, type: varchar(512) }
  }

  #call(name, values) {
    const functions = {
      COUNT: aggregate('count', INT),
      COUNT_BIG: aggregate('count', BIGINT),
      MAX: aggregate('max'),
      MIN: aggregate('min'),
      SUM: aggregate('sum'),
      CONCAT: concat,
      SUBSTRING: substring,
      COALESCE: () => ({ sql: `coalesce(${values.map(({ sql }) => sql)})`, type: commonType(values) }),
      CHAR: ({ sql }) => ({ sql: `chr(${sql})`, type: varchar(1) }),
      LEN: ({ sql }) => ({ sql: `length(rtrim(${sql}, ' '))`, type: INT }),
      DATALENGTH: (value) => ({ sql: byteLength(value), type: INT }),
      CHARINDEX: (needle, text) => ({
        sql: `instr(${this.#collated(text.sql)}, ${this.#collated(needle.sql)})`,
        type: INT,
      }),
      MICROSECONDS: (from, to) => ({ sql: `(epoch_us(${to.sql}) - epoch_us(${from.sql}))`, type: BIGINT }),
      RTRIM: (text, characters) => ({ sql: `rtrim(${text.sql}, ${characters?.sql ?? "' '"})`, type: text.type }),
      BASE64_ENCODE: ({ sql, type }) => ({
        sql: `to_base64(${sql})`,
        type: varchar(type.size > 6000 ? Infinity : 8000),
      }),
      OBJECT_NAME: (id) => this.#tableFact(id, 'name'),
      OBJECT_SCHEMA_NAME: (id) => this.#tableFact(id, 'schema'),
      OBJECT_ID: ({ text }) => ({ sql: String(this.#view.objectId(parseName(text))), type: INT }),
    }
    if (!functions[name]) throw new SqlError(195, `'${name}' is not a recognized built-in function name.`)
    return functions[name](...values)
  }
}

/** The parts of a dotted name that is given as text. */
export const parseName = (text) => parseBatch(`DROP TABLE ${text}`)[0].table
