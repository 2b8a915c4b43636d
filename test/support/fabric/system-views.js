import { quoteText } from '#src/core/sql.js'
import { duckType, INT, isBinary, isText, varchar } from './tsql-types.js'

const NAME = varchar(512)

function view(types, rows) {
  const columns = Object.entries(types).map(([name, type]) => ({ name, type, stored: name }))
  const values = columns.map(({ name, type }, index) => `CAST(cells ->> ${index} AS ${duckType(type)}) AS "${name}"`)
  return {
    columns,
    sql: `(SELECT ${values} FROM unnest(${quoteText(JSON.stringify(rows))}::JSON::JSON[]) AS rows(cells))`,
  }
}

function describe({ name, type }, index) {
  const bytes = isText(type) || isBinary(type) ? (type.size === Infinity ? -1 : (type.size ?? 1)) : null
  const exact = ['decimal', 'numeric'].includes(type.name) ? [type.size ?? 18, type.scale ?? 0] : [null, null]
  return [name, index + 1, type.name, bytes, ...exact, ['time', 'datetime2'].includes(type.name) ? type.size : null]
}

/** By their exact names. Each takes the schemas, tables and security policies that a transaction sees. */
export const SYSTEM_VIEWS = {
  'INFORMATION_SCHEMA.TABLES': (_, tables) =>
    view(
      { TABLE_SCHEMA: NAME, TABLE_NAME: NAME },
      tables.map(({ schema, name }) => [schema, name]),
    ),
  'INFORMATION_SCHEMA.COLUMNS': (_, tables) =>
    view(
      {
        TABLE_SCHEMA: NAME,
        TABLE_NAME: NAME,
        COLUMN_NAME: NAME,
        ORDINAL_POSITION: INT,
        DATA_TYPE: NAME,
        CHARACTER_MAXIMUM_LENGTH: INT,
        NUMERIC_PRECISION: INT,
        NUMERIC_SCALE: INT,
        DATETIME_PRECISION: INT,
      },
      tables.flatMap(({ schema, name, columns }) =>
        columns.map((each, index) => [schema, name, ...describe(each, index)]),
      ),
    ),
  'sys.schemas': (schemas) =>
    view(
      { name: NAME },
      schemas.map((name) => [name]),
    ),
  'sys.columns': (_, tables) =>
    view(
      { object_id: INT, column_id: INT, name: NAME, is_masked: INT },
      tables.flatMap(({ id, columns }) =>
        columns.map((each, index) => [id, index + 1, each.name, each.isMasked ? 1 : 0]),
      ),
    ),
  'sys.security_policies': (_, __, policies) =>
    view(
      { object_id: INT, is_enabled: INT },
      policies.map(({ isEnabled }, index) => [index, Number(isEnabled)]),
    ),
  'sys.security_predicates': (_, __, policies) =>
    view(
      { object_id: INT, target_object_id: INT, predicate_type: INT },
      policies.map(({ tableId }, index) => [index, tableId, 0]),
    ),
  'sys.database_permissions': () => view({ class: INT, major_id: INT, minor_id: INT }, []),
}
