import { randomBytes } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { createServer } from 'node:net'
import { createServer as createTlsServer } from 'node:tls'
import { encode, int16, int32, string, tags, typeOf } from './codec.js'
import { Group } from './group.js'
import { HANDLERS } from './handlers.js'
import { ERROR, MESSAGES } from './messages.js'
import { PartitionLog } from './partition-log.js'
import { SignIn } from './sign-in.js'

const HOST = '127.0.0.1'
const HEADER = typeOf({ key: int16, version: int16, correlationId: int32, clientId: string })
const NAMES = new Map(Object.entries(MESSAGES).map(([name, { key }]) => [key, name]))
const BEFORE_SIGN_IN = ['ApiVersions', 'SaslHandshake', 'SaslAuthenticate']

async function* framesOf(socket) {
  let [chunks, held, needed] = [[], 0, 4]
  for await (const chunk of socket) {
    chunks.push(chunk)
    for (held += chunk.length; held >= needed;) {
      const bytes = chunks.length > 1 ? Buffer.concat(chunks) : chunks[0]
      chunks = [bytes]
      needed = 4 + bytes.readUInt32BE()
      if (needed > 100 * 2 ** 20) return
      if (held < needed) break
      yield bytes.subarray(4, needed)
      ;[chunks, held, needed] = [[bytes.subarray(needed)], held - needed, 4]
    }
  }
}

/**
 * A Kafka cluster in memory, on loopback. It emits `request` with `{ name, request, nodeId }` before each answer, and
 * `response` with `{ name, bytes }` after it.
 */
export class KafkaStandIn extends EventEmitter {
  /** A `PartitionLog` for each partition, by topic. Each list also has its topic's `id` and `settings`. */
  topics = new Map()
  /** Topics that clients may not see or read. */
  forbidden = new Set()
  /** Whether clients lack the right to DescribeConfigs. */
  hidesSettings = false
  /** A `ByteQuota` on fetches, if there is one. */
  quota
  /** The brokers that take connections and requests, and answer none. */
  frozen = new Set()
  lastProducerId = 0
  createsTopics
  #groups = new Map()
  #nodes
  #options

  /**
   * Options: `nodes` (how many brokers), `tls` (for `tls.createServer`), `sasl` (see `SignIn`), `versions` (the newest
   * of each API, by name; -1 for none) and `createsTopics` (when a client asks about one, as Kafka does by default).
   */
  static async start(options = {}) {
    const kafka = new KafkaStandIn(options)
    await kafka.resume()
    return kafka
  }

