import { unescape } from 'node:querystring'
import type { Writable } from 'node:stream'
import mssql from 'mssql'
import { type ColumnType, decimalType } from '../core/column-types.js'
import { bracketName, quoteText } from '../core/sql.js'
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

const literal = (text: string): string => `N${quoteText(text)}`

interface ColumnFacts {
  name: string
  base: string
  digits: number
  scale: number
  is_computed: boolean
  /** 0 outside the primary key. */
  key_ordinal: number
  is_tracked_by_cdc: boolean
}

const INTEGERS: Record<string, ColumnType> = {
  bit: { kind: 'boolean' },
  tinyint: { kind: 'smallint' },
  smallint: { kind: 'smallint' },
  int: { kind: 'int' },
  bigint: { kind: 'bigint' },
}

/** All is read as text, since the driver would round decimals and times. */
function formatOf(value: string, { base, digits, scale }: ColumnFacts): ValueFormat | undefined {
  const as = (type: ColumnType, style?: number, of = value, text = 'varchar(64)'): ValueFormat => ({
    type,
    select: `CONVERT(${text}, ${of}${style === undefined ? '' : `, ${style}`})`,
  })
  const unit = scale > 6 ? 'nanos' : scale > 3 ? 'micros' : 'millis'
  if (Object.hasOwn(INTEGERS, base)) return as(INTEGERS[base]!)
  if (/^(n?(var)?char|n?text|xml|uniqueidentifier)$/.test(base))
    return as({ kind: 'text' }, undefined, value, 'nvarchar(max)')
  if (/^((var)?binary|image|timestamp)$/.test(base))
    return as({ kind: 'binary' }, 2, `CONVERT(varbinary(max), ${value})`, 'varchar(max)')
  switch (base) {
    case 'decimal':
    case 'numeric':
      return as(decimalType(digits, scale))
    case 'money':
    case 'smallmoney':
      return as(decimalType(digits, scale), 2)
    case 'real':
    case 'float':
      return as({ kind: base === 'real' ? 'real' : 'double' }, 3)
    case 'date':
      return { ...as({ kind: 'date' }, 23), unit: 'days' }
    case 'time':
      return { ...as({ kind: 'time' }), unit }
    case 'datetime':
    case 'datetime2':
    case 'smalldatetime':
      return { ...as({ kind: 'timestamp' }, 121), unit }
    case 'datetimeoffset':
      return as({ kind: 'timestamp' }, 121, `CONVERT(datetime2, SWITCHOFFSET(${value}, '+00:00'))`)
    default:
      return undefined
  }
}

const csvLine = (row: Record<string, string | null>): Buffer =>
  Buffer.from(
    Object.values(row)
      .map((text) => (text === null ? '' : `"${text.replaceAll('"', '""')}"`))
      .join(),
  )

class SqlServer implements SourceDatabase {
  readonly #pool: mssql.ConnectionPool
  #reading: mssql.Request | undefined

  constructor(pool: mssql.ConnectionPool) {
    this.#pool = pool
  }

  async server(): Promise<Server> {
    const { recordset } = await this.#pool.request()
      .batch(`SELECT CONVERT(varchar(64), SERVERPROPERTY('ProductVersion')) AS version,
      name, is_cdc_enabled, DATEDIFF_BIG(microsecond, '1970-01-01', SYSUTCDATETIME()) AS now FROM sys.databases WHERE database_id = DB_ID()`)
    const { version, name, is_cdc_enabled: isCaptured, now } = recordset[0]
    const hazard = { cause: `Change data capture is off in database ${name}.`, cure: 'EXEC sys.sp_cdc_enable_db;' }
    return {
      product: `SQL Server ${version}`,
      database: name,
      defaultSchema: 'dbo',
      nowMicros: Number(now),
      hazards: isCaptured ? [] : [hazard],
    }
  }

  async describe({ schema, name }: TableName): Promise<SourceTable | undefined> {
    const from = `${bracketName(schema)}.${bracketName(name)}`
    const { recordset: columns } = await this.#pool.request().batch<ColumnFacts>(`SELECT c.name,
        COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)) AS base, c.precision AS digits, c.scale, c.is_computed,
        COALESCE(k.key_ordinal, 0) AS key_ordinal, t.is_tracked_by_cdc
      FROM sys.tables AS t JOIN sys.columns AS c ON c.object_id = t.object_id
      LEFT JOIN sys.indexes AS i ON i.object_id = t.object_id AND i.is_primary_key = 1
      LEFT JOIN sys.index_columns AS k ON k.object_id = t.object_id AND k.index_id = i.index_id AND k.column_id = c.column_id
      WHERE t.object_id = OBJECT_ID(${literal(from)}) ORDER BY c.column_id`)
    if (!columns.length) return undefined
    const hazards: Hazard[] = columns
      .filter((column) => column.is_computed)
      .map((column) => ({
        cause: `${schema}.${name}.${column.name} is a computed column, which arrives as null after the snapshot.`,
        cure: 'List it under exclude.',
        column: column.name,
      }))
    if (!columns[0]!.is_tracked_by_cdc) {
      hazards.push({
        cause: `The changes of ${schema}.${name} are not captured.`,
        cure: `EXEC sys.sp_cdc_enable_table @source_schema = ${literal(schema)}, @source_name = ${literal(name)}, @role_name = NULL;`,
      })
    }
    const key = columns.filter((column) => column.key_ordinal).sort((a, b) => a.key_ordinal - b.key_ordinal)
    const described = sourceColumns(columns, bracketName, formatOf)
    return { schema, name, from, primaryKey: key.map((column) => column.name), columns: described, hazards }
  }

  async copy({ from }: SourceTable, values: ValueFormat[], to: Writable): Promise<number> {
    const request = (this.#reading = this.#pool.request())
    const rows = request.toReadableStream()
    // The stream gets any error.
    request
      .batch(`SELECT ${values.map(({ select }, index) => `${select} AS c${index}`).join(', ')} FROM ${from}`)
      .catch(() => {})
    const count = await copyLines(rows, csvLine, to)
    this.#reading = undefined
    return count
  }

  async close(): Promise<void> {
    this.#reading?.cancel()
    await this.#pool.close().catch(() => {})
  }
}

export async function connect(url: URL): Promise<SourceDatabase> {
  const { hostname, port, username, password, pathname, searchParams } = url
  const settings = {
    server: hostname,
    ...(port && { port: Number(port) }),
    user: unescape(username),
    password: unescape(password),
    database: unescape(pathname.slice(1)) || undefined,
    connectionTimeout: CONNECT_TIMEOUT_MS,
    requestTimeout: 0,
    pool: { max: 1 },
    validateConnection: 'socket' as const,
    options: {
      appName: 'onelake-sync',
      encrypt: searchParams.get('encrypt') !== 'false',
      trustServerCertificate: searchParams.get('trustServerCertificate') === 'true',
    },
  }
  return new SqlServer(await new mssql.ConnectionPool(settings).on('error', () => {}).connect())
}
