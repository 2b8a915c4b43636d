import { once } from 'node:events'
import { createServer } from 'node:net'
import { Duplex } from 'node:stream'
import { createSecureContext, TLSSocket } from 'node:tls'
import { SqlSession } from './sql-session.js'
import * as tokens from './tds-tokens.js'
import { SERVER_TLS } from './tls.js'

export const PACKET = { batch: 1, reply: 4, attention: 6, token: 8, transaction: 14, login: 16, prelogin: 18 }
const TRANSACTION_REQUESTS = { 5: 'BEGIN TRANSACTION', 7: 'COMMIT', 8: 'ROLLBACK' }
const [HEADER_BYTES, BODY_BYTES] = [8, 4088]
const RESOURCE = 'https://database.windows.net'
const PAUSED = 'Unable to complete the action because this Fabric capacity is currently paused.'
const THROTTLED =
  "Unable to complete the action because your organization's Fabric compute capacity has exceeded its limits."
const secureContext = createSecureContext(SERVER_TLS)

export function packets(type, payload) {
  const parts = []
  for (let start = 0; start < payload.length; start += BODY_BYTES) {
    const body = payload.subarray(start, start + BODY_BYTES)
    const header = Buffer.from([type, Number(start + BODY_BYTES >= payload.length), 0, 0, 0, 0, 1, 0])
    header.writeUInt16BE(HEADER_BYTES + body.length, 2)
    parts.push(header, body)
  }
  return Buffer.concat(parts)
}

/** Returns a function that takes bytes, and calls `onMessage` for each whole message. */
export function messageReader(onMessage) {
  const bodies = []
  let pending = Buffer.alloc(0)
  return (chunk) => {
    pending = Buffer.concat([pending, chunk])
    while (pending.length >= HEADER_BYTES && pending.length >= pending.readUInt16BE(2)) {
      const [[type, status], length] = [pending, pending.readUInt16BE(2)]
      bodies.push(pending.subarray(HEADER_BYTES, length))
      pending = pending.subarray(length)
      if (status & 1) onMessage(type, Buffer.concat(bodies.splice(0)))
    }
  }
}

/** Answers the prelogin. The TLS handshake then travels inside TDS packets, and from then on TDS travels inside TLS. */
export function secured(socket) {
  let phase = 'prelogin'
  const flight = []
  const wire = new Duplex({
    read() {},
    write(chunk, _, next) {
      if (phase === 'encrypted') return void socket.write(chunk, () => next())
      if (flight.push(chunk) === 1)
        setImmediate(() => socket.write(packets(PACKET.prelogin, Buffer.concat(flight.splice(0)))))
      next()
    },
  })
  const tls = new TLSSocket(wire, { isServer: true, secureContext })
  let isShaken = false
  tls.once('secure', () => (isShaken = true)).on('error', () => socket.destroy())
  const unwrap = messageReader((_, body) => {
    if (phase === 'handshake') return wire.push(body)
    phase = 'handshake'
    socket.write(packets(PACKET.reply, tokens.PRELOGIN))
  })
  socket.on('data', (chunk) => {
    if (!isShaken) return unwrap(chunk)
    phase = 'encrypted'
    wire.push(chunk)
  })
  return tls
}

class Connection {
  #fabric
  #databaseName
  #token
  #session
  #redirectPort
  #lastingError

