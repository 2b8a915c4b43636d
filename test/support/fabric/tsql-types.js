// A value is `{ sql, type }`, in DuckDB's SQL; a type is `{ name, size, scale }`, with T-SQL's name.
import { quoteText } from '#src/core/sql.js'
import { SqlError } from './tsql-reader.js'

const STORABLE = {
  bit: 'TINYINT',
  smallint: 'SMALLINT',
  int: 'INTEGER',
  bigint: 'BIGINT',
  decimal: 'DECIMAL',
  numeric: 'DECIMAL',
  real: 'FLOAT',
  float: 'DOUBLE',
  date: 'DATE',
  time: 'TIME',
  datetime2: 'TIMESTAMP',
  char: 'VARCHAR',
  varchar: 'VARCHAR',
  varbinary: 'BLOB',
  uniqueidentifier: 'UUID',
}
const MAX_BYTES = 16 * 2 ** 20

export const INT = { name: 'int' }
export const varchar = (size) => ({ name: 'varchar', size })
export const isText = ({ name }) => name === 'varchar' || name === 'char'
export const isBinary = ({ name }) => name === 'varbinary'
export const raise = (number, message) => `error(${quoteText(`${number}:${message}`)})`
export const byteLength = ({ sql, type }) => `${isBinary(type) ? 'octet_length' : 'strlen'}(${sql})`

/** Throws for a type that Fabric cannot store. */
export function duckType({ name, size, scale }) {
  const duck = STORABLE[name]
  if (!duck) throw new SqlError(24574, `The data type '${name}' is not supported in this edition of SQL Server.`)
  if ((name === 'time' || name === 'datetime2') && !(size <= 6))
    throw new SqlError(24597, 'An integer precision value between 0 and 6 must be specified.')
  if (size !== Infinity && (size > (duck === 'DECIMAL' ? 38 : 8000) || (size < 1 && !duck.startsWith('TIME'))))
    throw new SqlError(131, `The size (${size}) given to the type '${name}' is invalid.`)
  return duck === 'DECIMAL' ? `DECIMAL(${size ?? 18},${scale ?? 0})` : duck
}

/** A float has six digits, or in style 3 seventeen. Times have all the digits of their type. */
function spelled(sql, { name, size }, style) {
  if (name === 'uniqueidentifier') return `upper(CAST(${sql} AS VARCHAR))`
  if (name === 'varbinary') return `decode(${sql})`
  if (name === 'float' || name === 'real')
    return `regexp_replace(printf('${style === '3' ? '%.16e' : '%g'}', ${sql}::DOUBLE), '(e[+-])(\\d\\d)$', '\\10\\2')`
  if (name !== 'time' && name !== 'datetime2') return `regexp_replace(CAST(${sql} AS VARCHAR), '^(-?)\\.', '\\10.')`
  const text =
    name === 'time' ? `strftime(DATE '1970-01-01' + ${sql}, '%H:%M:%S.%f')` : `strftime(${sql}, '%Y-%m-%d %H:%M:%S.%f')`
  return `${text}[:${size ? size - 7 : -8}]`
}

function converted({ sql, type: from }, type, { isTried, style } = {}) {
  if (isBinary(type) && isText(from)) return `encode(${sql})`
  if (isText(type) && !isText(from) && from.name !== 'null') return spelled(sql, from, style)
  // DuckDB's own casts between floats and decimals are not exact.
  if (from.name === 'decimal' && (type.name === 'float' || type.name === 'real'))
    return `CAST(CAST(${sql} AS VARCHAR) AS ${duckType(type)})`
  const exact = type.name === 'decimal' && (from.name === 'float' || from.name === 'real')
  return `${isTried ? 'TRY_CAST' : 'CAST'}(${exact ? `printf('%.${type.scale ?? 0}f', ${sql}::DOUBLE)` : sql} AS ${duckType(type)})`
}

/** The changes that Fabric's ALTER COLUMN is documented to make, among the types that onelake-sync uses. */
export function widensInPlace(from, to) {
  const wholeDigits = ({ size, scale }) => size - scale
  if (isText(from) || isBinary(from)) return to.name === from.name && to.size >= from.size && to.size !== Infinity
  if (from.name === 'decimal')
    return to.name === 'decimal' && to.scale >= from.scale && wholeDigits(to) >= wholeDigits(from)
  if (from.name === 'real') return to.name === 'float'
  if (from.name !== 'smallint' && from.name !== 'int') return false
  return to.name === 'decimal' ? wholeDigits(to) >= 10 : ['int', 'bigint', 'float'].includes(to.name)
}

/** CAST cuts text and binary short without a word. */
export function cast(value, type, options) {
  const sql = converted(value, type, options)
  const isCut = (isText(type) || isBinary(type)) && type.size !== Infinity
  return { sql: isCut ? `(${sql})[1:${type.size ?? 30}]` : sql, type }
}

/** The value as a column takes it, or an error. */
export function assigned(value, { name, type, isRequired }) {
  if (isBinary(type) !== isBinary(value.type) && value.type.name !== 'null')
    throw new SqlError(257, `Implicit conversion from data type ${value.type.name} to ${type.name} is not allowed.`)
  const sql = converted(value, type)
  const truncated = `2628:String or binary data would be truncated in column '${name}'. Truncated value: '`
  const limit = Math.min(type.size ?? 1, MAX_BYTES)
  const checks = [
    isRequired && `WHEN ${sql} IS NULL THEN ${raise(515, `Cannot insert the value NULL into column '${name}'.`)}`,
    (isText(type) || isBinary(type)) &&
      `WHEN ${byteLength({ sql, type })} > ${limit} THEN error(${quoteText(truncated)} || left(${sql}::VARCHAR, 100) || '''.')`,
  ].filter(Boolean)
  const stored = type.name === 'char' ? `rpad(${sql}, ${limit}, ' ')` : sql
  return checks.length ? `CASE ${checks.join(' ')} ELSE ${stored} END` : stored
}
