import type { Writable } from 'node:stream'
import { promisify } from 'node:util'
import mysql from 'mysql2'
import { type ColumnType, decimalType, TEXT } from '../core/column-types.js'
import { SyncError } from '../core/errors.js'
import { isLoopback } from '../core/http.js'
import type { TableName } from '../core/table.js'
import { copyLines } from './csv-copy.js'
import {
  CONNECT_TIMEOUT_MS,
  type Hazard,
  type Server,
  sourceColumns,
  type SourceDatabase,
  type SourceTable,
  type ValueFormat,
} from './source-database.js'

/** From this release on, what a foreign key does to other rows is in the binary log. */
const LOGS_CASCADES = '9.6'

const SESSION = [
  // A fixed mode, since some change what quotes mean or pad CHAR values.
  "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', net_write_timeout = 3600, sql_select_limit = 18446744073709551615",
  'START TRANSACTION READ ONLY',
]

interface ColumnFacts {
  name: string
  base: string
  typeName: string
  digits: number
  scale: number
  fraction: number
}

const quote = (name: string): string => mysql.escapeId(name, true)

function geometry(value: string, isPoint: boolean): ValueFormat {
  // Stored as four bytes of SRID, and then well-known binary.
  const wkb = `SUBSTRING(CAST(${value} AS BINARY), 5)`
  const axes = isPoint ? ['x', 'y'].map((axis) => `'"${axis}":', ST_${axis}(ST_GeomFromWKB(${wkb})), ',', `) : []
  const rest = `'"wkb":"', REPLACE(TO_BASE64(${wkb}), '\\n', ''), '","srid":', IFNULL(NULLIF(ST_SRID(${value}), 0), 'null'), '}'`
  return { type: TEXT, select: `CONCAT('{', ${axes.join('')}${rest})`, holds: 'json' }
}

function formatOf(value: string, { base, typeName, digits, scale, fraction }: ColumnFacts): ValueFormat | undefined {
  const isUnsigned = typeName.includes('unsigned')
  const as = (type: ColumnType, select = value): ValueFormat => ({ type, select })
  // Debezium sends null for a zero date, where the column allows it.
  const date = `IF(MONTH(${value}) AND DAYOFMONTH(${value}), CONCAT(${value}), NULL)`
  if (/^((var)?char|(tiny|medium|long)?text|enum|set|uuid|inet[46])$/.test(base)) return as(TEXT)
  if (/^((var)?binary|(tiny|medium|long)?blob)$/.test(base)) return as({ kind: 'binary' })
  if (/^(geom\w+|(multi)?(point|linestring|polygon))$/.test(base)) return geometry(value, base === 'point')
  switch (base) {
    case 'tinyint':
      return as({ kind: 'smallint' })
    case 'smallint':
      return as({ kind: isUnsigned ? 'int' : 'smallint' })
    case 'mediumint':
    case 'year':
      return as({ kind: 'int' })
    case 'int':
      return as({ kind: isUnsigned ? 'bigint' : 'int' })
    case 'bigint':
      return as(isUnsigned ? decimalType(20, 0) : { kind: 'bigint' })
    case 'decimal':
      return as(decimalType(Number(digits), Number(scale)))
    // A float prints with six digits, unless it is made a double first.
    case 'float':
      return as({ kind: 'real' }, `${value} + 0e0`)
    case 'double':
      return as({ kind: 'double' })
    case 'bit':
      return as(Number(digits) === 1 ? { kind: 'boolean' } : TEXT, `LPAD(BIN(${value}), ${Number(digits)}, '0')`)
    case 'date':
      return { ...as({ kind: 'date' }, date), unit: 'days' }
    case 'datetime':
      return { ...as({ kind: 'timestamp' }, date), unit: fraction > 3 ? 'micros' : 'millis' }
    case 'timestamp':
      return as({ kind: 'timestamp' }, date)
    case 'time':
      return { ...as({ kind: 'time' }), unit: 'micros' }
    case 'json':
      return { ...as(TEXT), holds: 'json' }
    default:
      return undefined
  }
}

function csvField({ type, select }: ValueFormat): string {
  const text = `CONVERT(${select} USING utf8mb4) COLLATE utf8mb4_bin`
  // Past max_allowed_packet a function gives null, which must spoil the line and not pass for a null value.
  if (type.kind === 'binary') return `IF(${select} IS NULL, '', CONCAT('"', HEX(${select}), '"'))`
  if (type.kind !== 'text') return `IFNULL(${select}, '')`
  return `IF(${select} IS NULL, '', CONCAT('"', REPLACE(${text}, '"', '""'), '"'))`
}

class MySql implements SourceDatabase {
  readonly #connection: mysql.Connection
  #logsCascades = false

  constructor(connection: mysql.Connection) {
    this.#connection = connection
  }

