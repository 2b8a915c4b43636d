import type { Column } from '../core/column-types.js'
import { quoteName } from '../core/sql.js'
import { duckTypeName } from './types.js'

function valueText({ name, type }: Column): string {
  const column = quoteName(name)
  if (type.kind === 'timestamp' || type.kind === 'date') return `epoch_us(${column})::VARCHAR`
  const value = `CAST(${column} AS ${duckTypeName(type)})`
  if (type.kind === 'binary') return `hex(${value})`
  const hasFraction = ['decimal', 'double', 'real'].includes(type.kind)
  return hasFraction ? `regexp_replace(${value}::VARCHAR, '(\\.\\d*[1-9])0+$|\\.0*$', '\\1')` : `${value}::VARCHAR`
}

/** SQL for one text that stands for a key. It stays the same when a number or a date is widened. */
export function keyText(columns: Column[]): string {
  const parts = columns.map(valueText)
  return `concat(${parts.map((text) => `coalesce(strlen(${text}) || ':' || ${text}, '-')`).join(', ')})`
}
