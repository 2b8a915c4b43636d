import { SyncError } from '../core/errors.js'
import { quoteText, type SqlSession } from '../core/sql.js'
import { fileLiteral, parquetFiles } from '../duckdb/parquet.js'
import { fromLegacyDate, fromLegacyTimestamp } from './legacy-calendar.js'
import { type DeltaType, duckType, type DeltaField, type Mapping, physicalName } from './schema.js'

/** A node of a Parquet file's schema. */
export interface ParquetNode {
  name: string
  id: number | null
  /** As DuckDB reads it. Null for a group. */
  type: string | null
  /** The writer's time zone, if Spark wrote the node's dates or times in its legacy calendar. */
  legacyZone: string | null
  children: ParquetNode[]
}

type FlatNode = Omit<ParquetNode, 'children'> & { count: number | null }

function tree(nodes: Iterator<FlatNode>): ParquetNode {
  const { count, ...node } = nodes.next().value as FlatNode
  return { ...node, children: Array.from({ length: count ?? 0 }, () => tree(nodes)) }
}

/** Groups local Parquet files by their schema. A table's files differ as columns were added, dropped and widened. */
export async function layoutsOf(
  session: SqlSession,
  files: string[],
): Promise<{ root: ParquetNode; files: string[] }[]> {
  const paths = `[${[...new Set(files)].map(fileLiteral).join(', ')}]`
  const marks = `SELECT file_name, list(key::VARCHAR) AS marks, any_value(value::VARCHAR) FILTER (key = 'org.apache.spark.timeZone') AS zone
    FROM parquet_kv_metadata(${paths}) GROUP BY file_name`
  const mark = "'org.apache.spark.' || if(type = 'INT96', 'legacyINT96', 'legacyDateTime')"
  const legacyZone = `CASE WHEN list_contains(marks, ${mark}) THEN coalesce(zone, 'unknown') END`
  const groups = await session.query(`SELECT nodes, to_json(list(file_name)) AS files FROM (
      SELECT file_name, to_json(list({name: name, id: field_id, type: duckdb_type, count: num_children, legacyZone: ${legacyZone}} ORDER BY column_id)) AS nodes
      FROM parquet_schema(${paths}) LEFT JOIN (${marks}) USING (file_name) GROUP BY file_name
    ) GROUP BY nodes`)
  return groups.map((group) => ({
    root: tree((JSON.parse(group.nodes!) as FlatNode[]).values()),
    files: JSON.parse(group.files!) as string[],
  }))
}

function positionOf(field: DeltaField, { children }: ParquetNode, mapping: Mapping): number {
  if (mapping === 'id') {
    if (children.every(({ id }) => id === null))
      throw new SyncError(
        'FAILED',
        'The Delta table maps columns by id, but a data file has no ids. Rewrite the table.',
      )
    return children.findIndex(({ id }) => id === field.metadata?.['delta.columnMapping.id'])
  }
  const wanted = physicalName(field, mapping)
  const exact = children.findIndex(({ name }) => name === wanted)
  return exact >= 0 ? exact : children.findIndex(({ name }) => name.toLowerCase() === wanted.toLowerCase())
}

/** Older writers leave out the level between a list and its element. */
function elementOf(list: ParquetNode): ParquetNode {
  const repeated = list.children[0] ?? list
  const isElement = repeated.children.length !== 1 || ['array', `${list.name}_tuple`].includes(repeated.name)
  return isElement ? repeated : repeated.children[0]!
}

function convert(value: string, type: DeltaType, stored: ParquetNode, mapping: Mapping, depth: number): string {
  const item = `item_${depth}`
  const inner = (part: string, partType: DeltaType, node: ParquetNode): string =>
    convert(part, partType, node, mapping, depth + 1)
  if (typeof type === 'string') {
    if (stored.legacyZone && type === 'timestamp') return fromLegacyTimestamp(value, stored.legacyZone)
    if (stored.legacyZone && stored.type === 'DATE') return `CAST(${fromLegacyDate(value)} AS ${duckType(type)})`
    if (stored.type === duckType(type)) return value
    return type === 'string' && stored.type === 'BLOB' ? `decode(${value})` : `CAST(${value} AS ${duckType(type)})`
  }
  if (type.type === 'array')
    return `list_transform(${value}, lambda ${item}: ${inner(item, type.elementType, elementOf(stored))})`
  if (type.type === 'map') {
    const [keys, values] = stored.children[0]!.children
    const entry = `{key: ${inner(`${item}['key']`, type.keyType, keys!)}, value: ${inner(`${item}['value']`, type.valueType, values!)}}`
    return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`
  }
  const member = (position: number): string => `struct_extract_at(${value}, ${position + 1})`
  const members = type.fields.map(
    (field) => `${quoteText(field.name)}: ${fieldValue(field, stored, mapping, member, depth + 1)}`,
  )
  return `CASE WHEN ${value} IS NOT NULL THEN {${members.join(', ')}} END`
}

/** A field's value, with the table's names and types, from the group `parent` whose members `member` spells. */
export function fieldValue(
  field: DeltaField,
  parent: ParquetNode,
  mapping: Mapping,
  member: (position: number) => string,
  depth = 0,
): string {
  const position = positionOf(field, parent, mapping)
  if (position < 0) return `CAST(NULL AS ${duckType(field.type)})`
  return convert(member(position), field.type, parent.children[position]!, mapping, depth)
}

/** Files of one layout as `f`, with the columns `c0`, `c1`, … so that none can hide file_index or file_row_number. */
export function filesByPosition(root: ParquetNode, files: { localFile: string }[]): string {
  const names = root.children.map((_, position) => `c${position}`)
  return `${parquetFiles(files.map(({ localFile }) => localFile))} AS f(${names.join(', ')})`
}
