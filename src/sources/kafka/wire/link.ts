import type { Socket } from 'node:net'
import type { Writable } from 'node:stream'
import type { Clock } from '../../../core/clock.js'
import { SyncError } from '../../../core/errors.js'
import { brokerFailure } from './failures.js'
import { RequestWriter, ResponseReader } from './fields.js'
import { type Endpoint, type FrameHandler, frameSocket } from './frame-socket.js'
import {
  type Api,
  API_KEYS,
  APIS,
  type ApiVersions,
  CLIENT_ID,
  CONNECT_TIMEOUT_MS,
  Connection,
  deliverFrame,
  type Exchange,
  quietLogger,
  REQUEST_TIMEOUT_MS,
  type Security,
} from './kafkajs.js'

export interface Address {
  host: string
  port: number
}

/** Asked for each new connection, so that secrets can be rotated. */
export type SecuritySource = () => Promise<Security>

export type OpenSocket = (endpoint: Endpoint, handler: FrameHandler) => Writable

export interface SendOptions {
  timeoutMs?: number
  /** Returns error codes of single topics and partitions as they came. kafkajs would fail the whole request. */
  lenient?: boolean
}

/** A request that kafkajs does not know, or not in this version. */
export interface OwnRequest<T> {
  api: Api
  version: number
  isFlexible: boolean
  timeoutMs: number
  encode(request: RequestWriter): void
  decode(response: ResponseReader): T
}

interface Session {
  connection: Connection
  socket: Writable
  security: Security
  versions: ApiVersions
}

/** Kafka 0.11 brought these, with the record format and transactions that we read. */
const OLDEST_VERSIONS: Partial<Record<Api, number>> = { Fetch: 4, ListOffsets: 1, Metadata: 1 }

/** For what a broker answers from memory. One that takes longer is frozen. */
export const LOOKUP_TIMEOUT_MS = 15_000

const asItIs = (decoded: unknown): unknown => decoded

/** One connection to one broker, made again when it has broken. Methods make one attempt. */
export class Link {
  readonly address: Address
  readonly #security: SecuritySource
  readonly #clock: Clock
  readonly #openSocket: OpenSocket
  #session: Promise<Session> | undefined
  #socket: Writable | undefined
  /** Why, once it has been closed for good. */
  #closed: string | undefined

  constructor(address: Address, security: SecuritySource, clock: Clock, openSocket: OpenSocket = frameSocket) {
    this.address = address
    this.#security = security
    this.#clock = clock
    this.#openSocket = openSocket
  }

  get name(): string {
    return `${this.address.host}:${this.address.port}`
  }

  get isClosed(): boolean {
    return this.#closed !== undefined
  }

  async offers(api: Api, version: number): Promise<boolean> {
    return (await this.#newestOf(api)) >= version
  }

  /** The newest version that both sides speak. */
  async versionOf(api: Api, ours = Number(APIS[api].versions.at(-1))): Promise<number> {
    const version = Math.min(await this.#newestOf(api), ours)
    if (version >= (OLDEST_VERSIONS[api] ?? 0)) return version
    throw new SyncError('UNSUPPORTED', `The ${api} API of Kafka at ${this.name} is too old. Use Kafka 1.0 or later.`)
  }

  async send<T>(api: Api, parameters: object, { lenient, timeoutMs }: SendOptions = {}): Promise<T> {
    const { request, response } = APIS[api].protocol({ version: await this.versionOf(api) })(parameters)
    return this.#send({ request, response: lenient ? { ...response, parse: asItIs } : response }, timeoutMs)
  }

  exchange<T>({ api, version, isFlexible, timeoutMs, encode, decode }: OwnRequest<T>): Promise<T> {
    const writer = new RequestWriter(isFlexible)
    encode(writer)
    writer.tags()
    const request = { apiKey: API_KEYS[api], apiVersion: version, apiName: api, encode: async () => writer.encoder }
    const response = { decode: (payload: Buffer) => decode(new ResponseReader(payload, isFlexible)), parse: asItIs }
    return this.#send({ request, response }, timeoutMs)
  }

  /** Fails whatever is in flight, at once. */
  close(reason = 'the connection was closed'): void {
    this.#closed = reason
    this.#socket?.destroy(new Error(reason))
  }

  async #newestOf(api: Api): Promise<number> {
    return (await this.#connected()).versions[API_KEYS[api]]?.maxVersion ?? -1
  }

  async #send<T>(exchange: Exchange, timeoutMs = REQUEST_TIMEOUT_MS): Promise<T> {
    const session = await this.#connected()
    return this.#within(session, timeoutMs, () => session.connection.send(exchange) as Promise<T>)
  }

  #connected(): Promise<Session> {
    if (this.#socket?.writable === false) this.#session = this.#socket = undefined
    return (this.#session ??= this.#open())
  }

  async #open(): Promise<Session> {
    let session: Session | undefined
    try {
      const security = await this.#security()
      if (this.#closed) throw new SyncError('UNAVAILABLE', `Cannot reach Kafka at ${this.name}: ${this.#closed}.`)
      const { connection } = (session = this.#newSession(security))
      await this.#within(session, CONNECT_TIMEOUT_MS, () => connection.connect())
      await this.#within(session, CONNECT_TIMEOUT_MS, () => this.#greet(session!))
      await this.#within(session, REQUEST_TIMEOUT_MS, () => connection.authenticate())
      return session
    } catch (error) {
      session?.socket?.destroy()
      if (!session?.socket) this.#session = undefined
      throw error
    }
  }

  /** Its socket is there once `connect` has been called. */
  #newSession(security: Security): Session {
    const connection = new Connection({
      ...this.address,
      ...security,
      clientId: CLIENT_ID,
      logger: quietLogger,
      connectionTimeout: CONNECT_TIMEOUT_MS,
      enforceRequestTimeout: false,
      socketFactory: ({ host, port, onConnect }) => {
        const socket = this.#openSocket(
          { host, port, ssl: security.ssl },
          {
            connected: onConnect,
            receive: (frame) => deliverFrame(connection, frame),
          },
        )
        socket.on('close', () => connection.rejectRequests(new Error('Closed connection')))
        // Besides its events, kafkajs uses only `write`, `end` and `unref`.
        return (this.#socket = session.socket = socket) as Socket
      },
    })
    const session = { connection, security } as Session
    return session
  }

  async #greet(session: Session): Promise<void> {
    const { connection } = session
    // Every broker answers version 0.
    const { apiVersions } = (await connection.send(APIS.ApiVersions.protocol({ version: 0 })({}))) as {
      apiVersions: { apiKey: number; maxVersion: number }[]
    }
    session.versions = Object.fromEntries(apiVersions.map((each) => [each.apiKey, each]))
    connection.setVersions(session.versions)
    connection.setSupportAuthenticationProtocol(API_KEYS.SaslAuthenticate in session.versions)
  }

  /** A broker answers in order, so a request that timed out would hold up all later ones: the connection goes too. */
  async #within<T>(session: Session, timeoutMs: number, work: () => Promise<T>): Promise<T> {
    const giveUp = (): unknown => session.socket.destroy(new Error(`no answer in ${timeoutMs / 1000} s (ETIMEDOUT)`))
    const ended = new AbortController()
    this.#clock.sleep(timeoutMs, ended.signal).then(giveUp, () => {})
    try {
      return await work()
    } catch (error) {
      throw brokerFailure(error, this.name, session.security)
    } finally {
      // With no reason, each would cost a stack trace.
      ended.abort('answered')
    }
  }
}
