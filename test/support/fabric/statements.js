// What each statement does in a transaction. Each returns `{ count }`, `{ columns, rows }` or nothing.
import { quoteName, quoteText } from '#src/core/sql.js'
import { parquetFile } from '#src/duckdb/parquet.js'
import { duck, newId } from './database.js'
import { Compiler, parseName } from './tsql-compiler.js'
import { SqlError } from './tsql-reader.js'
import { assigned, duckType, isBinary, varchar, widensInPlace } from './tsql-types.js'

/** The Parquet types that Fabric is known to load, as DuckDB reads them. Times and UUIDs are not among them. */
const LOADS_FROM = {
  bit: /^BOOLEAN/,
  smallint: /^SMALLINT/,
  int: /^(SMALLINT|INTEGER)/,
  bigint: /^(SMALLINT|INTEGER|BIGINT)/,
  decimal: /^DECIMAL/,
  real: /^FLOAT/,
  float: /^(FLOAT|DOUBLE)/,
  date: /^DATE/,
  datetime2: /^TIMESTAMP WITH TIME ZONE/,
  varchar: /^VARCHAR/,
  varbinary: /^BLOB/,
}

const changed = async (sql) => ({ count: Number((await duck(sql))[0][0]) })
const definition = ({ stored, type }) => `${stored} ${duckType(type)}`

function columnOf({ fold }, { columns }, name) {
  const column = columns.find((each) => fold(each.name) === fold(name))
  if (!column) throw new SqlError(207, `Invalid column name '${name}'.`)
  return column
}

const columnsOf = (transaction, table, names) =>
  names?.map((name) => columnOf(transaction, table, name)) ?? table.columns

function checked({ fold }, columns) {
  if (columns.length > 1024) throw new SqlError(1702, 'A table may have no more than 1024 columns.')
  if (new Set(columns.map(({ name }) => fold(name))).size < columns.length)
    throw new SqlError(2705, 'Column names in each table must be unique.')
  return columns.map((column) => ({ ...column, stored: column.stored ?? `column_${newId()}` }))
}

function insertion(table, columns, query) {
  if (columns.length !== query.columns.length)
    throw new SqlError(213, 'The number of values does not match the columns.')
  const given = (column) => query.columns[columns.indexOf(column)] ?? { stored: 'NULL', type: { name: 'null' } }
  const values = table.columns.map((column) =>
    assigned({ sql: given(column).stored, type: given(column).type }, column),
  )
  return `INSERT INTO ${table.sql} SELECT ${values.join(', ')} FROM (${query.sql})`
}

function change({ kind, table, sources, assignments, where }, transaction) {
  const compiler = new Compiler(transaction)
  const { relations, scopes } = compiler.sources(sources)
  const [target, ...joined] = relations
  const tests = [
    target.visible || 'TRUE',
    ...joined.map(({ on }) => on),
    ...(where ? [compiler.condition(where, scopes)] : []),
  ]
  const others = joined.length ? `${kind === 'delete' ? 'USING' : 'FROM'} ${joined.map(({ sql }) => sql)}` : ''
  const filter = `${others} WHERE ${tests.join(' AND ')}`
  if (kind === 'delete') return `DELETE FROM ${target.stored} ${filter}`
  const settings = assignments.map(({ name, value }) => {
    const column = columnOf(transaction, transaction.find(table), name)
    return `${column.stored} = ${assigned(compiler.value(value, scopes), column)}`
  })
  return `UPDATE ${target.stored} SET ${settings.join(', ')} ${filter}`
}

/** DuckDB's SQL for the statements that change rows. */
export const TRANSLATIONS = {
  update: change,
  delete: change,
  insert({ table: parts, names, queries }, transaction) {
    const table = transaction.find(parts)
    const columns = columnsOf(transaction, table, names)
    return queries.map((query) => insertion(table, columns, new Compiler(transaction).select(query))).join(';')
  },
}

async function changeRows(statement, transaction) {
  await transaction.writable(statement.table, statement.kind === 'insert')
  return changed(TRANSLATIONS[statement.kind](statement, transaction))
}

/** The rows of a staged file, for the columns of a table. A column that the file lacks is NULL, with no word of it. */
async function parquetQuery(file, columns) {
  const relation = parquetFile(file)
  const found = new Map((await duck(`DESCRIBE FROM ${relation}`)).map(([name, type]) => [name, type]))
  const [[unread]] = await duck(
    `SELECT count(*) FROM parquet_metadata(${quoteText(file)}) WHERE compression NOT IN ('SNAPPY', 'GZIP', 'UNCOMPRESSED') OR encodings SIMILAR TO '.*(DELTA|SPLIT).*'`,
  )
  if (unread) throw new SqlError(15813, 'The Parquet file has a codec or an encoding that is not known to load.')
  const values = columns.map(({ name, type, stored }) => {
    if (!found.has(name)) return `NULL AS ${stored}`
    if (!LOADS_FROM[type.name]?.test(found.get(name)))
      throw new SqlError(15813, `Column '${name}' of type '${type.name}' is not compatible with '${found.get(name)}'.`)
    return `${type.name === 'datetime2' ? `make_timestamp(epoch_us(${quoteName(name)}))` : quoteName(name)} AS ${stored}`
  })
  return { sql: `SELECT ${values.join(', ')} FROM ${relation}`, columns }
}

