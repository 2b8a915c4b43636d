// A stand-in for SQL Server with one table, behind the real driver. It knows the few statements that we send, gives
// each conversion's text as Microsoft documents it, and refuses any other statement.
import { once } from 'node:events'
import { createServer } from 'node:net'
import { messageReader, PACKET, packets, secured } from './fabric/tds-server.js'
import * as tokens from './fabric/tds-tokens.js'

const [TEXT, INT, BIT] = [{ name: 'varchar', size: Infinity }, { name: 'int' }, { name: 'bit' }]
/** The style without which a type's text would lose digits, or depend on the session's language. */
const STYLES = {
  money: 2,
  float: 3,
  real: 3,
  date: 23,
  datetime: 121,
  datetime2: 121,
  datetimeoffset: 121,
  varbinary: 2,
}

function loginField(body, at) {
  const start = body.readUInt16LE(at)
  return body.subarray(start, start + 2 * body.readUInt16LE(at + 2))
}

const unscrambled = (bytes) => Buffer.from(bytes.map((byte) => ((byte ^ 0xa5) << 4) | ((byte ^ 0xa5) >> 4)))

function resultOf(rows, types) {
  const columns = Object.entries(types).map(([name, type]) => ({ name, type }))
  return tokens.resultSet(
    columns,
    rows.map((row) => columns.map(({ name }) => row[name] ?? null)),
  )
}

/** `columns` are `{ name, base, digits, scale, is_computed, key_ordinal }`, and `rows` have each value's text by name. */
export async function startSqlServer(t, table) {
  function select(list) {
    const sources = list
      .split(/ AS c\d+(?:, |$)/)
      .slice(0, -1)
      .map((item) => {
        if (item === "'0'") return () => '0'
        const column = table.columns.find(({ name }) => item.includes(`[${name.replaceAll(']', ']]')}]`))
        if (!item.startsWith('CONVERT(') || /, (\d+)\)$/.exec(item)?.[1] !== STYLES[column.base]?.toString())
          throw new Error(`The stand-in has no exact text for ${item}`)
        return (row) => row[column.name]
      })
    const rows = table.rows.map((row) =>
      Object.fromEntries(sources.map((valueOf, index) => [`c${index}`, valueOf(row)])),
    )
    return resultOf(rows, Object.fromEntries(sources.map((_, index) => [`c${index}`, TEXT])))
  }

  function answer(sql) {
    if (sql.startsWith('set ')) return Buffer.alloc(0)
    if (sql.includes('FROM sys.databases')) {
      const server = { version: '16.0', name: 'shop', is_cdc_enabled: 1, now: String(Date.now() * 1000) }
      return resultOf([server], { version: TEXT, name: TEXT, is_cdc_enabled: BIT, now: { name: 'bigint' } })
    }
    if (sql.includes('FROM sys.tables')) {
      const columns = sql.includes("OBJECT_ID(N'[dbo].[t]')") ? table.columns : []
      const facts = { digits: 0, scale: 0, is_computed: 0, key_ordinal: 0, is_tracked_by_cdc: Number(table.isCaptured) }
      const types = {
        name: TEXT,
        base: TEXT,
        digits: INT,
        scale: INT,
        is_computed: BIT,
        key_ordinal: INT,
        is_tracked_by_cdc: BIT,
      }
      return resultOf(
        columns.map((column) => ({ ...facts, ...column })),
        types,
      )
    }
    const [, list] = /^SELECT (.*) FROM \[dbo\]\.\[t\]$/.exec(sql) ?? []
    if (list && !table.refusal) return select(list)
    throw new Error(table.refusal ?? 'The stand-in does not know this statement.')
  }

  function reply(type, body) {
    if (type === PACKET.attention) return tokens.done(tokens.DONE.attention)
    try {
      if (type === PACKET.batch)
        return Buffer.concat([answer(body.toString('utf16le', body.readUInt32LE(0))), tokens.done()])
      if (type !== PACKET.login) throw new Error('The stand-in takes only SQL batches.')
      const [user, password] = [loginField(body, 40), unscrambled(loginField(body, 44))].map((bytes) =>
        bytes.toString('utf16le'),
      )
      if (`${user} ${password}` !== 'reader p@ssword') throw new Error(`Login failed for user '${user}'.`)
      return Buffer.concat([tokens.LOGIN_ACK, tokens.done()])
    } catch ({ message }) {
      return Buffer.concat([tokens.error({ number: 50_000, message }), tokens.done(tokens.DONE.error)])
    }
  }

  const server = createServer((socket) => {
    const tls = secured(socket.on('error', () => {}))
    tls.on(
      'data',
      messageReader((type, body) => tls.write(packets(PACKET.reply, reply(type, body)))),
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close())
  return `sqlserver://reader:p%40ssword@localhost:${server.address().port}/shop?trustServerCertificate=true`
}