  async query<Row>(sql: string, values: string[] = []): Promise<Row[]> {
    return (await this.#connection.promise().query(sql, values))[0] as Row[]
  }

  async begin(): Promise<void> {
    for (const statement of SESSION) await this.query(statement)
    const [{ version }] = (await this.query('SELECT VERSION() AS version')) as [{ version: string }]
    this.#logsCascades =
      !version.includes('MariaDB') && version.localeCompare(LOGS_CASCADES, 'en', { numeric: true }) >= 0
  }

  async server(): Promise<Server> {
    const [facts] = await this.query<{ version: string; name: string | null; now: string }>(
      'SELECT VERSION() AS version, DATABASE() AS name, UNIX_TIMESTAMP(SYSDATE(6)) AS now',
    )
    const variables = await this.query<{ Variable_name: string; Value: string }>("SHOW GLOBAL VARIABLES LIKE '%bin%'")
    const valueOf = (name: string): string | undefined => variables.find((each) => each.Variable_name === name)?.Value
    const hazards: Hazard[] = [
      ['binlog_format', 'ROW', 'some changes are logged as statements, which Debezium does not apply'],
      ['binlog_row_image', 'FULL', 'an update leaves out the columns that it does not change'],
      ['binlog_row_value_options', '', 'an update of JSON is logged in part'],
    ].flatMap(([name, wanted, effect]) => {
      const value = valueOf(name!) ?? wanted
      return value === wanted
        ? []
        : { cause: `${name} is ${value}, so ${effect}.`, cure: `SET PERSIST ${name} = '${wanted}';` }
    })
    if (valueOf('log_bin') === 'OFF')
      hazards.push({
        cause: 'log_bin is OFF, so Debezium cannot stream from this server.',
        cure: 'Start it with --log-bin.',
        isWarning: true,
      })
    return {
      product: `MySQL ${facts!.version}`,
      database: facts!.name ?? '',
      defaultSchema: facts!.name ?? '',
      nowMicros: Number(facts!.now) * 1e6,
      hazards,
    }
  }

  async describe({ schema, name }: TableName): Promise<SourceTable | undefined> {
    const from = `${quote(schema)}.${quote(name)}`
    const ofTable = 'table_schema = ? AND table_name = ?'
    const columns = await this.query<ColumnFacts>(
      `SELECT column_name AS name, data_type AS base, column_type AS typeName, numeric_precision AS digits, numeric_scale AS scale,
        datetime_precision AS fraction FROM information_schema.columns WHERE ${ofTable} ORDER BY ordinal_position`,
      [schema, name],
    )
    if (!columns.length) return undefined
    const key = await this.query<{ name: string }>(
      `SELECT column_name AS name FROM information_schema.statistics WHERE ${ofTable} AND index_name = 'PRIMARY' ORDER BY seq_in_index`,
      [schema, name],
    )
    const cascades = await this.query<{ name: string }>(
      `SELECT constraint_name AS name FROM information_schema.referential_constraints WHERE constraint_schema = ? AND table_name = ?
        AND (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL'))`,
      [schema, name],
    )
    const unsigned = columns.filter(({ base, typeName }) => base === 'bigint' && typeName.includes('unsigned'))
    const hazards: Hazard[] = [
      ...unsigned.map((column) => ({
        cause: `${schema}.${name}.${column.name} is BIGINT UNSIGNED, so its values from 2^63 on arrive as negative numbers.`,
        cure: "Set bigint.unsigned.handling.mode=precise in Debezium's connector.",
        column: column.name,
        isUnsigned: true,
      })),
      ...(this.#logsCascades ? [] : cascades).map((constraint) => ({
        cause: `The changes that foreign key ${constraint.name} makes to ${schema}.${name} are not in the binary log.`,
        cure: `Make them in the application, and add the key again with no cascade after: ALTER TABLE ${from} DROP FOREIGN KEY ${quote(constraint.name)};`,
      })),
    ]
    const described = sourceColumns(columns, quote, formatOf)
    return { schema, name, from, primaryKey: key.map((column) => column.name), columns: described, hazards }
  }

  /** The server makes each line, since the driver takes far longer over a value than over its bytes. */
  copy({ from }: SourceTable, values: ValueFormat[], to: Writable): Promise<number> {
    const line = `CAST(CONCAT(${values.map(csvField).join(", ',', ")}) AS BINARY)`
    const rows = this.#connection
      .query({ sql: `SELECT ${line} FROM ${from}`, rowsAsArray: true })
      .stream({ highWaterMark: 256 })
    // The driver tells only the connection that it broke.
    this.#connection.once('error', (error) => rows.destroy(error))
    const lineOf = ([bytes]: [Buffer | null]): Buffer => {
      if (bytes) return bytes
      const remedy = 'Raise that, or exclude its large columns.'
      throw new SyncError('FAILED', `A row of ${from} is longer than max_allowed_packet. ${remedy}`)
    }
    return copyLines(rows, lineOf, to)
  }

  async close(): Promise<void> {
    this.#connection.emit('error', new Error('The connection was closed'))
    this.#connection.destroy()
  }
}

export async function connect(url: URL): Promise<SourceDatabase> {
  // Without TLS the password is encrypted for a key that the server offers, which nobody can swap on loopback.
  const settings = {
    uri: url.href,
    connectTimeout: CONNECT_TIMEOUT_MS,
    ...(isLoopback(url) && { allowPublicKeyRetrieval: true }),
  }
  const connection = mysql.createConnection(settings).on('error', () => {})
  const database = new MySql(connection)
  try {
    await promisify(connection.connect.bind(connection))()
    await database.begin()
    return database
  } catch (error) {
    await database.close()
    throw error
  }
}
