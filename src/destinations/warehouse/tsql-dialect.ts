import { CONTROL_PREFIX } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { bracketName, quoteText } from '../../core/sql.js'
import { qualifiedName, type TableName } from '../../core/table.js'
import { OWN_REFUSAL } from '../../fabric/errors.js'
import { isStagedAsText } from './staged-file.js'
import { isMetadataOnly, widenedValue } from './tsql-conversion.js'
import { capacityFor, tsqlType } from './tsql-types.js'
import type { Dialect } from './warehouse.js'

const MOST_CONCAT_PARTS = 254
const WIDER_COLUMN = `${CONTROL_PREFIX}wider`

const name = bracketName

/**
 * Both of Fabric's collations are UTF-8, so a plain literal loses nothing and is as long as the stored value.
 * T-SQL drops a backslash and the line break after it, so that pair is written twice over.
 */
const text = (value: string): string => quoteText(value).replace(/\\(\r?\n)/g, '\\\\$1$1')

const inSchema = (table: TableName): string => `${name(table.schema)}.${name(table.name)}`

function timestamp(micros: number): string {
  const seconds = Math.floor(micros / 1e6)
  const fraction = String(micros - seconds * 1e6).padStart(6, '0')
  return `CAST('${new Date(seconds * 1000).toISOString().slice(0, 19)}.${fraction}' AS datetime2(6))`
}

/** `=` ignores trailing spaces and zero bytes, and under one of the collations case too. It stays, to drive the join. */
function sameKey(left: string, right: string, { type: { kind } }: Column, mayBeNull = false): string {
  const same = (wrap: (side: string) => string): string => `${wrap(left)} = ${wrap(right)}`
  const isSame = [
    same((side) => side),
    ...(kind === 'text' || kind === 'binary' ? [same((side) => `DATALENGTH(${side})`)] : []),
    ...(kind === 'text' ? [same((side) => `CAST(${side} AS varbinary(max))`)] : []),
  ].join(' AND ')
  return mayBeNull ? `(${isSame} OR ${left} IS NULL AND ${right} IS NULL)` : isSame
}

function literal(value: string, { type }: Column): string {
  if (type.kind === 'binary') return `0x${Buffer.from(value, 'base64').toString('hex')}`
  if (type.kind === 'boolean') return value === 'true' ? '1' : '0'
  return type.kind === 'text' ? text(value) : `CAST(${text(value)} AS ${tsqlType({ type })})`
}

function concat(...parts: string[]): string {
  if (parts.length === 1) return parts[0]!
  const joined = `CONCAT(${parts.slice(0, MOST_CONCAT_PARTS).join(', ')})`
  return concat(joined, ...parts.slice(MOST_CONCAT_PARTS))
}

const refuse = (message: string): string => `THROW ${OWN_REFUSAL}, ${text(message.replaceAll('%', '%%'))}, 1`

/** Stands after FROM: the enabled filters of row-level security, as `p`. */
export const ROW_FILTERS = `sys.security_predicates AS p JOIN sys.security_policies AS s ON s.object_id = p.object_id
  WHERE s.is_enabled = 1 AND p.predicate_type = 0`

export const hiddenRowsMessage = (table: TableName): string =>
  `Row-level security filters ${qualifiedName(table)}, also for onelake-sync's own updates and deletes, which would miss or repeat the hidden rows. Let the filter pass every row for this identity, and then list the table under destination.exemptFromRowSecurity.`

export const refuseIfFiltered = (table: TableName): string =>
  `IF EXISTS (SELECT 1 FROM ${ROW_FILTERS} AND p.target_object_id = OBJECT_ID(${text(inSchema(table))}))
  ${refuse(hiddenRowsMessage(table))}`

