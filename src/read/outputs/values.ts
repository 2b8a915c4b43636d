import { type DuckDBType, DuckDBTypeId as Id } from '@duckdb/node-api'
import { quoteText } from '../../core/sql.js'

// Values become text inside DuckDB, so that none passes through a JavaScript number or date. Null stays null.

const SMALL_INTEGERS = new Set([Id.TINYINT, Id.SMALLINT, Id.INTEGER, Id.UTINYINT, Id.USMALLINT, Id.UINTEGER])
const LARGE_INTEGERS = new Set([Id.BIGINT, Id.UBIGINT, Id.HUGEINT, Id.UHUGEINT])
const TIMESTAMPS = new Set([Id.TIMESTAMP, Id.TIMESTAMP_S, Id.TIMESTAMP_MS, Id.TIMESTAMP_NS, Id.TIMESTAMP_TZ])
const NESTED = new Set([Id.LIST, Id.ARRAY, Id.STRUCT, Id.MAP])

export const isInteger = ({ typeId }: DuckDBType): boolean => SMALL_INTEGERS.has(typeId) || LARGE_INTEGERS.has(typeId)
const isFloat = ({ typeId }: DuckDBType): boolean => typeId === Id.FLOAT || typeId === Id.DOUBLE
export const isNumber = (type: DuckDBType): boolean => isInteger(type) || isFloat(type) || type.typeId === Id.DECIMAL
export const isTimestamp = ({ typeId }: DuckDBType): boolean => TIMESTAMPS.has(typeId)

export const jsonString = (text: string): string => `to_json(${text})::VARCHAR`

/** ISO 8601, with `Z` where the type has a zone. */
function timestampText(value: string, { typeId }: DuckDBType): string {
  if (typeId === Id.TIMESTAMP_NS) return `strftime(${value}, '%Y-%m-%dT%H:%M:%S.%n')`
  if (typeId !== Id.TIMESTAMP_TZ) return `strftime(${value}::TIMESTAMP, '%Y-%m-%dT%H:%M:%S.%f')`
  // A cast would consult the calendar for every value.
  const inUtc = `strftime(make_timestamp(epoch_us(${value})), '%Y-%m-%dT%H:%M:%S.%fZ')`
  return `CASE WHEN isfinite(${value}) THEN ${inUtc} ELSE ${value}::VARCHAR END`
}

/** SQL for a value as plain text: binary in base64, and nested values as JSON. */
export function textOf(value: string, type: DuckDBType, depth = 0): string {
  if (NESTED.has(type.typeId)) return jsonOf(value, type, depth)
  if (isTimestamp(type)) return timestampText(value, type)
  return type.typeId === Id.BLOB ? `base64(${value})` : `${value}::VARCHAR`
}

/** SQL for a JSON array or object, from a list and the JSON of one of its items. */
export function jsonItems(list: string, item: string, json: string, [open, close] = '[]'): string {
  return `'${open}' || array_to_string(list_transform(${list}, lambda ${item}: coalesce(${json}, 'null')), ',') || '${close}'`
}

/** SQL for a JSON object, from names and the JSON of their values. */
export function jsonObject(members: [name: string, json: string][]): string {
  const pieces = members.map(
    ([name, json], index) => `${quoteText(`${index ? ',' : '{'}${JSON.stringify(name)}:`)}, coalesce(${json}, 'null')`,
  )
  return `concat(${pieces.join(', ')}, '}')`
}

/** SQL for a value as JSON. What a reader would round as a number is a string: decimals, and integers past 2^53. */
export function jsonOf(value: string, type: DuckDBType, depth = 0): string {
  const item = `item_${depth}`
  const plain = `${value}::VARCHAR`
  const numberIf = (condition: string): string => `CASE WHEN ${condition} THEN ${plain} ELSE '"' || ${plain} || '"' END`
  if (type.typeId === Id.BOOLEAN || SMALL_INTEGERS.has(type.typeId)) return plain
  if (LARGE_INTEGERS.has(type.typeId)) return numberIf(`abs(${value}::DOUBLE) <= ${Number.MAX_SAFE_INTEGER}`)
  if (isFloat(type)) return numberIf(`isfinite(${value})`)
  if (type.typeId === Id.LIST || type.typeId === Id.ARRAY)
    return jsonItems(value, item, jsonOf(item, type.valueType, depth + 1))
  if (type.typeId === Id.MAP) {
    const key = jsonString(textOf(`${item}['key']`, type.keyType, depth + 1))
    const entry = `${key} || ':' || coalesce(${jsonOf(`${item}['value']`, type.valueType, depth + 1)}, 'null')`
    return jsonItems(`map_entries(${value})`, item, entry, '{}')
  }
  if (type.typeId === Id.STRUCT) {
    const members = type.entryTypes.map((member, index): [string, string] => [
      type.entryNames[index] || `v${index + 1}`,
      jsonOf(`struct_extract_at(${value}, ${index + 1})`, member, depth),
    ])
    return `CASE WHEN ${value} IS NOT NULL THEN ${jsonObject(members)} END`
  }
  // In valid JSON a line break can only be white space.
  if (type.alias === 'JSON') return `translate(${plain}, chr(10) || chr(13), '  ')`
  const text = textOf(value, type)
  return type.typeId === Id.DECIMAL || isTimestamp(type) ? `'"' || ${text} || '"'` : jsonString(text)
}

/** SQL for a CSV field. Null is nothing, and empty text is `""`. */
export function csvOf(value: string, type: DuckDBType): string {
  if (isNumber(type) || isTimestamp(type)) return textOf(value, type)
  return csvText(textOf(value, type), type.typeId !== Id.BLOB)
}

/** A spreadsheet would run text that starts like a formula, even in quotes, so such text gains an apostrophe. */
export function csvText(text: string, mayBeFormula = true): string {
  const isFormula = `regexp_matches(${text}, '^(\\s*[=+@-]|[\\t\\r])') AND NOT regexp_full_match(${text}, '[+-]?\\d+(\\.\\d+)?')`
  const safe = mayBeFormula ? `CASE WHEN ${isFormula} THEN '''' || ${text} ELSE ${text} END` : text
  return `CASE WHEN regexp_matches(${text}, '^$|[",;\\t\\r\\n]') THEN '"' || replace(${safe}, '"', '""') || '"' ELSE ${safe} END`
}