  constructor(options) {
    super()
    this.setMaxListeners(0)
    this.#options = options
    this.createsTopics = options.createsTopics ?? true
    this.#nodes = Array.from({ length: options.nodes ?? 1 }, (_, id) => ({
      id,
      host: HOST,
      port: 0,
      sockets: new Set(),
    }))
    this.createTopic('__consumer_offsets')
  }

  get brokers() {
    return this.#nodes.map(({ host, port }) => `${host}:${port}`)
  }

  /** The first coordinates all groups. */
  get liveNodes() {
    return this.#nodes.filter(({ server, staleView }) => server && !staleView)
  }

  isUp(nodeId) {
    return Boolean(this.#nodes[nodeId]?.server)
  }

  newestVersion(name) {
    return this.#options.versions?.[name] ?? MESSAGES[name].versions[1]
  }

  group(groupId) {
    if (!this.#groups.has(groupId)) this.#groups.set(groupId, new Group())
    return this.#groups.get(groupId)
  }

  createTopic(topic, partitions = 1, settings = {}) {
    if (this.topics.has(topic)) return false
    this.topics.set(topic, Object.assign([], { id: randomBytes(16).toString('base64url'), settings }))
    return this.grow(topic, Math.max(partitions, 1))
  }

  grow(topic, partitions) {
    const logs = this.topics.get(topic)
    if (!(logs?.length < partitions)) return false
    while (logs.length < partitions)
      logs.push(new PartitionLog((this.topics.size + logs.length) % this.#nodes.length, () => this.emit('change')))
    return true
  }

  deleteTopic(topic) {
    const existed = this.topics.delete(topic)
    for (const { offsets } of this.#groups.values())
      for (const place of offsets.keys()) if (place.startsWith(`${topic} `)) offsets.delete(place)
    this.emit('change')
    return existed
  }

  /** Cuts a broker off from the controllers. The others take over, and it goes on serving the cluster as it was. */
  cutOff(nodeId) {
    const copyOf = (logs) =>
      Object.assign(
        logs.map((log) => log.copy()),
        { id: logs.id },
      )
    const topics = new Map([...this.topics].map(([topic, logs]) => [topic, copyOf(logs)]))
    this.#nodes[nodeId].staleView = { topics, liveNodes: this.liveNodes }
    this.#replaceLeader(nodeId)
  }

  mend(nodeId) {
    this.#nodes[nodeId].staleView = undefined
    // The requests that it passed over while frozen are never answered.
    if (this.frozen.delete(nodeId)) for (const socket of this.#nodes[nodeId].sockets) socket.destroy()
  }

  #replaceLeader(nodeId) {
    const [heir] = this.liveNodes
    for (const log of [...this.topics.values()].flat()) if (heir && log.leader === nodeId) log.leader = heir.id
  }

  /** Stops one broker, or all, and keeps the data. Brokers that stay up take over as leaders. */
  async stop(nodeId) {
    const closed = this.#nodes
      .filter(({ id, server }) => server && id === (nodeId ?? id))
      .map((node) => {
        const { server, sockets } = node
        node.server = undefined
        for (const socket of sockets) socket.destroy()
        return once(server.close(), 'close')
      })
    this.#replaceLeader(nodeId)
    await Promise.all(closed)
  }

  /** Starts the brokers that are stopped, on the ports that they had. */
  async resume() {
    for (const node of this.#nodes.filter(({ server }) => !server)) {
      const serve = (socket) => this.#serve(socket.setNoDelay(), node.id).catch((error) => this.#dropped(error))
      const server = this.#options.tls ? createTlsServer(this.#options.tls, serve) : createServer(serve)
      server.on('connection', (socket) => node.sockets.add(socket.on('close', () => node.sockets.delete(socket))))
      await once(server.listen(node.port, HOST), 'listening')
      Object.assign(node, { server, port: server.address().port })
    }
  }

  async restart() {
    await this.stop()
    await this.resume()
  }

  /** A client that goes away is no fault; a request that cannot be decoded is. */
  #dropped(error) {
    if (!/^(ECONNRESET|EPIPE|ERR_STREAM_|ERR_SSL_|ABORT_ERR)/.test(error.code)) throw error
  }

  /** Like Kafka, answers a connection's requests one at a time, and hangs up on one that it should not get. */
  async #serve(socket, nodeId) {
    const signIn = new SignIn(this.#options.sasl)
    for await (const bytes of framesOf(socket)) {
      const input = { bytes, at: 0 }
      const { key, version, correlationId } = HEADER.read(input, 0)
      const name = NAMES.get(key)
      if (!name || socket.destroyed || (!signIn.isDone && !BEFORE_SIGN_IN.includes(name))) return
      const { request: requestType, response, versions, flexibleSince } = MESSAGES[name]
      const isKnown = version >= versions[0] && version <= this.newestVersion(name)
      if (!isKnown && name !== 'ApiVersions') return
      const isFlexible = (input.isFlexible = version >= flexibleSince)
      tags.read(input)
      const request = requestType.read(input, version)
      this.emit('request', { name, request, nodeId })
      if (!this.isUp(nodeId)) return
      if (this.frozen.has(nodeId)) continue
      const view = this.#nodes[nodeId].staleView ?? this
      const reply = await HANDLERS[name](request, { kafka: this, view, nodeId, version, signIn })
      if (!reply) continue
      const body = isKnown
        ? [...encode(tags, undefined, version, isFlexible), ...encode(response, reply, version, isFlexible)]
        : encode(response, { ...reply, error: ERROR.unsupportedVersion })
      const size = body.reduce((sum, { length }) => sum + length, 4)
      socket.cork()
      for (const piece of [...encode(int32, size), ...encode(int32, correlationId), ...body]) socket.write(piece)
      socket.uncork()
      this.emit('response', { name, bytes: size })
    }
  }
}