/** A column with a new type may lose its mask or its permissions, and so would show what they hide. */
function refuseIfProtected(table: TableName, column: Column): string {
  const message = `Column ${column.name} of ${qualifiedName(table)} must become ${tsqlType(column)}, which would lose its mask or permissions. Change its type yourself, and start again.`
  return `IF EXISTS (SELECT 1 FROM sys.columns AS c WHERE c.object_id = OBJECT_ID(${text(inSchema(table))}) AND c.name = ${text(column.name)}
  AND (c.is_masked = 1 OR EXISTS (SELECT 1 FROM sys.database_permissions AS p WHERE p.class = 1 AND p.major_id = c.object_id AND p.minor_id = c.column_id)))
  ${refuse(message)}`
}

/** `database` gives the warehouse's exact name, once the API has told it. A session is in that database in any case. */
export function tsqlDialect(database: () => string | undefined): Dialect {
  function table(target: TableName): string {
    const known = database()
    return known === undefined ? inSchema(target) : `${name(known)}.${inSchema(target)}`
  }
  const addColumn = (target: TableName, column: Column): string =>
    `ALTER TABLE ${table(target)} ADD ${name(column.name)} ${tsqlType(column)} NULL`
  return {
    name,
    table,
    text,
    boolean: (value) => (value ? '1' : '0'),
    timestamp,
    literal,
    micros: (expression) => `DATEDIFF_BIG(microsecond, ${timestamp(0)}, ${expression})`,
    columnType: tsqlType,
    capacityFor,
    fromStaged: (expression, column) =>
      isStagedAsText(column) ? `CAST(${expression} AS ${tsqlType(column)})` : expression,
    sameKey,
    concat,
    position: (needle, within) => `CHARINDEX(${needle}, ${within})`,
    length: (value) => `LEN(${value})`,
    lineBreak: 'CHAR(10)',
    deleteJoined: (target, staged, condition) => `DELETE t FROM ${target} AS t JOIN ${staged} AS s ON ${condition}`,
    updateJoined: (target, assignments, staged, condition) =>
      `UPDATE t SET ${assignments} FROM ${target} AS t JOIN ${staged} AS s ON ${condition}`,
    createSchema: (schema) =>
      `IF NOT EXISTS (SELECT 1 FROM sys.schemas WHERE name = ${text(schema)}) EXEC(${text(`CREATE SCHEMA ${name(schema)}`)})`,
    // A view must be alone in its batch, and takes no database in its name.
    createIfMissing: (kind, target, definition) =>
      `IF OBJECT_ID(${text(inSchema(target))}) IS NULL EXEC(${text(`CREATE ${kind} ${inSchema(target)} ${definition}`)})`,
    addColumn,
    isLostIn: (value, from, type) => `${value} IS NOT NULL AND ${widenedValue(value, from, { type })} IS NULL`,
    widenInPlace: (target, from, to) =>
      isMetadataOnly(from, to)
        ? [refuseIfProtected(target, to), `ALTER TABLE ${table(target)} ALTER COLUMN ${name(to.name)} ${tsqlType(to)}`]
        : undefined,
    // A rebuilt table would lose its grants and security policies.
    widenColumn: (target, from, column) => [
      refuseIfProtected(target, column),
      addColumn(target, { ...column, name: WIDER_COLUMN }),
      // A batch is compiled before it runs, when the new column does not exist yet.
      `EXEC(${text(`UPDATE ${table(target)} SET ${name(WIDER_COLUMN)} = ${widenedValue(name(column.name), from.type, column)}`)})`,
      `ALTER TABLE ${table(target)} DROP COLUMN ${name(column.name)}`,
      `EXEC sp_rename @objname = ${text(`${inSchema(target)}.${name(WIDER_COLUMN)}`)}, @newname = ${text(column.name)}, @objtype = 'COLUMN'`,
    ],
  }
}

/**
 * Statements for one round trip inside a transaction. Fabric refuses XACT_ABORT and rolls back at the first failure;
 * without TRY, the statements after it could run on and commit by themselves.
 */
export const stoppingAtFailure = (statements: string[]): string => `BEGIN TRY
${statements.join(';\n')};
END TRY
BEGIN CATCH
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
THROW;
END CATCH`
