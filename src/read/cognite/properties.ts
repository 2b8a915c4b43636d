import { DOUBLE, type DuckDBType, DuckDBTypeId as Id } from '@duckdb/node-api'
import { quoteText } from '../../core/sql.js'
import { isInteger, isNumber, isTimestamp, jsonItems, jsonOf, jsonString, textOf } from '../outputs/values.js'
import { sameName } from '../query/syntax.js'
import type { PropertyType } from './target.js'

const NO_SPACE = 'a reference to a node has no space. Set instanceSpace, or give it as {space: …, externalId: …}'

/** A node is named by `{space, externalId}`, or by its external id alone if it is in the row's space. */
function reference(value: string, type: DuckDBType, space: string): string | undefined {
  const object = (inSpace: string, id: string): string =>
    `CASE WHEN ${id} IS NOT NULL THEN '{"space":' || ${jsonString(`coalesce(${inSpace}, error(${quoteText(NO_SPACE)}))`)} || ',"externalId":' || ${jsonString(`${id}::VARCHAR`)} || '}' END`
  if (type.typeId === Id.VARCHAR || type.typeId === Id.UUID || isInteger(type)) return object(space, value)
  if (type.typeId !== Id.STRUCT) return undefined
  const has = (member: string): boolean => type.entryNames.some((name) => sameName(name, member))
  return has('space') && has('externalId') ? object(`${value}['space']::VARCHAR`, `${value}['externalId']`) : undefined
}

/** Cognite keeps milliseconds. A timestamp with no zone is in UTC, and a bigint counts milliseconds. */
function timestamp(value: string, type: DuckDBType): string | undefined {
  const isMillis = type.typeId === Id.BIGINT
  if (!isMillis && !isTimestamp(type) && type.typeId !== Id.DATE) return undefined
  return jsonString(`strftime(${isMillis ? `epoch_ms(${value})` : `${value}::TIMESTAMP`}, '%Y-%m-%dT%H:%M:%S.%gZ')`)
}

function single(value: string, type: DuckDBType, property: string, space: string): string | undefined {
  const plain = `${value}::VARCHAR`
  switch (property) {
    case 'boolean':
      return type.typeId === Id.BOOLEAN ? plain : undefined
    case 'int32':
    case 'int64':
      return isInteger(type) || (type.typeId === Id.DECIMAL && type.scale === 0) ? plain : undefined
    case 'float32':
    case 'float64':
      // NaN goes as a string, which keeps the request valid JSON and lets Cognite name the property.
      return isNumber(type) ? jsonOf(`${value}::DOUBLE`, DOUBLE) : undefined
    case 'timestamp':
      return timestamp(value, type)
    case 'date':
      return type.typeId === Id.DATE ? jsonString(plain) : undefined
    case 'direct':
      return reference(value, type, space)
    case 'json':
      return type.typeId === Id.VARCHAR ? `${value}::JSON::VARCHAR` : jsonOf(value, type, 1)
    default:
      return jsonString(textOf(value, type, 1))
  }
}

/**
 * SQL for a value as the JSON that a property takes, or undefined if it could get there only by a guess or a loss.
 * `space` is SQL for the row's space.
 */
export function propertyJson(
  value: string,
  type: DuckDBType,
  property: PropertyType,
  space: string,
): string | undefined {
  if (!property.list) return single(value, type, property.type, space)
  if (type.typeId !== Id.LIST && type.typeId !== Id.ARRAY) return undefined
  const item = single('item_0', type.valueType, property.type, space)
  return item && jsonItems(value, 'item_0', item)
}