  /** With a `redirectPort` it is the gateway, which only checks the login. */
  constructor(fabric, socket, redirectPort) {
    this.#fabric = fabric
    this.#redirectPort = redirectPort
    const tls = secured(socket)
    let turn = Promise.resolve()
    const answer = async (type, body) => {
      const reply = []
      try {
        await this.#answer(type, body, (part) => reply.push(part))
        reply.push(tokens.done(type === PACKET.attention ? tokens.DONE.attention : 0))
        tls.write(packets(PACKET.reply, Buffer.concat(reply)))
      } catch (error) {
        if (error !== 'drop') throw error
        // What was answered before the cut still arrives, as part of a message that never ends.
        const partial = packets(PACKET.reply, Buffer.concat([...reply, Buffer.alloc(1)]))
        tls.write(partial.subarray(0, -1), () => socket.destroy())
      }
    }
    tls.on(
      'data',
      messageReader((type, body) => (turn = turn.then(() => answer(type, body)))),
    )
    // A statement that has begun runs to its end, as on a real server; only then is its transaction rolled back.
    socket.on('error', () => {}).on('close', () => turn.then(() => this.#session?.close()))
  }

  async #answer(type, body, send) {
    if (type === PACKET.attention) return
    if (type === PACKET.login) {
      this.#databaseName = body.toString(
        'utf16le',
        body.readUInt16LE(68),
        body.readUInt16LE(68) + 2 * body.readUInt16LE(70),
      )
      return send(tokens.tokenRequest(`${RESOURCE}/`, 'https://127.0.0.1/'))
    }
    if (type === PACKET.token) this.#token = body.toString('utf16le', 8)
    const refusal = this.#refusal(type)
    if (refusal) {
      if (this.#session?.close()) send(tokens.transactionChange('rollback'))
      return send(tokens.error(refusal))
    }
    if (type === PACKET.token && this.#redirectPort)
      return send(Buffer.concat([tokens.LOGIN_ACK, tokens.routing('localhost\\warehouse', this.#redirectPort)]))
    if (type === PACKET.token) {
      this.#fabric.logins++
      this.#session = new SqlSession(this.#database(), this.#fabric.faults)
      return send(tokens.LOGIN_ACK)
    }
    const payload = body.subarray(body.readUInt32LE(0))
    const sql = type === PACKET.batch ? payload.toString('utf16le') : TRANSACTION_REQUESTS[payload.readUInt16LE(0)]
    // The driver's settings are part of the login.
    if (!sql.startsWith('set ')) this.#fabric.roundTrips.push(sql)
    await this.#session.run(sql, {
      rows: (columns, rows) => send(tokens.resultSet(columns, rows)),
      count: (count) => send(tokens.done(tokens.DONE.more | tokens.DONE.count, count)),
      transaction: (change) => send(tokens.transactionChange(change)),
      error: (error) => {
        this.#fabric.sqlErrors.push(error)
        if (error.lasts) this.#lastingError = error
        send(Buffer.concat([tokens.error(error), tokens.done(tokens.DONE.more | tokens.DONE.error)]))
      },
    })
  }

  #database() {
    return this.#fabric.workspaces
      .flatMap(({ role, items }) => (role ? items : []))
      .find(({ database, displayName }) => database && displayName === this.#databaseName)?.database
  }

  #refusal(type) {
    const { entra, faults } = this.#fabric
    const verdict = entra.verdictOn(this.#token, RESOURCE)
    const failed = "Login failed for user '<token-identified principal>'."
    if (verdict === 'expired') return { number: 18456, message: `${failed} Token is expired.` }
    if (verdict === 'invalid' || !this.#database()) return { number: 18456, message: failed }
    if (faults.capacity === 'paused') return { number: type === PACKET.token ? 24800 : 24802, message: PAUSED }
    if (faults.capacity === 'throttled' && type !== PACKET.token) return { number: 24801, message: THROTTLED }
    if (![PACKET.token, PACKET.batch, PACKET.transaction].includes(type))
      return { number: 50000, message: 'The stand-in takes only SQL batches and transaction requests.' }
    return this.#lastingError
  }
}

/** The SQL endpoint, on loopback: a gateway that redirects each login, and the server behind it. */
export async function serveTds(fabric) {
  const sockets = new Set()
  async function listen(accept) {
    const server = createServer({ noDelay: true }, (socket) => {
      sockets.add(socket.unref().on('close', () => sockets.delete(socket)))
      accept(socket)
    })
    await once(server.listen(0, '127.0.0.1').unref(), 'listening')
    return server
  }
  const server = await listen((socket) =>
    fabric.faults.blocksRedirects ? socket.destroy() : new Connection(fabric, socket),
  )
  const gateway = await listen((socket) => new Connection(fabric, socket, server.address().port))
  return {
    address: `localhost,${gateway.address().port}`,
    close() {
      for (const each of [gateway, server]) each.close()
      for (const socket of sockets) socket.destroy()
    },
  }
}
