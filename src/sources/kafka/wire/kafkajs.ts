// Everything that reaches beneath kafkajs's public API, and its corrections. Its version is pinned for that reason.
import type { ISocketFactory, Logger, Mechanism, SaslAuthenticationRequest } from 'kafkajs'
import assignerProtocol from 'kafkajs/src/consumer/assignerProtocol.js'
import plainProvider from 'kafkajs/src/broker/saslAuthenticator/plain.js'
import scram256Provider from 'kafkajs/src/broker/saslAuthenticator/scram256.js'
import scram512Provider from 'kafkajs/src/broker/saslAuthenticator/scram512.js'
import connectionClass from 'kafkajs/src/network/connection.js'
import requestQueueClass from 'kafkajs/src/network/requestQueue/index.js'
import encoderClass from 'kafkajs/src/protocol/encoder.js'
import errors from 'kafkajs/src/protocol/error.js'
import apiKeys from 'kafkajs/src/protocol/requests/apiKeys.js'
import apis from 'kafkajs/src/protocol/requests/index.js'
import oauthBearer from 'kafkajs/src/protocol/sasl/oauthBearer/index.js'
import { SyncError } from '../../../core/errors.js'
import type { Endpoint } from './frame-socket.js'

/** How to reach a broker and sign in, in kafkajs's terms. */
export interface Security {
  ssl?: Endpoint['ssl']
  sasl?: Mechanism
}

export interface Exchange {
  request: { apiKey: number; apiVersion: number; apiName: string; encode(): Promise<Encoder> }
  response: { decode(payload: Buffer): unknown; parse(decoded: unknown): unknown }
}

export interface Encoder {
  writeInt8(value: number): Encoder
  writeInt32(value: number): Encoder
  writeInt64(value: number): Encoder
  writeUVarInt(value: number): Encoder
  writeString(value: string): Encoder
  writeUVarIntString(value: string): Encoder
  writeBuffer(value: Buffer): Encoder
}

export type ApiVersions = Record<number, { maxVersion: number } | undefined>

export interface Connection {
  chunks: Buffer[]
  connect(): Promise<void>
  isConnected(): boolean
  setVersions(versions: ApiVersions): void
  setSupportAuthenticationProtocol(isSupported: boolean): void
  authenticate(): Promise<void>
  send(exchange: Exchange): Promise<unknown>
  processData(bytes: Buffer): void
  rejectRequests(error: Error): void
}

interface ConnectionSettings extends Security {
  host: string
  port: number
  clientId: string
  logger: Logger
  socketFactory: ISocketFactory
  connectionTimeout: number
  enforceRequestTimeout: false
}

export type Api =
  | 'ApiVersions'
  | 'SaslAuthenticate'
  | 'Metadata'
  | 'ListOffsets'
  | 'Fetch'
  | 'OffsetForLeaderEpoch'
  | 'DescribeConfigs'
  | 'GroupCoordinator'
  | 'JoinGroup'
  | 'SyncGroup'
  | 'Heartbeat'
  | 'LeaveGroup'
  | 'OffsetCommit'
  | 'OffsetFetch'

interface ApiDefinition {
  versions: string[]
  protocol(choice: { version: number }): (parameters: object) => Exchange
}

export interface ProtocolError extends Error {
  type: string
  retriable: boolean
}

interface RequestQueue {
  pending: unknown[]
  scheduleCheckPendingRequests(): void
}

export const Connection = connectionClass as new (settings: ConnectionSettings) => Connection
export const Encoder = encoderClass as new () => Encoder
export const API_KEYS = apiKeys as Record<Api, number>
export const { requests: APIS } = apis as { requests: Record<Api, ApiDefinition> }
export const { createErrorFromCode } = errors as { createErrorFromCode(code: number): ProtocolError }
export const { MemberAssignment, MemberMetadata } = assignerProtocol as typeof import('kafkajs').AssignerProtocol

/** Every failure reaches us as an error, so kafkajs's own log would only repeat it. */
export const quietLogger: Logger = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  setLogLevel() {},
  namespace: () => quietLogger,
}

/** kafkajs waits one second, which a TLS handshake with another region can exceed. */
export const CONNECT_TIMEOUT_MS = 10_000
/** What Event Hubs asks of its clients. */
export const REQUEST_TIMEOUT_MS = 60_000
export const CLIENT_ID = 'onelake-sync'

/** Hands over one whole response. kafkajs would copy it, to join it to the empty remainder of the one before. */
export function deliverFrame(connection: Connection, frame: Buffer): void {
  connection.chunks = []
  connection.processData(frame)
}

const PASSWORD_PROVIDERS = {
  plain: plainProvider,
  'scram-sha-256': scram256Provider,
  'scram-sha-512': scram512Provider,
}

/** Asks for the password at each sign-in. kafkajs would renew a session with the one that it began with. */
export function passwordMechanism(
  mechanism: keyof typeof PASSWORD_PROVIDERS,
  username: string,
  password: () => Promise<string>,
): Mechanism {
  const providerOf = PASSWORD_PROVIDERS[mechanism] as (credentials: object) => Mechanism['authenticationProvider']
  return {
    mechanism,
    authenticationProvider: (broker) => ({
      authenticate: async () => providerOf({ username, password: await password() })(broker).authenticate(),
    }),
  }
}

/** A broker turns a token down with a challenge, not an error code. kafkajs's own mechanism takes that for success. */
export function bearerMechanism(token: () => Promise<string>, extensions?: Record<string, string>): Mechanism {
  const bearer = oauthBearer as {
    request(settings: object, token: { value: string; extensions?: object }): Promise<SaslAuthenticationRequest>
  }
  // The reply starts with its size.
  const response = { decode: (reply: Buffer) => reply.subarray(4), parse: String }
  return {
    mechanism: 'OAUTHBEARER',
    authenticationProvider: ({ host, port, saslAuthenticate }) => ({
      async authenticate() {
        const challenge = await saslAuthenticate({
          request: await bearer.request({}, { value: await token(), extensions }),
          response,
        })
        if (challenge)
          throw new SyncError('FORBIDDEN', `Kafka at ${host}:${port} refused the token: ${challenge}. Check sasl.`)
      },
    }),
  }
}

// With nothing queued, kafkajs sets a negative timer every millisecond for each connection, for ever.
const queue = (requestQueueClass as { prototype: RequestQueue }).prototype
const { scheduleCheckPendingRequests } = queue
queue.scheduleCheckPendingRequests = function (this: RequestQueue): void {
  if (this.pending.length) scheduleCheckPendingRequests.call(this)
}
