import { type ColumnType, decimalType, NUMERIC_TEXT, TEXT } from '../core/column-types.js'
import type { ValueFormat } from './source-database.js'

/** A column's type, with domains resolved. For an array it is the elements'. */
export interface PostgresType {
  base: string
  /** `e` for an enum, `r` for a range. */
  category: string
  /** Its length or precision, as `atttypmod` encodes them; -1 if it has none. */
  modifier: number
  isArray: boolean
}

const AS_PRINTED = /^(text|varchar|bpchar|char|name|citext|uuid|xml|inet|cidr|macaddr8?|ltree|tsvector|varbit|bit)$/
const PLAIN = new Map<string, ColumnType>([
  ['bool', { kind: 'boolean' }],
  ['int2', { kind: 'smallint' }],
  ['int4', { kind: 'int' }],
  ['int8', { kind: 'bigint' }],
  ['oid', { kind: 'bigint' }],
  ['float4', { kind: 'real' }],
  ['float8', { kind: 'double' }],
])
/** Debezium counts a month as a twelfth of 365.25 days. */
const MONTH_SECONDS = 2_629_800

function numericType(modifier: number): ColumnType {
  if (modifier < 0) return NUMERIC_TEXT
  // The scale is 11 bits with a sign.
  const [precision, scale] = [(modifier - 4) >> 16, (((modifier - 4) & 0x7ff) ^ 0x400) - 0x400]
  return decimalType(Math.max(precision - Math.min(scale, 0), scale), Math.max(scale, 0))
}

function interval(value: string): ValueFormat {
  const part = (name: string): string => `extract(${name} FROM ${value})::numeric`
  const seconds = `(${part('year')} * 12 + ${part('month')}) * ${MONTH_SECONDS} + ${part('day')} * 86400
    + ${part('hour')} * 3600 + ${part('minute')} * 60 + ${part('second')}`
  const parts = ['year', 'month', 'day', 'hour', 'minute', 'second'].map((name) => `${part(name)}::float8`)
  return {
    type: { kind: 'bigint' },
    select: `round((${seconds}) * 1000000)`,
    selectText: `CASE WHEN ${value} IS NOT NULL THEN format('P%sY%sM%sDT%sH%sM%sS', ${parts.join(', ')}) END`,
  }
}

function point(value: string): ValueFormat {
  // Well-known binary is little-endian, and float8send is not.
  const bytes = (index: number): string =>
    Array.from({ length: 8 }, (_, at) => `substr(float8send(${value}[${index}]), ${8 - at}, 1)`).join(' || ')
  const wkb = `encode(decode('0101000000', 'hex') || ${bytes(0)} || ${bytes(1)}, 'base64')`
  const fields = `json_build_object('x', ${value}[0], 'y', ${value}[1], 'wkb', ${wkb}, 'srid', NULL)`
  return { type: TEXT, select: `CASE WHEN ${value} IS NOT NULL THEN ${fields} END`, holds: 'json' }
}

function single(value: string, { base, category, modifier }: PostgresType): ValueFormat | undefined {
  const unit = modifier >= 0 && modifier <= 3 ? 'millis' : 'micros'
  if (PLAIN.has(base)) return { type: PLAIN.get(base)!, select: value }
  if (base === 'bit' && modifier === 1) return { type: { kind: 'boolean' }, select: value }
  if (AS_PRINTED.test(base) || category === 'e' || category === 'r') return { type: TEXT, select: value }
  switch (base) {
    case 'numeric':
      return { type: numericType(modifier), select: value }
    case 'money':
      return { type: decimalType(19, 2), select: `${value}::numeric` }
    case 'bytea':
      return { type: { kind: 'binary' }, select: `encode(${value}, 'hex')` }
    case 'date':
      return { type: { kind: 'date' }, select: value, unit: 'days' }
    case 'time':
    case 'timestamp':
      return { type: { kind: base }, select: value, unit }
    case 'timestamptz':
      return { type: { kind: 'timestamp' }, select: `${value} AT TIME ZONE 'UTC'` }
    case 'timetz':
      return { type: { kind: 'time' }, select: `(${value} AT TIME ZONE 'UTC')::time` }
    case 'interval':
      return interval(value)
    case 'json':
    case 'jsonb':
      return { type: TEXT, select: value, holds: 'json' }
    case 'hstore':
      return { type: TEXT, select: `replace(${value}::json::text, E'\\n', '')`, holds: 'map' }
    case 'vector':
    case 'halfvec':
      return { type: TEXT, select: value, holds: { listOf: { kind: 'real' } } }
    case 'point':
      return point(value)
    default:
      return undefined
  }
}

/** How to read a column, whose quoted name is `value`. */
export function formatOf(value: string, type: PostgresType): ValueFormat | undefined {
  if (!type.isArray) return single(value, type)
  const item = single('item', type)
  if (!item || (item.holds && !type.base.startsWith('json'))) return undefined
  const items = (sql: string): string =>
    `CASE WHEN ${value} IS NOT NULL THEN ARRAY(SELECT ${sql} FROM unnest(${value}) WITH ORDINALITY AS _items(item, n) ORDER BY n) END`
  const instant = `to_char(item, 'YYYY-MM-DD"T"HH24:MI:SS.US${type.base === 'timestamptz' ? '"Z"' : ''}')`
  const list =
    item.type.kind === 'binary'
      ? items(`translate(encode(item, 'base64'), E'\\n', '')`)
      : item.holds
        ? `${value}::text[]`
        : item.type.kind === 'timestamp'
          ? items(instant)
          : item.select === 'item'
            ? value
            : items(item.select)
  return { type: TEXT, select: `to_json(${list})`, holds: { listOf: item.type } }
}
