import { type DuckDBType, DuckDBTypeId as Id } from '@duckdb/node-api'
import { quoteName } from '../../core/sql.js'
import { columnsOf } from '../outputs/stream.js'
import type { Result } from '../reader.js'

function withNames(type: DuckDBType): string {
  if (type.typeId === Id.LIST) return `${withNames(type.valueType)}[]`
  if (type.typeId === Id.ARRAY) return `${withNames(type.valueType)}[${type.length}]`
  if (type.typeId === Id.MAP) return `MAP(${withNames(type.keyType)}, ${withNames(type.valueType)})`
  if (type.typeId !== Id.STRUCT) return type.alias ?? type.toString()
  const names = type.entryNames.map((name, index) => quoteName(name || `v${index + 1}`))
  return `STRUCT(${type.entryTypes.map((each, index) => `${names[index]} ${withNames(each)}`).join(', ')})`
}

/** No table can hold a struct such as `(1, 2)`, so its fields get the names that they have in JSON. */
export async function withNamedStructs(result: Pick<Result, 'sandbox' | 'relation'>): Promise<string> {
  const columns = await columnsOf(result)
  const values = columns.map(({ name, type }) => {
    const column = quoteName(name)
    return withNames(type).includes('STRUCT(') ? `CAST(${column} AS ${withNames(type)}) AS ${column}` : column
  })
  return `(SELECT ${values.join(', ')} FROM ${result.relation})`
}