async function alter(transaction, parts, action, newColumns) {
  const table = await transaction.writable(parts)
  const columns = checked(transaction, newColumns(table))
  if (action) await duck(`ALTER TABLE ${table.sql} ${action(table, columns)}`)
  transaction.replace(parts, { ...table, columns })
}

export const STATEMENTS = {
  insert: changeRows,
  update: changeRows,
  delete: changeRows,

  async select({ query }, transaction) {
    const { sql, columns } = new Compiler(transaction).select(query)
    const asText = ({ stored, type }) => (isBinary(type) ? `hex(${stored})` : `CAST(${stored} AS VARCHAR)`)
    const rows = await duck(`SELECT ${columns.map(asText)} FROM (${sql})`)
    return {
      columns: columns.map((each) => (each.type.name === 'char' ? { ...each, type: varchar(8000) } : each)),
      rows,
    }
  },

  async copy({ table: parts, names, url, options: { FILE_TYPE, CREDENTIAL, ...others } }, transaction) {
    if (FILE_TYPE !== 'PARQUET' || Object.keys(others).length)
      throw new SqlError(15801, 'The options given are not valid for a Parquet file.')
    const file = transaction.database.host.fileAt(url, CREDENTIAL?.IDENTITY)
    const table = await transaction.writable(parts, true)
    const columns = columnsOf(transaction, table, names)
    return changed(insertion(table, columns, await parquetQuery(file, columns)))
  },

  'create schema'({ name }, { database, fold }) {
    if (database.schemas.map(fold).includes(fold(name)))
      throw new SqlError(2714, `There is already an object named '${name}' in the database.`)
    database.schemas.push(name)
  },

  async 'create table'(statement, transaction) {
    const { database, fold } = transaction
    const [name, schema = 'dbo'] = statement.table.toReversed()
    if (!database.schemas.map(fold).includes(fold(schema)))
      throw new SqlError(2760, `The specified schema name "${schema}" either does not exist or you may not use it.`)
    if (transaction.objectId(statement.table))
      throw new SqlError(2714, `There is already an object named '${name}' in the database.`)
    const query = statement.query && new Compiler(transaction).select(statement.query)
    const columns = checked(transaction, statement.columns ?? query.columns)
    const sql = await database.store(transaction, `(${columns.map(definition)})`)
    const table = { id: newId(), schema, name, columns, sql }
    transaction.replace(statement.table, table)
    return query && changed(insertion(table, columns, query))
  },

  'create view'({ table, query }, transaction) {
    const [name, schema, database] = table.toReversed()
    if (database) throw new SqlError(166, "'CREATE VIEW' does not allow the database name as a prefix.")
    if (transaction.objectId(table))
      throw new SqlError(2714, `There is already an object named '${name}' in the database.`)
    const read = (reader) => {
      const { sql, columns } = new Compiler(reader).select(query)
      return { sql: `(${sql})`, columns }
    }
    transaction.replace(table, { id: newId(), schema, name, columns: read(transaction).columns, read })
  },

  'drop table'({ table, ifExists }, transaction) {
    if (transaction.objectId(table)) transaction.replace(table, undefined)
    else if (!ifExists)
      throw new SqlError(3701, `Cannot drop the table '${table.join('.')}', because it does not exist.`)
  },

  'add column'({ table, column }, transaction) {
    if (column.isRequired) throw new SqlError(4901, 'ALTER TABLE only allows columns that can contain nulls.')
    const action = (_, columns) => `ADD COLUMN ${definition(columns.at(-1))}`
    return alter(transaction, table, action, ({ columns }) => [...columns, column])
  },

  'alter column'({ table, column: wider }, transaction) {
    const column = columnOf(transaction, transaction.find(table), wider.name)
    if (!widensInPlace(column.type, wider.type)) throw new SqlError(24845, 'The requested change is not supported.')
    const retyped = ({ columns }) => columns.map((each) => (each === column ? { ...each, type: wider.type } : each))
    return alter(transaction, table, () => `ALTER COLUMN ${column.stored} TYPE ${duckType(wider.type)}`, retyped)
  },

  'drop column'({ table, name }, transaction) {
    const column = columnOf(transaction, transaction.find(table), name)
    const others = ({ columns }) => columns.filter((each) => each !== column)
    return alter(transaction, table, () => `DROP COLUMN ${column.stored}`, others)
  },

  rename({ values: { '@objname': path, '@newname': name, '@objtype': kind } }, transaction) {
    if (kind !== 'COLUMN') throw new SqlError(15249, 'The stand-in renames only columns.')
    const parts = parseName(path)
    const [oldName] = parts.splice(-1)
    const column = columnOf(transaction, transaction.find(parts), oldName)
    const renamed = ({ columns }) => columns.map((each) => (each === column ? { ...each, name } : each))
    return alter(transaction, parts, undefined, renamed)
  },
}
