import { messageOf, SyncError } from '../../../core/errors.js'
import { createErrorFromCode, type ProtocolError, type Security } from './kafkajs.js'

const TLS_REFUSAL = /CERT|^UNABLE_TO_|INVALID_PURPOSE|(INVALID|UNKNOWN)_CA$|HANDSHAKE_FAILURE/
/** kafkajs reports a connection lost while signing in as a refusal. */
const LOST_CONNECTION = /Closed connection|Connection (error|closed)|Not connected/
const UNREACHED = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UNREACH|ETIMEDOUT|Connection timeout/
/** An id that is unknown, or no longer the topic's. kafkajs is older than these codes. */
const TOPIC_ID_ERRORS = [100, 103]
export const UNKNOWN_TOPIC = 3

/** Kafka's name for the error code behind a failure, if a broker sent one. */
export function kafkaCodeOf(error: unknown): string | undefined {
  return ((error as Error).cause as Partial<ProtocolError> | undefined)?.type
}

/** The failure that a broker's error code for one topic stands for. */
export function topicFailure(topic: string, errorCode: number): SyncError {
  const cause = createErrorFromCode(TOPIC_ID_ERRORS.includes(errorCode) ? UNKNOWN_TOPIC : errorCode)
  if (cause.type === 'TOPIC_AUTHORIZATION_FAILED') {
    const message = `Kafka does not let this identity read topic ${topic}. Grant it Read and Describe on the topic.`
    return new SyncError('FORBIDDEN', message, { cause })
  }
  const isLasting = /^(INVALID_TOPIC_EXCEPTION|UNSUPPORTED_.*)$/.test(cause.type)
  return new SyncError(isLasting ? 'FAILED' : 'UNAVAILABLE', `Kafka cannot serve topic ${topic}: ${cause.message}.`, {
    cause,
  })
}

function refusal(cause: ProtocolError, broker: string): SyncError {
  const said = `Kafka at ${broker} refused a request: ${cause.message}.`
  if (cause.type === 'GROUP_AUTHORIZATION_FAILED')
    return new SyncError('FORBIDDEN', `${said} Grant Read on the group that has the connector's name.`, { cause })
  if (cause.type === 'INVALID_SESSION_TIMEOUT')
    return new SyncError('USAGE', `${said} Change source.sessionTimeout.`, { cause })
  if (cause.type === 'INCONSISTENT_GROUP_PROTOCOL')
    return new SyncError('USAGE', `${said} Another program uses this group: give the connector another name.`, {
      cause,
    })
  if (cause.type.includes('SASL')) return new SyncError('FORBIDDEN', `${said} Check sasl, and the port.`, { cause })
  return new SyncError('UNAVAILABLE', said, { cause })
}

/** Says what a failure of a connection or a whole request means, and whether it may pass. */
export function brokerFailure(cause: unknown, broker: string, { ssl, sasl }: Security): SyncError {
  if (cause instanceof SyncError) return cause
  const { name, code } = cause as NodeJS.ErrnoException
  const reason =
    messageOf(cause)
      .replace(/^Connection error: /, '')
      .trim() || code
  if (name === 'KafkaJSProtocolError' || name === 'KafkaJSMemberIdRequired')
    return refusal(cause as ProtocolError, broker)
  if (name === 'KafkaJSSASLAuthenticationError' && !LOST_CONNECTION.test(messageOf(cause)))
    return new SyncError('FORBIDDEN', `Kafka at ${broker} refused the sign-in: ${reason}. Check sasl.`, { cause })
  if (TLS_REFUSAL.test(code ?? '')) {
    const remedy = 'Check tls.ca, and tls.cert and tls.key if the broker asks for a client certificate.'
    return new SyncError('FORBIDDEN', `TLS with Kafka at ${broker} failed (${code}). ${remedy}`, { cause })
  }
  const remedy = UNREACHED.test(`${code} ${reason}`)
    ? 'Check that it is running, and that brokers and its advertised listeners give an address that works from here.'
    : `If this lasts, check that this port is for clients with tls ${ssl ? 'on' : 'off'} and sasl ${sasl ? 'on' : 'off'}.`
  return new SyncError('UNAVAILABLE', `Cannot reach Kafka at ${broker}: ${reason}. ${remedy}`, { cause })
}
