import type { Writable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import pg from 'pg'
import copyStreams from 'pg-copy-streams'
import { quoteName } from '../core/sql.js'
import type { TableName } from '../core/table.js'
import { formatOf, type PostgresType } from './postgres-types.js'
import {
  CONNECT_TIMEOUT_MS,
  type Hazard,
  type Server,
  sourceColumns,
  type SourceDatabase,
  type SourceTable,
  type ValueFormat,
} from './source-database.js'

// With row_security off, a policy that would hide rows is an error, where they would look deleted.
const SESSION = `BEGIN READ ONLY; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3;
  SET LOCAL row_security = off; SET LOCAL statement_timeout = 0`

const indexColumns = (condition: string): string => `ARRAY(
  SELECT a.attname::text FROM pg_index AS i, unnest(i.indkey) WITH ORDINALITY AS k(number, n), pg_attribute AS a
  WHERE i.indrelid = c.oid AND ${condition} AND k.n <= i.indnkeyatts AND (a.attrelid, a.attnum) = (c.oid, k.number) ORDER BY k.n)`

/** The table itself comes first, and then its partitions, each of which has a replica identity of its own. */
const TABLES = `WITH RECURSIVE tree AS (
    SELECT c.oid, 0 AS depth FROM pg_class AS c JOIN pg_namespace AS s ON s.oid = c.relnamespace
    WHERE s.nspname = $1 AND c.relname = $2 AND c.relkind IN ('r', 'p')
    UNION ALL SELECT inhrelid, depth + 1 FROM tree JOIN pg_inherits ON inhparent = tree.oid
    JOIN pg_class AS c ON c.oid = inhrelid AND c.relispartition)
  SELECT c.oid, format('%I.%I', s.nspname, c.relname) AS name, c.relkind = 'p' AS "isPartitioned", c.relreplident AS identity,
    ${indexColumns('i.indisprimary')} AS "primaryKey", ${indexColumns('i.indisreplident')} AS "identityColumns",
    (SELECT quote_ident(conname) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND condeferrable) AS "deferrableKey",
    EXISTS (SELECT FROM pg_publication AS p WHERE to_jsonb(p) ->> 'pubgencols' = 's') AS "sendsGenerated"
  FROM tree JOIN pg_class AS c USING (oid) JOIN pg_namespace AS s ON s.oid = c.relnamespace ORDER BY depth, name`

const COLUMNS = `WITH RECURSIVE typed AS (
    SELECT attnum, atttypid AS oid, atttypmod AS modifier, false AS "isArray", 0 AS depth FROM pg_attribute
    WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT attnum, CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END, greatest(modifier, typtypmod),
      "isArray" OR typtype <> 'd', depth + 1
    FROM typed JOIN pg_type USING (oid) WHERE typtype = 'd' OR typcategory = 'A')
  SELECT DISTINCT ON (attnum) a.attname AS name, quote_ident(a.attname) AS quoted, format_type(a.atttypid, a.atttypmod) AS "typeName",
    t.typname AS base, t.typtype AS category, modifier, "isArray", a.attstorage AS storage,
    coalesce(to_jsonb(a) ->> 'attgenerated', '') AS generated
  FROM typed JOIN pg_type AS t USING (oid) JOIN (SELECT * FROM pg_attribute WHERE attrelid = $1) AS a USING (attnum)
  ORDER BY attnum, depth DESC`

interface TableFacts {
  oid: number
  /** Quoted where it must be. */
  name: string
  isPartitioned: boolean
  /** Default, nothing, full or index. */
  identity: 'd' | 'n' | 'f' | 'i'
  primaryKey: string[]
  identityColumns: string[]
  deferrableKey: string | null
  sendsGenerated: boolean
}

interface ColumnFacts extends PostgresType {
  name: string
  quoted: string
  typeName: string
  /** `e` and `x` move large values out of the row. */
  storage: string
  generated: '' | 's' | 'v'
}

/** The arrays for which Debezium has a marker that says "unchanged". */
const MARKED_ARRAYS = /^(text|varchar|bpchar|jsonb?|bytea|int4|int8|date|uuid)$/
/** Bits that take less than this are not worth moving out of a row. */
const SMALL_BITS = 1024

function arrivesAsNull({ base, isArray, modifier, storage }: ColumnFacts): boolean {
  if (storage !== 'e' && storage !== 'x') return false
  if (isArray) return !MARKED_ARRAYS.test(base)
  return base === 'numeric' || (/^(var)?bit$/.test(base) && (modifier < 0 || modifier > SMALL_BITS))
}

function identityHazards(table: TableFacts, columns: ColumnFacts[]): Hazard[] {
  const { name, identity, primaryKey, identityColumns } = table
  if (identity === 'f' || table.isPartitioned) return []
  const cure = `ALTER TABLE ${name} REPLICA IDENTITY FULL;`
  const sent: string[] = { d: primaryKey, i: identityColumns, n: [] }[identity]
  const hazards: Hazard[] = columns.filter(arrivesAsNull).map((column) => ({
    cause: `A large value of ${name}.${column.quoted} (${column.typeName}) arrives as null when an update leaves it unchanged.`,
    cure,
    column: column.name,
  }))
  const lacks = `The replica identity of ${name} is ${sent.length ? `(${sent.join(', ')})` : 'empty'}`
  if (primaryKey.some((column) => !sent.includes(column)))
    hazards.push({ cause: `${lacks}, which is not its primary key, so a delete names the wrong row.`, cure })
  else
    hazards.push({
      cause: `${lacks}, so a delete does not give the key that the table is set to.`,
      cure,
      unlessKeyIn: sent,
    })
  return hazards
}

function tableHazards(
  { name, deferrableKey, primaryKey, sendsGenerated }: TableFacts,
  columns: ColumnFacts[],
): Hazard[] {
  const hazards: Hazard[] = columns
    .filter(({ generated }) => generated === 'v' || (generated === 's' && !sendsGenerated))
    .map(({ name: column, quoted, generated }) => ({
      cause: `${name}.${quoted} is a generated column, which arrives as null after the snapshot.`,
      cure: `List it under exclude${generated === 's' ? `, or fill it by a trigger after: ALTER TABLE ${name} ALTER COLUMN ${quoted} DROP EXPRESSION;` : '.'}`,
      column,
    }))
  if (!deferrableKey) return hazards
  const key = primaryKey.map((each) => columns.find((column) => column.name === each)!.quoted).join(', ')
  return [
    ...hazards,
    {
      cause: `The primary key of ${name} is deferrable, so an update that shifts keys gives events that overwrite each other.`,
      cure: `ALTER TABLE ${name} DROP CONSTRAINT ${deferrableKey}, ADD CONSTRAINT ${deferrableKey} PRIMARY KEY (${key}) NOT DEFERRABLE;`,
    },
  ]
}

class Postgres implements SourceDatabase {
  readonly #client: pg.Client

  constructor(client: pg.Client) {
    this.#client = client
  }

  async server(): Promise<Server> {
    const { rows } = await this.#client
      .query(`SELECT current_setting('server_version') AS version, current_database() AS database,
      current_setting('wal_level') AS level, extract(epoch FROM clock_timestamp())::float8 * 1e6 AS now`)
    const { version, database, level, now } = rows[0]
    const hazard = {
      cause: `wal_level is ${level}, so Debezium cannot stream from this server.`,
      cure: 'ALTER SYSTEM SET wal_level = logical; and restart it.',
      isWarning: true,
    }
    return {
      product: `PostgreSQL ${version.split(' ')[0]}`,
      database,
      defaultSchema: 'public',
      nowMicros: now,
      hazards: level === 'logical' ? [] : [hazard],
    }
  }

  async describe({ schema, name }: TableName): Promise<SourceTable | undefined> {
    const { rows: tables } = await this.#client.query<TableFacts>(TABLES, [schema, name])
    const [table] = tables
    if (!table) return undefined
    const { rows: columns } = await this.#client.query<ColumnFacts>(COLUMNS, [table.oid])
    return {
      schema,
      name,
      // The rows of a table that inherits from this one are in a topic of their own.
      from: `${table.isPartitioned ? '' : 'ONLY '}${table.name} AS _source`,
      primaryKey: table.primaryKey,
      columns: sourceColumns(columns, (column) => `_source.${quoteName(column)}`, formatOf),
      hazards: [...tables.flatMap((each) => identityHazards(each, columns)), ...tableHazards(table, columns)],
    }
  }

  async copy({ from }: SourceTable, values: ValueFormat[], to: Writable): Promise<number> {
    const list = values.map(({ select }) => select).join(', ')
    const rows = this.#client.query(
      copyStreams.to(`COPY (SELECT ${list} FROM ${from}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')`),
    )
    await pipeline(rows, to)
    // The count comes after the last row, and before the answer to the next statement.
    await this.#client.query('SELECT')
    return rows.rowCount
  }

  close(): Promise<void> {
    return this.#client.end().catch(() => {})
  }
}

export async function connect(url: URL): Promise<SourceDatabase> {
  const settings = { application_name: 'onelake-sync', connectionTimeoutMillis: CONNECT_TIMEOUT_MS, keepAlive: true }
  // Whoever is using the connection gets the error too.
  const client = new pg.Client({ ...settings, connectionString: url.href }).on('error', () => {})
  await client.connect()
  await client.query(SESSION)
  return new Postgres(client)
}
